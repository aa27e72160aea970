"""Records a release's promises: in a checkout of that release, run `python -m tests.released.record NAME`."""

import dataclasses
import json
import shutil
import signal
import sys
import time
from unittest import mock

import yaml

from rlconsole.demo import cast, slurm, world
from rlconsole.demo.features import launching, ledger
from rlconsole.ui.preferences import Preferences, save_preferences
from tests.released.site import CLUSTERS, HERE, Site
from tests.released.surface import surface
from tests.support.runs.finished_run import FinishedRun
from tests.support.sites.host import Box
from tests.support.texts import logs

DIG = "2026-03-30_18-41-02_dig_s202"
STORIES = (
    cast.Story("aster", "2026-03-30_22-10-27_dig_s201", "rsl_rl", 50, 2, crash=cast.OUT_OF_MEMORY, ended_ago=1500),
    cast.Story("aster", DIG, "rsl_rl", 900, 600, done=12, rewards=(-1, 160)),
    cast.Story("aster", "terra-solo", "terra", 900, 600, done=6),
    cast.Story("aster", "ppo_math", "verl", 900, 600, done=6),
    cast.Story("birch", "rl__swe", "skyrl", 80, 900, done=9, timed_out_at=(5,), retries=1, hung_for=9000),
    cast.Story("birch", "rl__forgotten", "skyrl", 8, 600, done=8, ended_ago=5400),
    cast.Story("birch", "grpo_async", "nemo_rl", 500, 600, done=6),
    cast.Story("birch", "rlpd_pick", "rlinf", 100, 600, done=6),
)
OWN_FILES = {
    "trainers/mine.yaml": {"marker": "update ", "step": r"update (\d+)/", "reward": "return"},
    "themes/mine.yaml": {"dark": True, "primary": "#7fb0f5"},
    "contracts/mine.yaml": {"read": {"seed": r"Seed: (\d+)"}, "expect": {"seed": "7"}},
}
HYDRA_CONFIG = "aster/RLinf/examples/embodiment/config/maniskill_rlpd_cnn.yaml"
ABOUT = "--base-model acme/Base-8B --dataset acme/tasks --cluster birch"
CLEAN = "cleanup run finished/{0} --yes --delete {0} " + ABOUT
SCENES = {
    "the cache and the alerts, while no cluster answers": [
        *(f"down {cluster}" for cluster in CLUSTERS),
        *("status", "runs", "jobs", "alerts", "timeline", "metrics rl__forgotten", "metrics rl__swe", "gate ppo_math"),
    ],
    "watching": [
        *(
            "runs",
            "",
            "metrics grpo_async --key train/avg_trajectory_age",
            "metrics terra-solo",
            "metrics rlpd_pick --keys",
        ),
        *("metrics mine.log", "logs ppo_math -n 2", "health rl__swe", "gate aster:48217", "gate box:hosted"),
        *("watch --once", "report", "capacity", "doctor birch", "cluster list", "cluster add euler --user me"),
        *("completion bash", "runs --cluster nowhere", "cancel rl__swe", "cancel rl__swe --yes"),
    ],
    "launches, results and the ledger": [
        *("gate aster:48269", "launch moleworks-shared-turn time=4h --dry-run", "launch script --yes --no-wait"),
        *("ledger diff", "ledger apply --yes", f"ledger note {DIG} hello --yes", f"sweep {DIG}"),
        *(f"compare {DIG} aster:48217", f"sync {DIG} --yes", f"benchmark {DIG}@0 --yes", f"best {DIG}"),
        *("lint script code/job.sbatch", "lint demo-buffer aster/RLinf/demos --ranks 4", "scan finished/job-b/logs"),
        f"lint overrides {HYDRA_CONFIG} +cluster.component_placement.env=1",
    ],
    "a finished, a half-published and a half-deleted cleanup": [
        "today",
        *("cleanup status", "best finished/job-b", f"cleanup plan finished/job-b {ABOUT}"),
        *(CLEAN.format("job-b"), CLEAN.format("job-c"), "cleanup status finished/job-a"),
    ],
}
# Dies once a step's work is done and before it is recorded, or between the deletion's rename and its removal.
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


def configure(site, made):
    folder, python = site.folder, str(site.folder / "bin" / "python")
    settings = json.loads(json.dumps(dataclasses.asdict(made.config.settings)))
    settings["results"]["benchmark"]["command"][:2] = [python]
    settings["publish"] |= {"model_repo": "acme/{job}-{step}-{size}", "trace_repo": "acme-traces/{job}"}
    files = {"config.yaml": settings, **OWN_FILES}
    for cluster in made.config.clusters:
        files[f"cluster_configs/{cluster.name}.yaml"] = {"transport": "local", "python": python, "setup": cluster.setup}
    files["cluster_configs/box.yaml"] = {"transport": "local", "python": python, **Box(folder / "box").settings()}
    for name, values in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(yaml.safe_dump(values))
    (folder / "mine.log").write_text("update 1/5 | return=12.5\nupdate 2/5 | return=14\n")
    (folder / "box" / "hosted.sh").write_text(f"#!/bin/sh\ncat <<END\n{logs.skyrl([0.25])}END\nexit 3\n")
    (folder / "home").mkdir()
    state = folder / "state" / "rlconsole"
    chosen = Preferences(theme="mine", columns=("run", "step"), configured=json.dumps(["", []]))
    save_preferences(dataclasses.replace(made.config, state=state), chosen)


def use(site, made):
    """Has the release write one of each format."""

    def run(line, *exits):
        answer = site.ask(line)
        assert answer["exit"] in (exits or (0,)), (line, answer)
        return answer["json"]

    run("launch moleworks-shared-turn --yes --no-wait")
    for second in range(3, 14):
        made.advance(time.time() + second)
    box = site.folder / "box"
    run(f"launch script cluster=box script={box}/hosted.sh folder={box} name=hosted --yes", 0, 1)
    first, second, *_ = run("watch --once", 1)["alerts"]
    run(f"alerts --ack {first['id']}", 0, 1)
    run(f"alerts --snooze {second['id']} --for 2d", 0, 1)
    run("cancel rlpd_pick --yes")
    run(f"benchmark {DIG}@0 --yes")
    run("watch --once", 0, 1)
    for job in ("job-a", "job-b", "job-c"):
        FinishedRun(site.folder / "finished", job, trials=3)
    run("scan finished/job-a/logs --record scan.json", 1)
    run(CLEAN.format("job-a"))
    for job, step in (("job-b", "traces"), ("job-c", "delete")):
        assert site.python("-c", KILLED, step, *CLEAN.format(job).split()).returncode == -signal.SIGKILL
    with slurm.jobs_of(site.folder / "birch") as jobs:  # now only the cache knows this run
        del jobs[next(key for key, job in jobs.items() if job["Name"] == "rl__forgotten")]
    shutil.rmtree(site.folder / "birch" / "rl__forgotten")


def main(release):
    (HERE / release).mkdir(exist_ok=True)
    with Site(release).taken() as site:
        cast_of_few = {"STORIES": STORIES, "CLUSTERS": CLUSTERS, "DROPS_OUT": "birch", "OUTAGE": ()}
        with (
            mock.patch.multiple(world, **cast_of_few),
            mock.patch.object(ledger, "CLUSTERS", CLUSTERS),
        ):
            made = world.World(site.folder)
            for checkpoint in site.folder.rglob("model_*.pt"):
                checkpoint.write_bytes(checkpoint.read_bytes()[:100])
            site.add_programs()
            configure(site, made)
            launching.commit(site.folder)
            for hooks in site.folder.glob("code/*/.git/hooks"):
                shutil.rmtree(hooks)
            use(site, made)
        site.pack()
        answers = {name: site.play(lines) for name, lines in SCENES.items()}
    for name, values in (("surface", surface()), ("answers", answers)):
        (HERE / release / f"{name}.json").write_text(json.dumps(values, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
