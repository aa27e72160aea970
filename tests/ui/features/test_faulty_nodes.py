"""Blame, the node and the evidence for support, in the console."""

from rlconsole.demo.slurm import jobs_of
from tests.support.driving.screen import console
from tests.support.sites.small_site import Site
from tests.support.texts.incidents import ECC


def failed_site(folder, count):
    site = Site(folder)
    for number in range(1, count + 1):
        site.job(number, ECC, ended_ago=100 * number)
        with jobs_of(site.folder) as jobs:
            jobs[str(number)] |= {"State": "FAILED"}
    return site


async def test_the_gate_points_out_a_faulty_node_and_the_palette_copies_its_evidence(tmp_path):
    async with console(failed_site(tmp_path, 2).config, loaded=True) as screen:
        await screen.press("]", "]")
        await screen.see("infrastructure", "--exclude=g1", "2 jobs failed on node g1 of site (GPU fault)")
        screen.send(":", *"faulty", "enter")
        await screen.see("Could you check the node?", "Job 2 (job2)", "copy for support")
        await screen.press("enter")
        await screen.see("Copied.")
        assert screen.app.clipboard.count(ECC.splitlines()[-1]) == 2


async def test_one_fault_does_not_make_a_node_faulty(tmp_path):
    async with console(failed_site(tmp_path, 1).config, loaded=True) as screen:
        await screen.press("]", "]")
        await screen.see("infrastructure")
        assert "Faulty node" not in screen.text()
        screen.send(":", *"faulty", "enter")
        await screen.see("No node has had")
