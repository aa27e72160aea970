import os

from rlconsole.cluster.job import Job
from rlconsole.fleet.runs import run_layouts
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.verdicts.attempt import Attempt, Log
from tests.support.sites import checkouts


def test_a_run_with_no_name_has_the_checkpoint_of_its_time_unless_another_run_saved_then_too(fleet, home):
    job = Job("1", "1", "terra", "TIMEOUT", started=100, ended=200, workdir=str(home))
    attempt = Attempt(job, (Log(str(home / "out"), Facts("terra")),))

    def save(name, at):
        os.utime(checkouts.write(home / "checkpoints", {name: ""}) / name, (at, at))
        layout = run_layouts.find_layout(fleet.here, [attempt])
        return [os.path.basename(path) for path in layout.loose_files]

    assert save("older.pkl", 50) == save("later.pkl", 300) == []
    assert (save("a.pkl", 150), save("a_FINAL.pkl", 190)) == (["a.pkl"], ["a.pkl", "a_FINAL.pkl"])
    assert save("b.pkl", 160) == []
