import errno
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from rlconsole.cleanup import engine
from rlconsole.cleanup.deletion import delete_process
from rlconsole.cleanup.hubs import huggingface
from rlconsole.cleanup.hubs.base import LocalFile, Repo, digest_of
from rlconsole.cleanup.request import STEPS
from rlconsole.cleanup.steps import publishing
from tests.support import RLCONSOLE, until
from tests.support.runs.experiment import SHARDS
from tests.support.runs.finished_run import leaked, rows, tree
from tests.support.servers.hub_server import TOKEN
from tests.support.sites.cleanup_site import Site, statuses

# Dies as the step's work is done and not yet recorded; the deletion, between its rename and its removal.
KILLED = """
import os, sys
from rlconsole.cleanup.deletion import delete_guards
from rlconsole.cleanup.state import journal
from rlconsole.cli.main import main
def add(self, event, real=journal.Journal.add, **fields):
    if fields.get("name") == sys.argv[1] and fields["status"] == "done": os.kill(os.getpid(), 9)
    real(self, event, **fields)
journal.Journal.add, delete_guards.remove_detached = add, lambda *_: os.kill(os.getpid(), 9)
main(sys.argv[2:])
"""


def outcome(site):
    """With the place's own path taken out."""
    files = site.published | {f"traces/{name}": data for name, data in site.traces.items()}
    names = sorted(row["name"] for row in site.registry.rows("models"))
    home = str(site.hub.parent).encode()
    return {name: data.replace(home, b"") for name, data in files.items()}, names, os.listdir(site.root.parent)


def kill_at(site, step):
    words = map(str, site.words("--delete", site.job))
    assert subprocess.run([sys.executable, "-c", KILLED, step, *words]).returncode == -signal.SIGKILL


def test_a_kill_at_each_step_in_turn_ends_as_an_unbroken_run_does(site, home, cli):
    site.registry.add_model("acme/job-a", "user-a")
    before = tree(site.root)
    for step in STEPS:
        kill_at(site, step)
        assert step == "delete" or tree(site.root) == before, step
        assert cli("cleanup", "status", site.root, "--json").json["state"] == "dead", step
    left, shard = tree(site.root.parent), site.hub / "models" / site.model / SHARDS[0]
    assert not site.publish().json["deleted"]  # a half-done deletion waits for the name, and for a missing shard
    shard.rename(home / "shard")
    assert (site.clean().status, tree(site.root.parent)) == (1, left)
    (home / "shard").rename(shard)
    assert site.clean().json["deleted"]
    (folder := home / "unbroken" / "config").mkdir(parents=True)
    unbroken = Site(folder.parent, folder, lambda *words: cli("--config", folder, *words))
    assert unbroken.clean().json["deleted"]
    assert outcome(site) == outcome(unbroken)


def test_the_removal_outlives_the_command(site, cli):
    slow = "import os, sys, subprocess; from rlconsole.cli.main import main; real = subprocess.Popen.wait\n"
    removes = f"{delete_process.__name__!r} in p.args"
    slow += f"subprocess.Popen.wait = lambda p, *a, **k: os.killpg(0, 9) if {removes} else real(p)\n"
    argv = [sys.executable, "-c", f"{slow}main(sys.argv[1:])", *map(str, site.words("--delete", site.job))]
    assert subprocess.run(argv, start_new_session=True).returncode == -signal.SIGKILL
    until(lambda: cli("cleanup", "status", site.root, "--json").json["state"] == "cleaned")
    assert not os.listdir(site.root.parent)


def test_a_kill_mid_upload_resends_only_what_had_not_arrived(hosted, hub):
    first, second = (digest_of(hosted.policy / shard).sha256 for shard in SHARDS)

    def kill():
        until(lambda: first in hub.objects)
        process.kill()

    hub.fault(f"PUT /store/{second}/2", kill)
    process = subprocess.Popen([*RLCONSOLE, *map(str, hosted.words("--delete", hosted.job))])
    assert (process.wait(), hosted.log.exists(), hub.files(hosted.model)) == (-signal.SIGKILL, True, {})
    weights = tree(hosted.policy)
    assert hosted.clean().json["deleted"]
    assert weights.items() <= hub.files(hosted.model).items()
    assert hub.count(f"PUT /store/{first}") == 3
    assert len(rows(hub.files(hosted.dataset, "dataset"))) == 7
    assert not leaked(hub.files(hosted.model), hub.files(hosted.dataset, "dataset"))


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(huggingface, "time", SimpleNamespace(**vars(time) | {"sleep": asked.append}))
    return asked


@pytest.mark.parametrize("status", [429, 500])
def test_passing_faults_of_the_hub_are_waited_out(hosted, hub, waits, status):
    for request in ("POST /api/repos/create", "POST .*/commit/", "PUT ", "POST .*/batch", "GET .*/resolve/"):
        hub.fault(request, status)
    assert hosted.publish().json["complete"] and min(waits) >= 1


def test_a_rate_limit_is_waited_out_past_the_usual_number_of_tries(hosted, hub, waits, monkeypatch):
    monkeypatch.setattr(huggingface, "RETRY_SECONDS", ())
    hub.fault("POST .*/commit/", 429, times=2)
    assert hosted.publish().json["complete"]


def test_an_outage_names_the_step_deletes_nothing_and_resumes(hosted, hub, monkeypatch):
    monkeypatch.setattr(huggingface, "RETRY_SECONDS", (0.01,))
    hub.fault("POST /api/datasets/.*/commit/", 500, times=99)
    answer = hosted.clean()
    assert (answer.status, answer.json["complete"], hosted.log.exists()) == (3, False, True)
    assert "step 8 (Upload traces)" in answer.err and "Wait until the Hub is back" in answer.err
    hub.mend()
    assert hosted.clean().json["deleted"]


@pytest.mark.parametrize(
    ("token", "role", "said"), [("", "write", "no token"), (TOKEN, "read", "read-only"), ("hf_x", "", "401")]
)
def test_a_token_that_cannot_write_is_found_before_anything_changes(hosted, hub, monkeypatch, token, role, said):
    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(hosted.root / "none"))
    hub.role = role
    answer = hosted.clean()
    assert (answer.status, hub.repos, os.listdir(hosted.root.parent)) == (1, {}, [hosted.job])
    assert all(text in answer.err for text in ("step 6", said, "hf auth login")) and TOKEN not in answer.err


def test_privacy_is_asked_for_and_an_existing_public_repo_is_refused(hosted, hub):
    assert hosted.publish("--private").json["complete"]
    assert [repo.private for repo in hub.repos.values()] == [True, True]
    hub.repos["model", hosted.model].private = False
    assert "it exists, and is public" in hosted.publish("--private").err


def _corrupt(files, name):
    files[name] = files[name][:-1] + bytes([files[name][-1] ^ 1])


DAMAGE = {
    "dropped shard": ("weights", lambda model, dataset: model.pop(SHARDS[1])),
    "corrupt shard": ("weights", lambda model, dataset: _corrupt(model, SHARDS[1])),
    "corrupt tokenizer": ("model_files", lambda model, dataset: _corrupt(model, "tokenizer.json")),
    "dropped rows": ("traces", lambda model, dataset: dataset.pop("data/train-00000.parquet")),
    "dropped log": ("training_logs", lambda model, dataset: model.pop("training_logs/job-a_99.out")),
    "other link": ("card", lambda model, _: model.update({"README.md": model["README.md"].replace(b"a)", b"a2)")})),
}


@pytest.mark.parametrize("damages", [list(DAMAGE)[::2], list(DAMAGE)[1::2]], ids=", ".join)
def test_damage_on_the_hub_blocks_the_deletion_and_the_rerun_repairs_it(hosted, hub, monkeypatch, damages):
    harms, weights = dict(map(DAMAGE.get, damages)), tree(hosted.policy)

    def logs(self, real=publishing.Publishing.logs):
        said = real(self)
        for harm in harms.values():
            harm(hub.files(hosted.model), hub.files(hosted.dataset, "dataset"))
        return said

    with monkeypatch.context() as patch:
        patch.setattr(publishing.Publishing, "logs", logs)
        answer = hosted.clean()
    assert (answer.status, answer.json["complete"], hosted.log.exists()) == (1, False, True)
    assert {name for name, state in answer.json["artifacts"].items() if state == "absent"} == set(harms)
    assert hosted.clean().json["deleted"]
    assert weights.items() <= hub.files(hosted.model).items()


def test_what_vanishes_while_the_name_is_awaited_blocks_the_deletion(site, monkeypatch):
    def ask(terminal, question):
        if question.typed:
            site.registry.delete("models", site.registry.rows("models", name=site.model)[0]["id"])
        return question.typed or "yes"

    monkeypatch.setattr("rlconsole.cli.workflows.cleanup.Terminal.ask", ask)
    monkeypatch.setattr(engine, "FRESH_SECONDS", 0)
    answer = site.clean()
    assert (answer.json["artifacts"]["registry"], answer.json["complete"], site.log.exists()) == ("absent", False, True)


def test_a_full_disk_names_the_step_and_the_rerun_finishes(site, monkeypatch):
    def full(descriptor, real=os.fsync):
        if ".parquet" in os.readlink(f"/proc/self/fd/{descriptor}"):
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        answer = site.clean()
    assert (statuses(answer)["traces"], site.log.exists()) == ("failed", True)
    assert "Disk quota exceeded. Free some space" in answer.err
    assert site.clean().json["deleted"]


def test_a_registry_that_is_down_stops_the_run_before_any_upload(site, monkeypatch, hub):
    hub.fault("GET /rest", 500, times=99)
    monkeypatch.setenv("SUPABASE_URL", hub.url)
    monkeypatch.setenv("SUPABASE_SERVICE_ROLE_KEY", "sb_secret_" + "k" * 24)
    site.configure(registry={"kind": "supabase"})
    answer = site.clean()
    assert (statuses(answer)["register"], site.hub.exists(), site.log.exists()) == ("failed", False, True)


def test_many_files_go_in_several_small_commits(hub, home):
    (path := home / "one.parquet").write_bytes(b"data")
    client, repo = huggingface.HuggingFaceHub(10, print), Repo("dataset", "acme/many")
    client.create(repo, private=False)
    client.upload(repo, {f"{index}.parquet": LocalFile(path, digest_of(path)) for index in range(120)}, "Add", print)
    assert hub.repos["dataset", "acme/many"].commits == [50, 50, 20]
