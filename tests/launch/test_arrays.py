"""What a submission says of an array, and how it is narrowed to some tasks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.settings import load_config
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch.planning import arrays
from rlconsole.launch.planning.plan import LaunchRequest, question
from rlconsole.launch.planning.planner import LaunchPlanner
from tests.support.sites import checkouts

SPELLINGS = [["--array=0-9"], ["--array", "0-9"], ["-a", "0-9"], ["-a0-9"], ["--arr=0-9%2"], []]
OTHERS = st.lists(st.sampled_from(["--parsable", "--account=a", "-Aa", "--time=5"]), max_size=3)


@given(OTHERS, st.sampled_from(SPELLINGS), OTHERS, st.sampled_from(SPELLINGS))
def test_narrowing_replaces_sbatchs_array_and_nothing_else(before, option, after, arguments):
    argv = arrays.narrowed(["sbatch", *before, *option, *after, "job", *arguments], ["job"], "3")
    assert argv == ("sbatch", *before, *after, "--array=3", "job", *arguments)
    assert arrays.tasks_of(argv, ["job"], "0-5", "#SBATCH -a 0-7") == "3"


@pytest.mark.parametrize(
    ("argv", "tasks"), [(["./submit.sh"], "3"), (["sbatch", "-a", "0-9", "job"], "3"), (["sbatch", "job.sh"], "3;id")]
)
def test_a_command_that_cannot_be_narrowed_is_refused(argv, tasks):
    with pytest.raises(UserError, match="array"):
        arrays.narrowed(argv, [], tasks)


@pytest.mark.parametrize(
    ("keys", "asked"),
    [
        ({}, "Launch 8 runs"),
        ({"options": "-a 0-10:5,20%2"}, "Launch 4 runs"),
        ({"env.SBATCH_ARRAY_INX": "1,2"}, "Launch 2 runs"),
        ({"options": "-a 0-3", "array": "2"}, "Launch 1 run "),
    ],
)
def test_the_question_counts_an_arrays_tasks(home, folder, keys, asked):
    script = checkouts.write(home, {"job.sh": "#!/bin/bash\n#SBATCH --array=0-7\ntrue\n#SBATCH -a 1\n"}) / "job.sh"
    with Fleet(load_config(folder)) as fleet:
        assert question(
            LaunchPlanner(fleet).plans(LaunchRequest("script", {"script": str(script), **keys}))
        ).startswith(asked)
