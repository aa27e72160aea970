"""What other versions of Slurm print. `lab/slurm/test_versions.py` asks the real ones."""

import pytest

from rlconsole.cluster.scheduler import Output
from rlconsole.cluster.slurm import parse
from rlconsole.cluster.slurm.dialect import Dialect
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.config.settings import Settings
from rlconsole.fleet.polling import job_history
from rlconsole.fleet.runs.run import RunMaker
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.attention import Urgency
from rlconsole.verdicts.ending.failure import failure
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.learning.trend import Trend
from tests.support.attempts import job


def slurm(version):
    return Dialect(lambda argv: f"banner 1.0\nslurm-wlm {version}.3\n" if "--version" in argv else "n1 host.site.org\n")


def queued(state, **cells):
    row = dict.fromkeys(parse.SQUEUE_FIELDS, "") | {"JobID": "7", "JobArrayID": "7", "State": state}
    return parse.from_squeue(row | cells)


def accounted(version, state="FAILED", **cells):
    row = dict.fromkeys(parse.SACCT_FIELDS, "") | {"JobIDRaw": "7", "JobID": "7", "State": state}
    return parse.from_sacct(row | cells, slurm(version))


def ending(ended):
    found = failure(Attempt(ended), 0)
    return found.cause, found.headline


@pytest.mark.parametrize(
    ("printed", "cause", "words"),
    [
        ("768", "exception", "exit code 3"),
        ("3:0", "exception", "exit code 3"),
        ("15:0", "exception", "exit code 15"),
        ("137:0", "signal", "ended by signal 9"),
        ("0:11", "signal", "ended by signal 11"),
        ("4021", "missing_file", "could not open the log"),
        ("15:53", "missing_file", "could not open the log"),
        ("", "exception", "Slurm says FAILED"),
    ],
)
def test_the_queue_gives_an_ending_in_either_form(printed, cause, words):
    found = ending(queued("FAILED", exit_code=printed))
    assert found[0] == cause
    assert words in found[1]


def test_accounting_that_takes_128_off_is_not_believed_too_far():
    assert ending(accounted("26.05", ExitCode="137:0")) == ("signal", "ended by signal 9")
    assert ending(accounted("26.05", ExitCode="9:0")) == ("exception", "exit code 9")
    assert ending(accounted("24.11", ExitCode="3:0")) == ("exception", "exit code 3")
    cause, headline = ending(accounted("24.11", ExitCode="9:0"))
    assert (cause, headline.partition(":")[0]) == ("signal", "ended by signal 9, or with exit code 9")


@pytest.mark.parametrize(
    ("version", "name"),
    [("22.05", "host.%b.%2r.%S"), ("24.11", "host.3.%2r.%S"), ("25.11", "n1.3.02.sXY"), ("26.05", "n1.3.02.sXY")],
)
def test_log_codes_mean_what_the_sites_version_makes_of_them(version, name):
    task = job(9, id="5_13", restarts=2, batch_host="n1")
    assert log_paths.expand("%N.%b.%2r.%S", task, "sXY", slurm(version)) == f"/work/{name}"


def test_the_version_is_not_asked_where_nothing_depends_on_it():
    assert log_paths.expand("%x-%j.out", job(9, name="a"), "", Dialect(pytest.fail)) == "/work/a-9.out"


def run_of(lead):
    maker = RunMaker("alpha", BUILT_IN, Settings())
    return maker.make([Attempt(lead)], [], Trend(), NO_FINDINGS, 2000, blind=False)


def test_an_expedited_job_is_waiting():
    run = run_of(queued("EXPEDITING", NodeList="n1", StartTime="5"))
    assert (run.urgency, run.gate.verdict) == (Urgency.QUEUED, "queued")


def test_a_job_that_a_sibling_cluster_took_is_neither_live_nor_ended():
    revoked = queued("REVOKED")
    for lead in (revoked, job_history.lost(revoked, 2000)):
        run = run_of(lead)
        assert (run.urgency, run.gate.verdict, run.label, lead.is_live) == (Urgency.UNKNOWN, None, None, False)
        assert "sibling cluster" in run.note


def test_the_siblings_record_of_a_revoked_job_is_the_one_that_counts():
    (joined,) = parse.join_requeues([accounted("24.11", "COMPLETED"), accounted("24.11", "REVOKED")])
    assert (joined.state, joined.restarts) == ("COMPLETED", 0)


@pytest.mark.parametrize(
    ("said", "failed"),
    [
        ("squeue: error: Ignoring obsolete FastSchedule=1 option. Please remove from your configuration.", False),
        ("squeue: warning: see the error log", False),
        ("squeue: error: Invalid job format specification: Novel", True),
        ("sacct: error: Ignoring x\nsacct: error: Problem talking to the database", True),
    ],
)
def test_a_warning_is_no_failure_but_an_error_with_exit_code_0_is(said, failed):
    assert Output(0, "", said).failed == failed
