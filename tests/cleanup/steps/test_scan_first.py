import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cleanup.hubs.folder import FolderHub
from rlconsole.cleanup.steps import staging
from rlconsole.cleanup.traces import job_array, trace_shards
from rlconsole.config.settings import load_config
from rlconsole.demo.trials import write_trial
from rlconsole.errors import Refused
from rlconsole.redaction import secret_values
from rlconsole.redaction.redactor import Redactor
from rlconsole.redaction.secret_values import Keeping
from tests.support.driving.cleanup_answers import SMALL, Typed, agree, review
from tests.support.driving.screen import console
from tests.support.runs.finished_run import FLAGS, KEYS, FinishedRun, leaked, rows, tree
from tests.support.sites.cleanup_site import statuses

pytestmark = pytest.mark.usefixtures("no_worker_outlives_its_test")

URL = "postgresql://postgres:postgres@localhost:5432/app"
HARMLESS = "Fixture4Tests9"
OWN_URL = f"postgresql://app:{HARMLESS}@localhost/app"


@pytest.fixture
def clean(site):
    """With no key planted."""
    for path in (site.log, *site.root.glob("configs/*"), *site.trials.glob("*/agent/trajectory.json")):
        text = path.read_text().replace("api_key=", "mode=")
        for key in KEYS.values():
            text = text.replace(key, "plain")
        path.write_text(text)
    return site


@pytest.fixture
def typing(site, cli, monkeypatch):
    def run(*answers, flags=()):
        monkeypatch.setattr("sys.stdin", Typed("".join(f"{answer}\n" for answer in answers)))
        return cli("cleanup", "run", site.root, *FLAGS, "--json", *flags)

    return run


def append(path, text):
    path.write_text(f"{path.read_text() if path.exists() else ''}{text}\n")


def step_five(answer):
    return next(step["detail"] for step in answer.json["steps"] if step["name"] == "secrets")


def nothing_left(site):
    return not site.hub.exists() and not (site.hub.parent / "registry.db").exists()


def launch_with(site, argument):
    path = next(site.root.glob("configs/*"))
    config = json.loads(path.read_text())
    config["skyrl_hydra_args"].append(argument)
    path.write_text(json.dumps(config))


def plant_everywhere(site, text):
    append(site.log, text)
    append(site.policy / "README.md", text)
    launch_with(site, f"+db.url={text}")
    write_trial(site.trials, 20, says=text)
    write_trial(site.trials / "eval_sessions" / "first", 0, says=text)


def test_step_five_says_that_it_found_nothing_only_after_scanning_everything(clean):
    assert step_five(clean.publish()) == "no secret; scanned 14 files and 7 trials"


PLANTS = {
    "trial": lambda site, key: write_trial(site.trials, 20, says=key),
    "nested trial": lambda site, key: write_trial(site.trials / "eval_sessions" / "first", 0, says=key),
    "trial's name": lambda site, key: write_trial(site.trials, 20).rename(site.trials / key),
    "log": lambda site, key: append(site.log, key),
    "config": lambda site, key: launch_with(site, f"+judge.header={key}"),
    "export's card": lambda site, key: append(site.policy / "README.md", key),
}


@pytest.mark.parametrize("place", PLANTS)
def test_a_no_to_a_secret_anywhere_leaves_no_repo_and_no_row(clean, typing, place):
    PLANTS[place](clean, KEYS["log"])
    answer = typing("y", "n")
    assert (answer.status, statuses(answer)["secrets"], nothing_left(clean)) == (1, "failed", True)
    assert "Publish with 1 secret redacted?" in answer.err and KEYS["log"] not in answer.err


def test_a_secret_in_the_repos_own_card_is_asked_about_before_anything_is_added(clean, typing):
    card = clean.hub / "models" / clean.model / "README.md"
    card.parent.mkdir(parents=True)
    card.write_text(KEYS["log"])
    assert statuses(typing("y", "n"))["secrets"] == "failed"
    assert (list(clean.published), clean.traces) == (["README.md"], {})
    answer = typing("y", "y")
    assert answer.json["complete"] and answer.err.count("redacted?") == 1 and not leaked(clean.published)


def test_unreadable_trials_are_asked_about_before_anything_is_sent(clean, typing):
    (write_trial(clean.trials, 20) / "agent/trajectory.json").write_text("{")
    answer = typing("y", "n")
    assert "Publish without 1 unreadable trial?" in answer.err and nothing_left(clean)


def test_missing_trials_stop_the_cleanup_before_anything_is_sent(clean):
    shutil.rmtree(clean.trials)
    answer = clean.publish()
    assert (answer.status, statuses(answer)["traces"], nothing_left(clean)) == (1, "failed", True)
    assert "--skip traces" in answer.json["error"]


@pytest.mark.parametrize(("question", "has_trials"), [("Publish over them?", True), ("for this run's?", False)])
def test_the_rows_in_the_trace_repo_are_asked_about_once_and_before_anything_is_sent(
    clean, home, cli, typing, question, has_trials
):
    other = FinishedRun(home / "others", "job-b", trials=2, shard_bytes=900)
    assert cli("cleanup", "run", other.root, *FLAGS, "--yes", "--trace-repo", clean.dataset).status == 0
    if not has_trials:
        shutil.rmtree(clean.trials)
    answer = typing("y", "n")
    assert question in answer.err and statuses(answer)["traces"] == "failed"
    assert (clean.published, clean.registry.rows("models", name=clean.model), len(rows(clean.traces))) == ({}, [], 2)
    answer = typing("y", "y")
    assert answer.json["complete"] and answer.err.count(question) == 1


def test_rows_that_reach_the_trace_repo_while_the_model_is_sent_are_still_asked_about(clean, monkeypatch):
    theirs = clean.hub / "datasets" / clean.dataset / "data" / "train-00000.parquet"

    def upload(hub, *words, real=FolderHub.upload):
        theirs.parent.mkdir(parents=True, exist_ok=True)
        theirs.write_text("theirs")
        real(hub, *words)

    monkeypatch.setattr(FolderHub, "upload", upload)
    answer = clean.publish()
    assert (statuses(answer)["traces"], theirs.read_text()) == ("failed", "theirs") and "--overwrite" in answer.err


def test_one_question_lists_each_value_once_and_shows_none_whole(site, typing):
    for number in range(20, 50):
        write_trial(site.trials, number, says=f"psql {URL}")
    append(site.log, f"mysql -p{HARMLESS} password={HARMLESS}")
    answer = typing("y", "y")
    assert answer.json["complete"] and answer.err.count("redacted?") == 1
    assert "1. url_password (po…, 8 characters) in 30 places" in answer.err
    assert answer.err.count("psql postgresql://postgres:<redacted:url_password>@localhost") == 1
    assert not [key for key in (*KEYS.values(), HARMLESS) if key in answer.err]
    assert step_five(answer) == "5 secrets redacted in 34 places; scanned 14 files and 37 trials"
    assert URL not in repr(rows(site.traces))


def test_a_kept_value_is_published_everywhere_verified_and_not_written_down(site, typing):
    plant_everywhere(site, OWN_URL)
    answer = typing("y", "keep 9", "keep 1", "y", site.job)
    assert answer.json["deleted"] and "Give numbers from 1 to 4" in answer.err
    assert step_five(answer).startswith("3 secrets redacted in 3 places, 1 value kept unredacted;")
    for name in ("rl_config.yaml", "README.md", "README.export.md", f"training_logs/{site.log.name}"):
        assert OWN_URL.encode() in site.published[name], name
    assert repr(rows(site.traces)).count(OWN_URL) == 2 and not leaked(site.published, site.traces)
    journal = tree(Path(answer.json["journal"]))
    assert HARMLESS not in repr(journal) + answer.err + answer.out
    assert [value["shape"] for value in json.loads(journal["secrets.json"])["kept"]] == ["url_password"]


def test_a_choice_survives_a_resume_and_only_new_values_are_asked_about(site, typing, monkeypatch):
    plant_everywhere(site, URL)

    def refuse(*words):
        raise Refused("hub", "it is down")

    with monkeypatch.context() as patch:
        patch.setattr(FolderHub, "upload", refuse)
        assert statuses(typing("y", "keep 1", "y"))["upload"] == "failed"
    answer = typing("y")
    assert answer.json["complete"] and "redacted?" not in answer.err and URL in repr(rows(site.traces))
    write_trial(site.trials, 21, says=f"{URL} {OWN_URL}")
    assert "Publish with 1 secret redacted?" in site.publish().err
    assert repr(rows(site.traces)).count(URL) == 3 and HARMLESS not in repr(rows(site.traces))
    assert "Publish with 5 secrets redacted?" in site.publish("--ask-again", "--overwrite").err
    assert URL not in repr([rows(site.traces), site.published["rl_config.yaml"]])


def test_keeping_a_value_redoes_only_the_files_and_shards_that_hold_it(site, typing, monkeypatch):
    monkeypatch.setattr(trace_shards, "TRIALS_A_SHARD", 7)
    write_trial(site.trials / "eval_sessions" / "first", 0, says=f"{URL} {URL}")
    written, checked = [], []

    def write(path, *words, real=trace_shards._write_parquet):
        written.append(path.name)
        real(path, *words)

    def check(self, name, source, real=staging.Staging._check):
        checked.append(name)
        real(self, name, source)

    monkeypatch.setattr(trace_shards, "_write_parquet", write)
    monkeypatch.setattr(staging.Staging, "_check", check)
    assert typing("y", "keep 1", "y").json["complete"]
    assert written == ["train-00000.parquet", "eval-00000.parquet", "eval-00000.parquet"]
    assert len(checked) == len(set(checked)) > 0


@pytest.mark.parametrize("line", ["postgres", "postgres:postgres@localhost", f"\ufeff{URL}\r"])
def test_a_script_keeps_the_values_in_a_file_and_no_others(site, home, line):
    write_trial(site.trials, 20, says=f"{URL} mysql://root:postgres2@db")
    (home / "keep").write_text(f"{line}\n\n")
    assert site.publish("--keep-file", home / "keep").json["complete"]
    assert f"{URL} mysql://root:<redacted:url_password>@db" in repr(rows(site.traces))
    (home / "keep").unlink()
    assert "1 value kept" in step_five(site.publish()) and not leaked(site.published, site.traces)


def test_a_keep_file_that_is_missing_stops_the_run_before_anything_is_sent(site, home):
    answer = site.publish("--keep-file", home / "none")
    assert answer.status == 2 and "none: cannot be read" in answer.err and nothing_left(site)


def test_a_kept_value_lets_a_tokenizer_through(site, home):
    (site.policy / "tokenizer.json").write_text(json.dumps({"example": OWN_URL}))
    assert "--keep-file" in site.publish().err
    (home / "keep").write_text(HARMLESS)
    assert site.publish("--keep-file", home / "keep").json["complete"]
    shutil.rmtree(site.hub)
    assert statuses(site.publish("--ask-again"))["secrets"] == "failed" and not site.hub.exists()


def test_values_past_the_most_that_are_listed_are_still_counted_and_redacted(clean, monkeypatch):
    monkeypatch.setattr(secret_values, "MOST_VALUES", 2)
    append(clean.log, "\n".join(f"{KEYS['log']}{number}" for number in range(5)))
    answer = clean.publish()
    assert step_five(answer).startswith("over 2 secrets redacted in 5 places") and not leaked(clean.published)
    assert "Other values, in 3 places, are redacted too" in answer.err


def test_an_arrays_task_keeps_what_the_user_kept(tmp_path):
    write_trial(tmp_path / "trials", 0, says=f"{URL} {KEYS['log']}")
    keeping = Keeping("salt", (Keeping("salt").id_of(b"postgres"),))
    trace_shards.write_secret_sources(tmp_path / "work", [], [], [], keeping)
    order = {name: str(tmp_path / name) for name in ("out", "work")}
    order |= {"folder": str(tmp_path / "trials"), "trials": trace_shards.list_trials(tmp_path / "trials")}
    (tmp_path / "array.json").write_text(json.dumps({"order": order}))
    job_array.run_task(str(tmp_path / "array.json"), 1, 0)
    assert f"{URL} <redacted:github_token>" in repr(rows(tree(tmp_path / "out")))


@given(st.from_regex(r"[A-Za-z0-9]{20,40}", fullmatch=True), st.sampled_from(["", "\x1b[01;31m"]))
def test_a_value_has_one_id_in_any_colour_and_keeping_it_keeps_no_longer_one(tail, colour):
    key = f"ghp_{tail}"
    coloured = f"{key[:9]}{colour}{key[9:]}"
    redactor = Redactor(keeping=Keeping("salt", (Keeping("salt").id_of(key.encode()),)))
    assert redactor.text(f"{coloured} {key}x", "log") == f"{coloured} <redacted:github_token>"
    assert tail not in repr(redactor.take())


async def test_the_wizard_keeps_the_marked_value_and_redacts_the_rest(site, folder):
    plant_everywhere(site, URL)
    async with console(load_config(folder), SMALL) as screen:
        await review(screen, site.root)
        await screen.press("p")
        await agree(screen, "Publish job-a?")
        await screen.see("Publish with 4 secrets redacted?", "› [redact] url_password (po…, 8 characters)")
        await screen.press("space", "end", "space")
        await screen.see("› [KEEP]", "Publish 2 unredacted")
        await screen.press("space")
        assert nothing_left(site)
        await agree(screen, "Publish 1 unredacted")
        await screen.see("Published and verified.", "1 value kept")
    assert URL in repr(rows(site.traces)) and not leaked(site.published, site.traces)
