import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import yaml

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.host import scheduler as host
from rlconsole.cluster.host.host_jobs import job_id
from rlconsole.cluster.probe_session import ProbeSession, SessionEnded
from rlconsole.cluster.scheduler import JobChange
from rlconsole.config.settings import load_config
from rlconsole.control import job_control
from rlconsole.errors import Refused
from rlconsole.fleet.fleet import Fleet
from rlconsole.probe.keeper import parse_stat, send
from tests.support import until
from tests.support.driving.screen import console
from tests.support.sites.host import Box, is_running
from tests.support.texts import logs


@pytest.fixture
def box(home):
    made = Box(home / "box")
    yield made
    made.clear()


@pytest.fixture
def configure(box, folder):
    def write(processes=(), **more):
        values = {"transport": "local", "poll_seconds": 0.3, **box.settings(**dict(processes)), **more}
        (folder / "cluster_configs").mkdir(exist_ok=True)
        (folder / "cluster_configs" / "brev.yaml").write_text(yaml.safe_dump(values))
        return load_config(folder)

    return write


@pytest.fixture
def fleet(configure):
    with Fleet(configure()) as opened:
        yield opened


@pytest.fixture(params=["current", "3.6"])
def connection(request, configure, box):
    python = "python3" if request.param == "current" else os.environ.get("RLCONSOLE_OLD_PYTHON")
    if not python:
        pytest.skip("set RLCONSOLE_OLD_PYTHON to a Python 3.6")
    config = configure(python=python, setup=f"{box.settings()['setup']} LC_ALL=C")
    with contextlib.closing(Connection(config.clusters[0])) as opened:
        yield opened


def by_hand(box, name, output="", take="a"):
    """As `nohup ... &` in a shell that then logs out."""
    line = f"take={take} nohup {shlex.join(box.trainer(name))} </dev/null {output or f'>{name}.log 2>&1'} &"
    subprocess.run(["sh", "-c", line], cwd=box.folder, check=True, start_new_session=True)
    return box.pid(name)


def start(connection, box, name, argv=None, **env):
    return host.start(connection, name, str(box.folder), argv or box.trainer(name), env, f"logs/{name}.log", name)


def runs(fleet):
    (view,) = fleet.refresh()
    assert view.ok, view.error
    return {run.name: run for run in view.runs}


def ended(connection, job):
    return until(lambda: next((one for one in host.Host(connection).lookup([job]) if one.has_ended), None))


def test_a_started_run_outlives_its_connection_and_its_exit_status_is_kept(connection, box):
    secret, words = "s3cret-\udcff-é", ["é $(id) '\"; \udcff"]
    show = ["sh", "-c", 'printf "%s|%s" "$KEY" "$0"; exit 3', *words]
    failed, well = start(connection, box, "fails é", show, KEY=secret), start(connection, box, "ends", KEY=secret)
    pid = box.pid("ends")
    os.kill(connection.about["pid"], signal.SIGKILL)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/cmdline", "rb") as file:
            assert b"s3cret-\xff" not in file.read()
    job = ended(connection, failed)
    assert (job.state, job.exit_code, job.name) == ("FAILED", 3, "fails é")
    assert (box.folder / "logs/fails é.log").read_bytes() == os.fsencode(f"{secret}|{words[0]}")
    assert [(one.state, one.process.pid) for one in host.Host(connection).lookup([well])] == [("RUNNING", pid)]
    box.end("ends", 0)
    assert ended(connection, well).state == "COMPLETED"
    for path in (box.folder / "state" / "rlconsole").rglob("*"):
        assert path.stat().st_mode & 0o077 == 0
        assert path.is_dir() or b"s3cret" not in path.read_bytes()


def test_one_token_starts_one_run_though_replies_are_lost_or_calls_race(connection, box, monkeypatch):
    request, lost = ProbeSession.request, []

    def lose_first_reply(self, op, *rest):
        reply = request(self, op, *rest)
        if op == "start" and not lost:
            lost.append(op)
            raise SessionEnded
        return reply

    monkeypatch.setattr(ProbeSession, "request", lose_first_reply)
    count = ["sh", "-c", "echo once >>count"]
    with ThreadPoolExecutor() as pool:
        (job,) = set(pool.map(lambda _: start(connection, box, "once", count), range(3)))
    ended(connection, job)
    assert start(connection, box, "once", count) == job
    assert lost
    assert (box.folder / "count").read_text() == "once\n"


def test_a_start_that_cannot_work_names_the_path_and_leaves_no_run(connection, box):
    with pytest.raises(Refused, match=r"brev:no-such-trainer.*No such file"):
        start(connection, box, "a", ["no-such-trainer"])
    with pytest.raises(Refused, match=r"brev:/no/folder.*No such file"):
        host.start(connection, "a", "/no/folder", ["true"], {}, "log", "a")
    box.write("logs/old.log", "an older run\n")
    with pytest.raises(Refused, match=r"old\.log.*Already holds a log"):
        start(connection, box, "old", ["true"])
    assert host.Host(connection).queue() == []
    assert ended(connection, start(connection, box, "a", ["true"])).state == "COMPLETED"


def test_a_launcher_that_leaves_its_trainer_behind_has_not_completed(fleet, box):
    connection = fleet.watchers["brev"].connection
    job = start(connection, box, "left", ["sh", "-c", '"$@" &', "sh", *box.trainer("left")], take="a")
    box.pid("left")
    until(lambda: not is_running(runs(fleet)["left"].lead.process.pid))
    assert [(run.lead.id, run.lead.state, run.gate.verdict) for run in runs(fleet).values()] == [
        (job, "RUNNING", "verified")
    ]
    box.end("left", 4)
    assert ended(connection, job).exit_code == 4


def test_a_cancel_kills_what_ignores_term_and_spares_its_neighbours(connection, box, monkeypatch):
    monkeypatch.setattr(host, "KILL_SECONDS", 0.3)
    neighbour = by_hand(box, "neighbour")
    job = start(connection, box, "deaf", ["sh", "-c", 'trap "" TERM; exec "$@"', "sh", *box.trainer("deaf")])
    child = box.pid("deaf", "child")
    (running,) = host.Host(connection).lookup([job])
    assert host.Host(connection).send(running, JobChange("cancel")) == ""
    assert (ended(connection, job).state, ended(connection, job).signal) == ("CANCELLED", signal.SIGKILL)
    assert (is_running(child), is_running(neighbour)) == (False, True)


def test_runs_started_by_hand_are_found_with_their_logs(configure, box, cli):
    configure({"log": "own/{name}-*.txt"})
    (box.folder / "own").mkdir()
    pids = {"plain": by_hand(box, "plain"), "teed": by_hand(box, "teed", "2>&1 | tee teed.txt >/dev/null 2>&1")}
    pids |= {name: by_hand(box, name, ">/dev/null 2>&1") for name in ("serv.ce", "twice", "none")}
    for name in ("serv.ce-1", "serv.ce-old", "service-1", "twice-1", "twice-2"):
        box.write(f"own/{name}.txt", logs.rsl_rl(7, 1.0))
    os.utime(box.folder / "own/serv.ce-old.txt", (0, 0))
    jobs = {job["name"]: job for job in cli("jobs", "--json").json["jobs"]}
    assert {name: job["pid"] for name, job in jobs.items()} == pids
    found = {"plain": "plain.log", "teed": "teed.txt", "serv.ce": "own/serv.ce-1.txt"}
    expected = dict.fromkeys(pids) | {name: str(box.folder / path) for name, path in found.items()}
    assert {name: job["stdout"] for name, job in jobs.items()} == expected
    assert cli("metrics", f"brev:{pids['plain']}", "--json").json["last_step"] == 2
    assert "processes.log" in cli("logs", "none").err
    doctor = cli("doctor", "--json")
    checks = {check["name"]: (check["status"], check["detail"]) for check in doctor.json["clusters"][0]["checks"]}
    assert (doctor.status, checks["gpus"], checks["processes"][0]) == (0, ("ok", "2 NVIDIA L40S"), "warning")
    assert not (box.folder / "state").exists()


def test_an_end_that_nobody_saw_is_never_completed_in_the_table_or_the_ledger(configure, box, cli, folder):
    configure()
    (folder / "config.yaml").write_text(yaml.safe_dump({"ledger": {"path": str(box.folder)}}))
    box.write("running.md", "| Job ID | run_name | State |\n|---|---|---|\n")
    box.write("steps", logs.rsl_rl(99, 1.0))
    by_hand(box, "quiet")
    assert [one["action"] for one in cli("ledger", "apply", "--yes", "--json").json["changes"]] == ["add"]
    box.end("quiet", 0)
    (run,) = cli("runs", "--json").json["runs"]
    assert (run["state"], run["label"], run["gate"]) == ("ENDED", "ENDED_UNKNOWN", "verified")
    assert run["note"] == "its log reached the end; exit status unknown"
    cli("ledger", "apply", "--yes")
    assert f"| {run['jobs'][0]} | quiet | ENDED_UNKNOWN |" in (box.folder / "done.md").read_text()


def test_a_run_is_followed_though_it_renames_itself_or_its_keeper_is_killed(fleet, box):
    os.mkfifo(box.folder / "go")
    job = start(fleet.watchers["brev"].connection, box, "orphan")
    with open(f"/proc/{box.pid('orphan')}/stat", "rb") as file:
        os.kill(parse_stat(file.read()).parent, signal.SIGKILL)
    box.write("train.sh.2", 'echo $$ >"$2.pid"; read -r _ <go; exec sleep 600')
    subprocess.run(["sh", "-c", f"sh {box.folder}/train.sh.2 --name renamed >out 2>&1 &"], cwd=box.folder, check=True)
    pid = box.pid("renamed")
    assert set(runs(fleet)) == {"orphan", "renamed"}
    (box.folder / "go").write_text("\n")
    until(lambda: os.path.basename(os.readlink(f"/proc/{pid}/exe")) == "sleep")
    assert {name: run.lead.state for name, run in runs(fleet).items()} == {"orphan": "RUNNING", "renamed": "RUNNING"}
    box.end("orphan", 0)
    assert ended(fleet.watchers["brev"].connection, job).state == "ENDED"


@pytest.mark.parametrize("other", [{"ticks": 1}, {"boot": "an earlier boot"}])
def test_a_reused_pid_is_another_run_and_is_never_signalled(fleet, box, other):
    pid = by_hand(box, "same")
    now, store = runs(fleet)["same"].lead, fleet.watchers["brev"].store
    process = replace(now.process, **other)
    old = replace(now, id=job_id(process.identity), raw_id=job_id(process.identity), process=process)
    store.save_jobs([old])
    for verb in ("cancel", "signal"):
        (result,) = job_control.carry_out(fleet, job_control.plan(fleet, verb, [("brev", old)], "KILL"))
        assert "already ended" in str(result.error)
    send(process.identity, signal.SIGKILL)
    found = {run.lead.id: (run.lead.state, run.lead.reason) for run in fleet.refresh()[0].runs}
    assert found == {now.id: ("RUNNING", ""), old.id: ("ENDED", "the host has restarted" * ("boot" in other))}
    assert is_running(pid)


def test_adopting_a_launcher_leaves_one_run_under_the_given_name(fleet, box):
    connection = fleet.watchers["brev"].connection
    with subprocess.Popen(["sh", "-c", '"$@" >out; true', "sh", *box.trainer("inner")], cwd=box.folder) as launcher:
        try:
            inner = box.pid("inner")
            assert set(runs(fleet)) == {"inner"}
            job = host.adopt(connection, launcher.pid, "mine", "out", 0)
            assert host.adopt(connection, launcher.pid, "again") == host.adopt(connection, inner, "again") == job
            assert [(run.name, run.lead.id, run.step, run.gate.verdict) for run in runs(fleet).values()] == [
                ("mine", job, 2, "verified")
            ]
        finally:
            box.end("inner", 0)
    assert runs(fleet)["mine"].lead.state == "ENDED"
    with pytest.raises(Refused, match="No process of yours"):
        host.adopt(connection, launcher.pid, "late")


def test_damaged_records_and_an_unwritable_state_folder_stop_neither_watching_nor_a_cancel(fleet, box):
    connection = fleet.watchers["brev"].connection
    job = start(connection, box, "a", ["true"])
    ended(connection, job)
    (record,) = (box.folder / "state").rglob("*.run")
    for text in ("{", "[]", json.dumps({"version": 1, "process": 3})):
        record.write_text(text)
        assert runs(fleet) == {}
    record.parent.rename(box.folder / "away")
    record.parent.touch()
    pid = by_hand(box, "b")
    assert (
        job_control.carry_out(fleet, job_control.plan(fleet, "cancel", [("brev", runs(fleet)["b"].lead)]))[0].error
        is None
    )
    until(lambda: not is_running(pid))
    assert runs(fleet)["b"].lead.state == "ENDED"
    with pytest.raises(Refused, match="state"):
        start(connection, box, "c")


def test_the_gate_wants_the_expected_gpu_held_by_the_run_or_a_child(fleet, box, cli):
    connection = fleet.watchers["brev"].connection
    start(connection, box, "right", take="b", CUDA_VISIBLE_DEVICES="1")
    start(connection, box, "wrong", take="a", CUDA_VISIBLE_DEVICES="1")
    start(connection, box, "meant", CUDA_VISIBLE_DEVICES="")
    start(connection, box, "cpu")
    pids = [box.pid(name) for name in ("right", "wrong", "meant", "cpu")]
    right, wrong = cli("gate", "right", "--json"), cli("gate", "wrong", "--json")
    held = {"pid": pids[0], "alive": True, "holds_gpu": True, "gpu": "holds GPU 1 (NVIDIA L40S)"}
    assert (right.status, right.json["process"]) == (0, held)
    assert (wrong.status, wrong.json["cause"], wrong.json["label"]) == (1, "no_gpu", "FAILED_RESOURCE")
    assert "of CUDA_VISIBLE_DEVICES=1, but it holds GPU 0" in wrong.json["headline"]
    assert [runs(fleet)[name].gate.verdict for name in ("meant", "cpu")] == ["verified", "failed"]
    box.write("bin/nvidia-smi", "#!/bin/sh\necho Failed to initialize NVML; exit 9")
    assert re.search(r"· GPU +unknown: nvidia-smi failed \(Failed to initialize NVML\)", cli("gate", "cpu").out)
    assert runs(fleet)["cpu"].note.startswith("GPU unknown")
    assert runs(fleet)["right"].lead.process.gpu_held


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"match": "train("}, "not a regular expression"),
        ({"match": ".*"}, "matches every process"),
        ({"log": "/logs/{nmae}.log"}, "'name'"),
        ({"log": "/logs/*/out"}, "has a * in its folder"),
        ({"gpus": -1}, "cannot be -1"),
    ],
)
def test_bad_process_settings_name_the_file_and_the_key(cli, folder, values, said):
    assert cli("cluster", "add", "local", "--no-slurm").status == 0
    path = folder / "cluster_configs" / "local.yaml"
    assert yaml.safe_load(path.read_text()) == {"transport": "local", "scheduler": "none"}
    path.write_text(path.read_text() + yaml.safe_dump({"processes": values}))
    answer = cli("jobs")
    assert answer.status == 2
    assert all(part in answer.err for part in (str(path), "processes.", said))


async def test_the_console_samples_signals_and_cancels_a_process_and_refuses_what_needs_slurm(configure, box):
    by_hand(box, "walk")
    child = box.pid("walk", "child")
    async with console(configure(gpu_sample_seconds=600)) as screen:
        await screen.see("walk", "verified")
        await screen.wait(lambda: screen.rows.selected.run.attempt.usage)
        assert (box.folder / "sampled").read_text() == "--id=GPU-a\n"
        for verb in ("hold", "release", "requeue", "time_limit"):
            with pytest.raises(Refused, match="brev: this host has no Slurm, so "):
                job_control.plan(screen.fleet, verb, [("brev", screen.rows.selected.job)], "1h")
        await screen.answer(screen.app.keymap.label("signal"), "B:STOP")
        await screen.see(f"kill -STOP {box.pid('walk')}")
        await screen.press("y")
        await screen.see("SUSPENDED")
        await screen.press(screen.app.keymap.label("cancel"))
        await screen.see(f"kill --tree {box.pid('walk')}", "KILL after 30 s")
        await screen.press("y")
        await screen.see("CANCELLED")
    assert not is_running(child)
