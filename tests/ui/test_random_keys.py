"""Random input on every screen. RLCONSOLE_MONKEY_SEEDS=20 makes it a long run, and 7-7 repeats one seed."""

import gc
import importlib
import os
import pkgutil
import random
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

import rlconsole.ui
from rlconsole.config.parts.oncall import KeyCommand
from rlconsole.config.settings import load_config
from rlconsole.demo.cast import CLUSTERS
from rlconsole.demo.features import launching
from rlconsole.demo.slurm import jobs_of
from rlconsole.launch import local
from rlconsole.oncall import nodes
from rlconsole.ui.actions import MAIN_ACTIONS
from rlconsole.ui.dialogs.base import Dialog
from rlconsole.ui.welcome import WelcomeApp
from rlconsole.verdicts.ending.faulty_nodes import FaultyNode, NodeFault
from tests.support.driving.monkey import SIZES, Monkey
from tests.support.driving.screen import Screen, console

FIRST, _, LAST = os.environ.get("RLCONSOLE_MONKEY_SEEDS", "1").rpartition("-")
SEEDS = range(int(FIRST or 1), int(LAST) + 1)
PRESSES = 30 if "RLCONSOLE_MONKEY_SEEDS" in os.environ else 4
pytestmark = [pytest.mark.parametrize("seed", SEEDS), pytest.mark.timeout(900)]

RUNNING, WAITING, DONE, SAVED = "rl__swe_32b", "rl__sql_14b", "rl__tb_8b", "2026-03-30_18-41-02_dig_s202"
ROWS = {"hold": WAITING, "cleanup": DONE, "prune": SAVED, "benchmark": SAVED, "sync": SAVED}
# What no single key opens: the run, the keys, and the screen that they lead to.
DEEPER = [
    (RUNNING, "t 1 h enter", "Confirm"),
    (RUNNING, "M a enter", "Confirm"),
    (RUNNING, "D up l", "Pick"),
    ("ppo_gsm8k", "F enter", "ConversationScreen"),
    (SAVED, "d down enter", "CompareScreen"),
    (SAVED, "y enter", "SyncScreen"),
    (SAVED, "B enter", "BenchmarkScreen"),
    (SAVED, "y up enter", "PickMany"),
    (DONE, "c enter", "PlanScreen"),
    (DONE, "Q", "DiskScreen"),
    (DONE, "u enter", "FormScreen"),
    (RUNNING, "u up enter", "Confirm"),
    (DONE, "b enter", "FormScreen"),
    (DONE, "b s c r i p t enter enter", "LaunchScreen"),
]


@pytest.fixture
def config(world, monkeypatch):
    """The pilot has no terminal to hand over, and whatever is typed into a launch's gates runs the demo's stand-in."""
    root = world.config.folder
    launching.commit(root)

    def stand_in(argv, **options):
        return subprocess.Popen([root / "aster" / "venv" / "bin" / "python", *argv[1:]], **options)

    monkeypatch.setattr(local, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": stand_in}))
    # The demo has no faulty node.
    fault = NodeFault("7", "[b]run", 0, "gpu_fault", "\x1b[2Juncorrectable ECC error", ("/logs/7.out",))
    monkeypatch.setattr(nodes, "of_view", lambda view: [FaultyNode(view.name, "n1", (fault, fault))])
    monkeypatch.setenv("PAGER", "true")
    monkeypatch.setenv("SHELL", "true")
    monkeypatch.chdir(root / "project")
    settings = replace(world.config.settings, commands={"own": KeyCommand("f2", ("true",), changes=True)})
    clusters = tuple(replace(one, poll_seconds=600, log_seconds=600) for one in world.config.clusters)
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)  # Textual makes much garbage, and collecting it often is slow
    yield replace(world.config, settings=settings, clusters=clusters)
    gc.set_threshold(*thresholds)
    shutil.rmtree(world.config.state / "cleanups", ignore_errors=True)  # its worker then leaves


def everything(config):
    """The jobs, and every file but the console's own state, of which only the records of changes count."""
    found = {}
    for name in CLUSTERS:
        with jobs_of(config.folder / name) as jobs:
            found[name] = jobs
    kept = [config.state / name for name in ("commands.jsonl", "launches", "benchmarks.jsonl")]
    kept += [*config.state.glob("cleanups/*/re*")]
    for path in {*config.folder.rglob("*")} - {*config.state.rglob("*")} | {*filter(os.path.exists, kept)}:
        if path.name != "jobs.json":
            found[str(path)] = path.is_dir() or hash(path.read_bytes())
    return found


def descendants(kind):
    return {one for child in kind.__subclasses__() for one in (child, *descendants(child))}


async def start_at(monkey, name):
    screen, main = monkey.screen, monkey.app.main
    await screen.settle()
    while monkey.app.screen is not main:
        screen.send("escape")
        await screen.settle()
    screen.rows.filter, screen.rows.marked = "", set()
    screen.rows.arrange()
    screen.rows.move_to([entry.run.name for entry in screen.rows.shown].index(name))
    main.set_focus(main.table)
    main.redraw()


async def follow(screen, keys, kind):
    for key in keys.split():
        screen.send(key)
        await screen.settle()
    assert type(screen.app.screen).__name__ == kind, screen.text()


async def publish(monkey):
    """The only yes, since a deletion is not asked for until a run is published."""
    screen, monkey.wary = monkey.screen, False
    screen.resize(80, 24)
    await start_at(monkey, DONE)
    await follow(screen, "c enter p y", "ProgressScreen")
    await screen.see("redacted", "n  No")
    screen.send("y")
    await screen.see("enter delete")
    await start_at(monkey, DONE)
    await screen.wait(lambda: any(screen.app.config.state.glob("cleanups/*/ledger-*.json")))  # it has the links
    monkey.wary = True


async def test_random_input_on_every_screen_neither_crashes_nor_changes_anything(config, seed):
    async with console(config, (80, 24), loaded=True) as screen:
        monkey, before = Monkey(screen, random.Random(seed)), everything(config)
        screen.app.main.action_quit = lambda: None

        async def wander(routes):
            for name, keys, kind in routes:
                await start_at(monkey, name)
                await follow(screen, keys, kind)
                screen.resize(*monkey.random.choice(SIZES))
                await monkey.play(3 * PRESSES)

        try:
            for action in (*MAIN_ACTIONS, screen.app.keymap.actions["commands.own"]):
                await start_at(monkey, ROWS.get(action.id, RUNNING))
                if action.scope in ("log", "chart"):
                    screen.send("enter")
                screen.app.call_later(screen.app.main.action_perform, action.id)
                await screen.settle()
                await monkey.play(PRESSES * (1 if screen.app.screen is screen.app.main else 2))
            await wander(DEEPER)
            await start_at(monkey, DONE)
            assert everything(config) == before

            await publish(monkey)
            assert (published := everything(config)) != before
            await wander([(DONE, "c", "ProgressScreen"), (DONE, "c enter", "Prompt"), (DONE, "V", "ListScreen")])
            await start_at(monkey, DONE)
            assert everything(config) == published
        finally:
            print(*monkey.trail, sep="\n")
        assert not screen.app.watched.oncall.trouble and all(view.ok for view in screen.fleet.views.values())
    for module in pkgutil.walk_packages(rlconsole.ui.__path__, "rlconsole.ui."):
        importlib.import_module(module.name)
    missed = descendants(Dialog) - {base for kind in monkey.visited for base in kind.__mro__}
    assert not missed, "add a way to each of these to DEEPER"


async def test_random_input_on_the_welcome_screen_writes_only_the_cluster_that_was_entered(folder, seed):
    dice = random.Random(seed)
    for size in dice.sample(SIZES, 2):
        app, exits, before = WelcomeApp(load_config(folder)), [], {*folder.rglob("*.yaml")}
        app.exit = lambda result=None, app=app, exits=exits: (exits.append(result), app.welcome())
        async with app.run_test(size=size) as pilot:
            screen = Screen(pilot, None)
            screen.send("down", "enter")
            await Monkey(screen, dice).play(5 * PRESSES)
            await screen.settle()
        assert len({*folder.rglob("*.yaml")} - before) == exits.count("added")
    load_config(folder)
