"""What a trainer declares holds for its runs, and for no other's."""

import math
from dataclasses import replace

import pytest

from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.errors import UserError
from rlconsole.fleet.ingest.discovery import streams
from rlconsole.trainers import DriverLog, Sign, StallCheck, StallChecks
from rlconsole.trainers.catalog import BUILT_IN, load_catalog, version_of
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.notes import Notes
from rlconsole.trainers.parsing.state import ParseState
from rlconsole.trainers.roles import has_role
from rlconsole.verdicts.attempt import Attempt, Log
from rlconsole.verdicts.ending.failure import Failure, failure
from rlconsole.verdicts.ending.fixes import known_fix
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.gate import judge
from rlconsole.verdicts.health import assess
from rlconsole.verdicts.learning.trend import Trend
from tests.support.attempts import attempt, job
from tests.support.texts import logs, trainer_logs

MINE = "marker: 'update '\nstep: 'update (\\d+)'\nreward: gain\n"
NO_NUMPY = Failure("import_error", "ImportError: numpy.core.multiarray failed to import")


def catalog_with(home, more=""):
    (home / "trainers").mkdir(parents=True, exist_ok=True)
    (home / "trainers" / "mine.yaml").write_text(MINE + more)
    return load_catalog(home)


def own_attempt(catalog, text, state="RUNNING"):
    parsed = ParseState(Facts("mine"))
    parsed.read([(0, text)], 1001, catalog)
    log = Log("/work/out", parsed.facts, len(text), 1001, caught_up=True)
    return Attempt(job(1, state), (log,), catalog=catalog)


def health(own, now=1010):
    return assess([own], judge([own], own.catalog, now), Trend(), NO_FINDINGS, HealthSettings(), now)


def test_terras_pinned_versions_are_offered_to_no_other_trainer():
    assert known_fix(NO_NUMPY, attempt(job(1), "Mixed Agent Training\n")).startswith("Keep NumPy below 2")
    assert "NumPy" not in known_fix(NO_NUMPY, attempt(job(1), logs.mirror(1, 0.5)))


def test_a_job_that_died_before_naming_its_trainer_is_told_whose_fix_may_fit():
    fix = known_fix(NO_NUMPY, attempt(job(1), "starting\n"))
    assert fix.startswith("Check the environment")
    assert "If the trainer is terra: Keep NumPy below 2" in fix


def test_a_log_line_that_reads_like_a_breach_is_not_taken_for_one():
    assert "contract" not in known_fix(Failure("exception", "contract: no such table"), attempt(job(1), ""))


def test_a_users_trainer_has_fixes_of_its_own(home):
    catalog = catalog_with(home, "fixes:\n  multiarray: Load the other module.\n")
    assert known_fix(NO_NUMPY, own_attempt(catalog, "update 1 gain=1\n")) == "Load the other module."


@pytest.mark.parametrize(
    ("roles", "figures", "warned"),
    [
        ("", "gain=1 drift=nan", False),
        ("", "gain=nan", True),
        ("", "gain=1 value_loss=nan", True),
        ("roles: {kl: drift}", "gain=1 drift=nan", True),
        ("roles: {grad_norm: [norm, 'norm/*']}", "gain=1 norm/head=inf", True),
        ("roles: {length: drift}", "gain=1 drift=nan", False),
        ("roles: {loss: episode_cost}", "gain=1 episode_cost=nan", False),
    ],
)
def test_a_figure_that_is_not_finite_is_warned_of_by_its_role(home, roles, figures, warned):
    found = health(own_attempt(catalog_with(home, roles), f"update 1 {figures}\n"))
    assert ("not_finite" in [concern.rule for concern in found.concerns]) is warned


@pytest.mark.parametrize(
    ("more", "said"),
    [("roles: {entropi: h}", "entropy"), ("roles: {reward: r}", "top level"), ("fixes: {'(': Mend it.}", "fixes")],
)
def test_a_wrong_role_or_pattern_is_explained(home, more, said):
    with pytest.raises(UserError) as raised:
        catalog_with(home, more)
    assert said in f"{raised.value} {raised.value.fix}"


def test_roles_and_fixes_do_not_make_logs_be_read_again(home):
    assert version_of(catalog_with(home)) == version_of(catalog_with(home, "roles: {kl: a}\nfixes: {b: c}\n"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("skyrl", logs.mirror(1, 0.5, **{"timing/step": math.pi})),
        ("verl", trainer_logs.verl(1, 0.5)),
        ("rsl_rl", logs.rsl_rl(1, 0.5)),
        ("rlinf", trainer_logs.rlinf(1, 0.5)),
        ("nemo_rl", trainer_logs.nemo(1, 0.5) + trainer_logs.nemo(2, 0.5)),
    ],
)
def test_the_declared_roles_name_what_the_parser_gives(name, text):
    record = ParseState(Facts(name)).read([(0, text)], 0, BUILT_IN)[0]
    roles = BUILT_IN[name].metric_roles
    assert [value for key, value in record.metrics.items() if has_role(key, "seconds", roles)] == [record.seconds]


def test_a_plug_in_has_stall_checks_of_its_own(home):
    class Licence(StallChecks):
        def answer(self, job):
            return (StallCheck("Has it a licence?", job.waiting, explains=True, fix="Free a seat."),)

    mine = replace(catalog_with(home)["mine"], stall_checks=Licence(), notes=(Sign("waiting", "no licence"),))
    stalled = health(own_attempt({"mine": mine}, "update 1 gain=1\nno licence\n"), now=99_000).concerns[0]
    assert (stalled.message.endswith(": no licence"), stalled.fix) == (True, "Free a seat.")


def test_a_plug_in_names_the_cause_of_a_crash_in_one_of_its_stages(home):
    staged = catalog_with(home, "stages: {data: loading data, model: building model}")["mine"]
    catalog = {"mine": replace(staged, stage_causes={"data": "missing_file"})}
    crash = logs.traceback("ValueError: bad")
    assert failure(own_attempt(catalog, "loading data\n" + crash, "FAILED"), 2000).cause == "missing_file"
    assert failure(own_attempt(catalog, "loading data\nbuilding model\n" + crash, "FAILED"), 2000).cause == "exception"


def test_a_plug_ins_driver_log_is_shown_first(home):
    class Head(DriverLog):
        file_name = "head.log"

    catalog = {"mine": replace(catalog_with(home)["mine"], driver_log=Head())}
    own_logs = (Log("/work/out", Facts(), size=9), Log("/work/1/head.log", Facts()))
    assert streams(Attempt(job(1, stdout="/work/out"), own_logs, catalog=catalog))[0] == "/work/1/head.log"


def test_best_warns_of_a_loss_by_the_name_that_its_trainer_gives_it(cli, home, folder):
    catalog_with(folder, "roles: {loss: cost}")
    for step in (1, 2):
        (home / "run" / f"global_step_{step}").mkdir(parents=True)
    (home / "run" / "train.log").write_text("update 1 gain=1 cost=1\nupdate 2 gain=2 cost=nan\n")
    assert cli("best", home / "run", "--json").json["warning"] == "cost was not finite"


def test_stored_notes_are_read_by_name_and_type():
    notes = Notes.of({"checkpoint_interval": "5", "idle": "", "mine": "x"}, {"checkpoint_interval": "20"})
    assert (notes.checkpoint_interval, notes.idle, notes.busy, notes.printed["mine"]) == (20, True, False, "x")
    assert Notes.of({"checkpoint_interval": "often"}).checkpoint_interval is None
