"""Whose fault a failure is, and on which node it happened."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.slurm.hostlist import MAX_NODES, node_names
from rlconsole.verdicts.ending.failure import failure
from tests.support import logs
from tests.support.attempts import attempt, job

ECC = logs.traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")


@pytest.mark.parametrize(
    ("nodes", "names"),
    [
        ("gpu[08-10,12],login2", ["gpu08", "gpu09", "gpu10", "gpu12", "login2"]),
        ("r[1-2]n[1,3]-ib", ["r1n1-ib", "r1n3-ib", "r2n1-ib", "r2n3-ib"]),
        ("None assigned", []),
        ("(null)", []),
        ("", []),
    ],
)
def test_a_list_of_nodes_is_written_out(nodes, names):
    assert node_names(nodes) == names


@given(st.text("n[]-,019", max_size=30))
def test_any_list_of_nodes_gives_a_bounded_number_of_names(nodes):
    assert len(node_names(nodes)) <= MAX_NODES


@pytest.mark.parametrize(
    ("nodes", "text", "node", "excluded"),
    [
        ("n1", ECC, "n1", "n1"),
        ("n[1-2]", ECC, None, None),
        ("n[1-2]", ECC + "srun: error: n2: task 1: Exited with exit code 1\n", "n2", "n2"),
        ("n1", logs.traceback("KeyError: 'lr'"), "n1", None),
    ],
)
def test_only_a_node_of_the_job_that_is_at_fault_is_excluded(nodes, text, node, excluded):
    ended = job(1, "FAILED", nodes=nodes, exit_code=1)
    found = failure(attempt(ended, text), 5000)
    assert (found.node, found.node_to_exclude(ended)) == (node, excluded)
