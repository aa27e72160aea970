"""Isaac Lab never prints a run's folder whole: it prints the experiment's folder, a time stamp and the run's name."""

import posixpath
from collections.abc import Mapping


def from_stamp(notes: Mapping[str, str]) -> str | None:
    if "run_stamp" not in notes:
        return None
    name = "_".join(filter(None, (notes["run_stamp"], notes.get("run_suffix"))))
    return posixpath.join(notes.get("experiment_folder", ""), name)
