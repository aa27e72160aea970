"""Each scheduler's own commands, and the syntax of job ids."""

import pytest

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.host.scheduler import Host
from rlconsole.cluster.job import Job, Process
from rlconsole.cluster.scheduler import JobChange
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.clusters import LOCAL
from rlconsole.errors import Refused


def waiting(job_id, **fields):
    return Job(job_id, "15", "train", "PENDING", **fields)


@pytest.mark.parametrize(
    ("job_id", "change", "expected"),
    [
        ("12", JobChange("cancel"), "scancel 12"),
        ("12+1", JobChange("hold"), "scontrol hold 12"),
        ("12_[1-5:2%2]", JobChange("release"), "scontrol release 12_[1,3,5]"),
        ("12_[1-5%2]", JobChange("signal", "USR1", whole_tree=False), "scancel --batch --signal=USR1 12_[1-5]"),
        ("12_3", JobChange("time_limit", time_limit=" +90m"), "scontrol update JobId=12_3 TimeLimit=+0-01:30:00"),
    ],
)
def test_slurm_words_a_change_with_the_id_that_its_commands_take(job_id, change, expected):
    assert " ".join(Slurm(Connection(LOCAL)).command(waiting(job_id), change)) == expected


def test_a_host_words_a_change_with_the_pid_and_sends_none_that_needs_slurm():
    host = Host(Connection(LOCAL))
    job = waiting("123456789", process=Process("boot", 77, 1))
    assert host.command(job, JobChange("cancel")) == ("kill", "--tree", "77")
    assert host.command(job, JobChange("signal", "STOP", whole_tree=False)) == ("kill", "-STOP", "77")
    with pytest.raises(Refused, match="no queue"):
        host.send(job, JobChange("hold"))


def test_a_row_of_waiting_tasks_answers_to_its_array_and_to_its_own_tasks_only():
    row = waiting("12_[1-5:2%2]")
    assert [word for word in ("12", "12_3", "12_2", "13_3", "15", "12_x") if row.has_id(word)] == ["12", "12_3"]


def test_only_a_dependency_that_a_cancel_satisfies_releases_a_job():
    job = waiting("20", dependency="afterok:1(unfulfilled),afterany:2:3_*(unfulfilled),afternotok:4_1")
    assert job.released_by == {"2", "3", "4_1"}
