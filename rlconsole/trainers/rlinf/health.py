"""The four checks for a stuck RLinf run, in their order. That jobs share a node is never the cause."""

import posixpath
import re
from collections.abc import Callable

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.lint import demo_buffer
from rlconsole.text import duration
from rlconsole.trainers.stalls import StallCheck, StallChecks, StalledJob

FRESH_SECONDS = 300
MAX_FAULTS = 3
_MEND_THE_BUFFER = "Run 'rlconsole lint demo-buffer DIR --fix', and submit it again."


def _is_growing(question: str, modified: float | None, now: float) -> StallCheck:
    if modified is None:
        return StallCheck(question, "unknown: no such file was found")
    answer = "yes" if now - modified < FRESH_SECONDS else "no"
    return StallCheck(question, f"{answer}, last written {duration(now - modified)} ago")


def _is_well_formed(faults: tuple[str, ...] | None) -> StallCheck:
    question = "Is the demo buffer well formed?"
    if faults is None:
        return StallCheck(question, "unknown: the log names none that can be read")
    if faults:
        return StallCheck(question, "; ".join(faults), explains=True, fix=_MEND_THE_BUFFER)
    return StallCheck(question, "yes")


class RlinfStallChecks(StallChecks):
    """RLinf prints its whole configuration as JSON, which says where the demo buffer is and how much it needs."""

    input_name = "the demo buffer"
    input_lines = r'demo_buffer|replay_buffer"|"load_path"|"min_buffer_size"|"component_placement"|Actor\w*\(rank=\d+\)'

    def find_input_faults(
        self, connection: Connection, printed: str, absolute: Callable[[str], str]
    ) -> tuple[str, ...] | None:
        section = re.split(r'replay_buffer"|"component_placement"', printed.partition("demo_buffer")[2])[0]
        path = re.search(r'load_path\W{1,4}?([\w/.~][^"\s]*)', section)
        if path is None or path[1] == "null":
            return None
        folder = absolute(path[1])
        least = re.search(r"min_buffer_size\W{1,4}(\d{1,9})", section)
        ranks = max(map(int, re.findall(r"Actor\w*\(rank=(\d{1,5})\)", printed)), default=0) + 1
        names = [posixpath.basename(file) for file in folders.matching(connection, [folder], ".*", strict=True)]
        metadata = f"{folder}/{demo_buffer.METADATA}"
        index = f"{folder}/{demo_buffer.INDEX}"
        texts = folders.texts(connection, [metadata, index], demo_buffer.MAX_BYTES, strict=True)
        findings = demo_buffer.check(
            texts.get(metadata), texts.get(index), names, ranks=ranks, min_size=int(least[1]) if least else 1
        )
        return tuple(f"{folder}: {finding.message}" for finding in findings[:MAX_FAULTS])

    def answer(self, job: StalledJob) -> tuple[StallCheck, ...]:
        return (
            _is_growing("Is stderr growing?", job.stderr_modified, job.now),
            StallCheck("Is it skipping training?", job.waiting or "no", explains=bool(job.waiting)),
            _is_well_formed(job.input_faults),
            _is_growing("Is the TensorBoard file growing?", job.events_modified, job.now),
        )
