"""On which node a failure happened, and which nodes fail again and again."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.scheduler import Output, Scheduler
from rlconsole.cluster.slurm.hostlist import MAX_NODES, node_names
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.verdicts.ending.failure import failure
from rlconsole.verdicts.ending.faulty_nodes import faulty_nodes
from tests.support.attempts import attempt, job
from tests.support.runs.metric_files import QuietSite
from tests.support.texts import logs
from tests.support.texts.incidents import ACTOR_DIED, ECC, TORCHRUN, WORKER, by, through_ray

CRASH = logs.traceback("KeyError: 'lr'")
LOST = "srun: error: Node failure on n2\n"
SRUN = "srun: error: {}: task 1: Exited with exit code 1\n"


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
        ("n[1-3]", ECC + SRUN.format("n2") + SRUN.format("n3"), "n2", "n2"),
        ("n[1-3]", ECC + TORCHRUN + TORCHRUN.replace("n2", "n1") + SRUN.format("n3"), "n2", "n2"),
        ("n[1-2]", "n2:71:99 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion with error 12\n", "n2", "n2"),
        ("n[1-2]", LOST, "n2", "n2"),
        ("n[1-2]", by(WORKER, ECC) + through_ray(ACTOR_DIED) + SRUN.format("n1"), "10.0.0.6", None),
        ("n1", by(WORKER, ECC) + through_ray(ACTOR_DIED), "n1", "n1"),
        ("gpu7", ECC + TORCHRUN, "n2.cluster.example", "gpu7"),
        ("n[1-2]", "slurmstepd: error: *** STEP 1.0 ON n1 CANCELLED AT 1 DUE TO NODE FAILURE ***\n" + LOST, "n2", "n2"),
        ("n[1-2]", SRUN.format("n2"), "n2", None),
        ("n[1-2]", through_ray(ECC.splitlines()[-1]), "10.0.0.5", None),
        ("n1", CRASH, "n1", None),
    ],
)
def test_only_a_node_of_the_job_that_is_at_fault_is_excluded(nodes, text, node, excluded):
    ended = job(1, "FAILED", nodes=nodes, exit_code=1)
    found = failure(attempt(ended, text), 5000)
    assert (found.node, found.node_to_exclude(ended)) == (node, excluded)


def test_accounting_names_the_node_that_failed():
    ended = job(1, "NODE_FAIL", nodes="n[1-2]", failed_node="n2")
    assert failure(attempt(ended, ""), 5000).node_to_exclude(ended) == "n2"


@pytest.mark.parametrize(
    ("sinfo", "node"), [("n1 10.0.0.4\nn2 localhost\n", "n2"), ("n1 localhost\nn2 localhost\n", None)]
)
def test_rays_address_is_matched_to_a_node_once(home, folder, monkeypatch, sinfo, node):
    site = QuietSite(home, folder, monkeypatch)
    asked = []

    def run(slurm, argv, **more):
        asked.append(argv[0])
        return Output(0, sinfo, "") if argv[0] == "sinfo" else Scheduler.run(slurm, argv, **more)

    monkeypatch.setattr(Slurm, "run", run)
    text = through_ray(ECC.splitlines()[-1]).replace("10.0.0.5", "127.0.0.1")
    site.job(1, prints=text, nodes="n[1-2]")
    site.end(1)
    site.queues["site"]["1"] = replace(site.queues["site"]["1"], state="FAILED", exit_code=1)
    for _ in range(2):
        (found,) = site.runs().values()
        assert found.gate.failure.node_to_exclude(found.lead) == node
    assert asked == ["sinfo", "sh"]


def test_a_node_is_pointed_out_after_two_faults_that_were_not_the_users():
    def ended(number, nodes, text, state="FAILED"):
        return attempt(job(number, state, nodes=nodes, exit_code=1, stdout=f"/work/{number}.out"), text)

    attempts = [
        ended(2, "n2", "", "NODE_FAIL"),
        ended(1, "n[1-2]", ECC + TORCHRUN),
        ended(3, "n1", ECC),
        ended(4, "n1", CRASH),
        ended(5, "n1", "", "PREEMPTED"),
        ended(6, "n[1-2]", ECC),
    ]

    (faulty,) = faulty_nodes("alpha", attempts, 9000)

    assert faulty.summary == "2 jobs failed on node n2 of alpha (GPU fault, node failure)"
    assert f"Job 1 (run), 1970-01-01 00:31:40 UTC:\n    {ECC.splitlines()[-1]}\n    Log: /work/1.out" in faulty.message
