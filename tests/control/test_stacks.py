"""Grouping the stacks of several nodes, which the lab's one-node clusters cannot give."""

import base64
import contextlib
import json
import os
import zlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.host import scheduler as host
from rlconsole.config.settings import load_config
from rlconsole.control.stacks import group, read_answers, take_stacks
from rlconsole.fleet.fleet import Fleet
from rlconsole.probe.stacks import MARKER
from tests.support.sites.host import Box

ALL_REDUCE = ["all_reduce", "/env/site-packages/torch/distributed.py", "torch/distributed.py", 20]
LOAD = ["load_batch", "/work/data.py", "data.py", 7]
MONITOR = ["run", "/env/lib/python3.11/site-packages/tqdm/_monitor.py", "tqdm/_monitor.py", 60]


def process(rank, *threads, argv=("python", "train.py")):
    described = {"pid": 100 + rank, "rank": rank, "argv": list(argv), "program": "/env/python", "python": True}
    named = [{"name": f"Thread-{rank}", "frames": [frame]} for frame in threads]
    return described | {"state": "S", "waits_in": "0", "threads": named}


def ranks(stacks):
    return [([process.rank for process in stack.processes], stack.is_odd) for stack in stacks]


def test_equal_stacks_are_grouped_across_nodes_whatever_their_housekeeping():
    first = [process(0, ALL_REDUCE, MONITOR), process(1, ALL_REDUCE)]
    second = [process(2, ALL_REDUCE), process(3, LOAD)]
    stacks = group({"n1": {"processes": first}, "n2": {"processes": second}})
    assert ranks(stacks) == [([3], True), ([0, 1, 2], False)]
    assert (stacks[0].processes[0].node, stacks[0].frames) == ("n2", ("load_batch (data.py:7)",))


def test_a_lone_driver_is_not_odd_and_an_actor_in_another_method_is():
    driver = process(0, LOAD)
    actors = [process(rank, ALL_REDUCE, argv=["ray::Worker.update"]) for rank in (1, 2)]
    late = process(3, MONITOR, argv=["ray::Worker.save"])
    assert ranks(group({"n1": {"processes": [driver, *actors, late]}})) == [([3], True), ([0], False), ([1, 2], False)]


@pytest.mark.parametrize(
    "words",
    [
        ["--api-key", "sesame0451"],
        ["--hf_token=sesame0451"],
        ["+trainer.wandb.api_key=sesame0451"],
        ["--url", "https://me:sesame0451@example.org/x"],
        ["--tag", "x" * 170, "hf_sesame0451" + "a" * 24],
    ],
)
def test_a_secret_in_a_command_line_is_masked(words):
    (stack,) = group({"n1": {"processes": [process(0, LOAD, argv=["/env/bin/python", *words])]}})
    assert stack.processes[0].command.startswith(f"python {words[0].partition('=')[0]}")
    assert "sesa" not in stack.processes[0].command


def printed(node, answer):
    text = base64.b64encode(zlib.compress(json.dumps(answer).encode())).decode()
    return [f"{MARKER} {node} {text[start : start + 20]}\n" for start in range(0, len(text), 20)]


@given(st.randoms(use_true_random=False))
def test_the_nodes_lines_may_mingle_and_a_node_that_was_cut_short_has_no_answer(chance):
    answers = {node: {"processes": [process(rank, LOAD)]} for rank, node in enumerate(("n1", "n2"))}
    streams = [printed(node, answer) for node, answer in answers.items()]
    streams += [printed("n3", answers["n1"])[:3], ["Welcome to the cluster\n"]]
    text = ""
    while streams := [stream for stream in streams if stream]:
        text += chance.choice(streams).pop(0)
    assert read_answers(text) == answers


@pytest.mark.parametrize(("name", "expected"), [("rl__swe_32b", [[2], [0, 1, 3]]), ("rl__math_8b", [[0, 1, 2, 3]])])
def test_the_demos_hung_run_has_an_odd_rank_and_a_healthy_one_has_none(world, name, expected):
    with Fleet(world.config) as fleet:
        run = next(run for view in fleet.refresh() for run in view.runs if run.name == name)
        found = take_stacks(fleet.watchers[run.cluster].scheduler, run)
    assert ([members for members, _ in ranks(found.stacks)], found.notes) == (expected, ())


@pytest.mark.parametrize("python", ["python3", os.environ.get("RLCONSOLE_OLD_PYTHON")], ids=["current", "3.6"])
def test_on_a_plain_host_only_the_runs_own_processes_are_read(home, folder, python):
    if not python:
        pytest.skip("set RLCONSOLE_OLD_PYTHON to a Python 3.6")
    box = Box(home / "box")
    (folder / "cluster_configs").mkdir()
    settings = {"transport": "local", "python": python, **box.settings()}
    (folder / "cluster_configs" / "brev.yaml").write_text(yaml.safe_dump(settings))
    with contextlib.ExitStack() as ending, Fleet(load_config(folder)) as fleet:
        ending.callback(box.clear)
        scheduler = fleet.watchers["brev"].scheduler
        for name in ("dig", "other"):
            host.start(scheduler.connection, name, str(box.folder), box.trainer(name), {}, f"{name}.log", name)
        own = {box.pid("dig"), box.pid("dig", "child")}
        others = {box.pid("other"), box.pid("other", "child")}
        found = take_stacks(scheduler, next(run for run in fleet.refresh()[0].runs if run.name == "dig"))
    pids = {process.pid for stack in found.stacks for process in stack.processes}
    assert own <= pids
    assert not others & pids
    assert "no Python process was found" in found.notes[0]
