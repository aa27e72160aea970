"""A prune that is killed or fails half way, and the promise that only what was listed goes."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlconsole.disk import plan, prune
from rlconsole.disk.holdings import TRASH
from rlconsole.errors import Refused
from rlconsole.probe.disk import removal, sizes
from tests.support import until
from tests.support.runs import saved_runs
from tests.support.runs.saved_runs import snapshot, write

# Dies once an event is due and before it is in the journal.
KILLED = """
import os, sys
from rlconsole.cleanup.state import journal
from rlconsole.cli.main import main
def add(self, event, real=journal.Journal.add, **fields):
    if fields.get("status", event) == sys.argv[1]: os.kill(os.getpid(), 9)
    real(self, event, **fields)
journal.Journal.add = add
main(sys.argv[2:])
"""
# Stands in for python3 on the cluster. In the removal's process, the Nth rename, unlink or rmdir runs FAULT first.
PYTHON = """#!{python}
import itertools, os, sys, time
count, probe, console = itertools.count(1), os.getpid(), os.getppid()
def hook(event, _):
    if os.getpid() != probe and event in ("os.rename", "os.remove", "os.rmdir") and next(count) == {number}:
        {fault}
sys.addaudithook(hook)
sys.argv = sys.argv[2:]
exec(sys.argv[0])
"""


def inject(queue, home, number, fault):
    python = write(home / "python", PYTHON.format(python=sys.executable, number=number, fault=fault))
    python.chmod(0o755)
    queue.configure(python=str(python))


def whole_or_gone(saved, before):
    held = {
        step: {path: data for path, data in before.items() if place in path.parents} for step, place in saved.items()
    }
    return all(not place.exists() or snapshot(place) == held[step] for step, place in saved.items())


def trash(root):
    return list(root.rglob(f"{TRASH}*"))


def test_a_kill_of_the_command_at_each_event_leaves_no_half_and_the_next_one_finishes(cli, root, saved):
    before = snapshot(root)
    for event in ("begin", "confirmed", "running", "done"):
        argv = [sys.executable, "-c", KILLED, event, "prune", root, "--delete", "ppo"]
        assert subprocess.run(argv).returncode == -signal.SIGKILL
        assert whole_or_gone(saved, before) and (event == "done" or snapshot(root) == before)
    assert cli("prune", root, "--delete", "ppo", "--json").json["remove"] == []
    assert [step for step, path in saved.items() if path.exists()] == [30, 50]


@pytest.mark.parametrize("number", [1, 3, 4, 15, 33])
def test_a_kill_of_the_removal_leaves_no_half_checkpoint_under_its_own_name(cli, queue, home, root, saved, number):
    before = snapshot(root)
    inject(queue, home, number, "os.kill(os.getpid(), 9)")
    answer = cli("prune", f"site:{root}", "--delete", "ppo", "--json")
    assert (answer.status, answer.json["deleted"]) == (1, False) and "was stopped" in answer.err
    assert whole_or_gone(saved, before)
    queue.configure()
    left = trash(root)
    listed = cli("prune", f"site:{root}", "--yes", "--json").json["remove"]
    assert trash(root) == left and set(map(str, left)) <= {entry["path"] for entry in listed}
    assert cli("prune", f"site:{root}", "--delete", "ppo", "--json").json["deleted"]
    assert snapshot(root) == {path: data for path, data in before.items() if not _in(path, saved, (10, 20, 40))}
    assert not trash(root)


def _in(path, saved, steps):
    return any(saved[step] in path.parents for step in steps)


def test_the_removal_outlives_the_command_and_the_probe(queue, home, root, saved):
    inject(queue, home, 2, "os.kill(console, 9); os.kill(probe, 9)")
    argv = [sys.executable, "-m", "rlconsole", "prune", f"site:{root}", "--delete", "ppo"]
    assert subprocess.run(argv).returncode == -signal.SIGKILL
    until(lambda: len(os.listdir(root / "checkpoints")) == 3)
    assert saved[30].exists() and saved[50].exists()


@pytest.mark.parametrize(("number", "said"), [(2, "nothing was removed"), (6, "cannot be removed")])
def test_a_file_system_that_refuses_is_named_and_a_failed_rename_is_undone(cli, queue, home, root, saved, number, said):
    before = snapshot(root)
    inject(queue, home, number, f"raise OSError({errno.EIO}, 'Input/output error')")
    answer = cli("prune", f"site:{root}", "--delete", "ppo")
    assert answer.status == 1 and said in answer.err and "Input/output error" in answer.err
    assert whole_or_gone(saved, before) and (number > 3 or snapshot(root) == before)


def test_the_renames_are_undone_if_another_prune_takes_what_was_to_stay(cli, queue, home, root, saved):
    inject(queue, home, 3, f"os.rename('{saved[30]}', '{home}/taken')")
    assert "nothing was removed" in cli("prune", f"site:{root}", "--delete", "ppo").err
    assert [step for step, path in saved.items() if path.exists()] == [10, 20, 40, 50]


def test_a_checkpoint_that_holds_something_of_rlconsoles_is_not_removed(root, saved):
    path = str(saved[10])
    order = {"moves": [(path, f"{path}-trash")], "leftovers": [], "kept": {}, "listed": {path: sizes.mark_of(path)}}
    answer = removal._carry_out(order | {"protected": [("the hub", f"{path}/actor/hub")]})
    assert "the hub" in answer["cause"] and saved[10].exists()


PLACES = [".", "checkpoints", "..", "../other", *(f"checkpoints/global_step_{step}" for step in saved_runs.STEPS)]
NAMES = ["notes.md", "optimizer.pt", "global_step_20.bak", "global_step_200", "model_7.txt", "a b\n$c", TRASH + "x"]
EXTRAS = st.tuples(
    st.sampled_from(PLACES), st.sampled_from(NAMES), st.sampled_from(["file", "link", "hard"]), st.sampled_from(PLACES)
)
REQUESTS = st.builds(
    plan.PruneRequest,
    st.lists(st.sampled_from(["best", "latest", "10", "40"]), min_size=1, max_size=2).map(tuple),
    st.sampled_from(["checkpoints", "optimizer"]),
)


def add(kind, path, target):
    if kind == "file":
        write(path, path.name)
    elif kind == "link":
        path.symlink_to(target)
    else:
        os.link(min(target.rglob("data.pt")), path)


def test_every_removed_file_was_listed_and_nothing_else_changes(queue, home, fleet):
    numbers = itertools.count()
    removals = []

    @settings(max_examples=25)
    @given(st.lists(EXTRAS, max_size=5), REQUESTS)
    def check(extras, request):
        top = home / f"case{next(numbers)}"
        root = top / "runs" / "ppo"
        saved_runs.verl_run(root)
        write(top / "runs" / "other" / "data.pt", "another's")
        for place, name, kind, target in extras:
            path = Path(os.path.normpath(root / place / name))
            if not os.path.lexists(path):
                add(kind, path, root / target)
        before = snapshot(top)
        working = {path for path in before if path.exists()}
        try:
            (reference,) = prune.find(fleet, str(root))
            shown = prune.checked(plan.make(prune.look(fleet, reference), request))
            prune.carry_out(fleet, shown, "ppo")
        except Refused:
            assert snapshot(top) == before
            return
        listed = [Path(removal.path) for removal in shown.remove]
        after = snapshot(top)
        assert after == {path: data for path, data in before.items() if not any(map(path.is_relative_to, listed))}
        assert (
            sum(len(before[path]) for path in before.keys() - after if isinstance(before[path], bytes)) == shown.bytes
        )
        assert all(path.exists() for path in working & after.keys())  # no link that stays has lost what it led to
        removals.append(len(listed))

    check()
    assert sum(map(bool, removals)) > 15
