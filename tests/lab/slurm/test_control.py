import json

from rlconsole.config.paths import state_folder
from rlconsole.config.settings import load_config
from tests.support import until
from tests.support.driving.screen import console
from tests.support.sites.lab_runs import every_transport


def sent():
    entries = map(json.loads, (state_folder() / "commands.jsonl").read_text().splitlines())
    return [entry["argv"] for entry in entries if entry["outcome"] == "ok"]


def chain(cluster, name):
    jobs = [cluster.submit(name)]
    for _ in range(2):
        jobs.append(cluster.submit(name, f"--dependency=afterany:{jobs[-1]}"))
    cluster.wait_for(jobs[0], "RUNNING")
    return jobs


@every_transport
async def test_a_cancel_hits_exactly_the_confirmed_ids_while_rows_move(alpha, folder):
    name = alpha.unique("doomed")
    jobs, spared = chain(alpha, name), alpha.submit(f"{name}2")
    async with console(load_config(folder)) as screen:
        await screen.answer("/", name)
        await screen.select(name)
        await screen.wait(lambda: screen.rows.selected.view.ok)
        await screen.press("x")
        await screen.see("Cancel 3 jobs?", *(f"scancel {job} " for job in jobs))
        place = screen.rows.cursor

        newer = [alpha.submit(f"{name}-new{index}") for index in range(2)]
        await screen.wait(lambda: screen.rows.cursor != place and len(screen.rows.shown) == 4)
        assert screen.rows.selected.run.name == name
        await screen.press("y")
        await screen.wait(lambda: screen.rows.selected.run.has_ended)

    assert sent() == [["scancel", job] for job in reversed(jobs)]
    assert [alpha.state(job) for job in jobs] == ["CANCELLED"] * 3
    assert not list(alpha.folder.glob(f"slurm-{jobs[1]}.out")), "a retry was released"
    assert {alpha.state(job) for job in [spared, *newer]} == {"RUNNING"}


def test_cancel_needs_confirmation_and_matches_names_whole(alpha, cli):
    name = alpha.unique("named")
    jobs, spared = chain(alpha, name), alpha.submit(f"{name}2")
    assert cli("cancel", name).status == cli("--read-only", "cancel", name, "--yes").status == 1
    assert cli("cancel", name[:-1], "--yes").status == 2
    assert alpha.state(jobs[0]) == "RUNNING"

    assert cli("cancel", f"alpha:{jobs[2]}", "--yes").status == 0
    assert [alpha.state(job) for job in jobs] == ["RUNNING", "PENDING", "CANCELLED"]

    answer = cli("cancel", name, "--yes", "--json")
    assert (answer.status, [job["id"] for job in answer.json["jobs"]]) == (0, [jobs[1], jobs[0]])
    alpha.wait_for(spared, "RUNNING")


async def test_hold_release_time_limit_signal_and_requeue_reach_marked_runs(alpha, folder):
    name = alpha.unique("steered")
    waiting = [alpha.submit(f"{name}-wait{index}", "--begin=now+1hour") for index in range(2)]
    running = alpha.submit(
        f"{name}-run", "--time=60", then="trap 'touch got' USR1; touch ready; while :; do sleep 0.2; done"
    )
    until((alpha.folder / "ready").exists)

    def field(job, code):
        return alpha.run("squeue", "-h", "-j", job, "-O", code)

    async with console(load_config(folder)) as screen:
        await screen.answer("/", name)
        await screen.wait(lambda: len(screen.rows.shown) == 3 and screen.rows.selected.view.ok)
        await screen.press("ctrl+a", "H", "y")
        await screen.wait(lambda: screen.text().count("held by you") >= 2)
        await screen.press("ctrl+a", "U", "y")
        await screen.wait(lambda: all(field(job, "Reason") != "JobHeldUser" for job in waiting))

        await screen.select(f"{name}-run")
        await screen.answer("t", "-20m")
        await screen.press("y")
        await screen.wait(lambda: field(running, "TimeLimit") == "40:00")
        await screen.answer("t", "10h")
        await screen.press("y")
        await screen.see("Not done", "permission denied", "support")
        await screen.press("escape")

        await screen.answer("K", "B:USR1")
        await screen.press("y")
        await screen.wait((alpha.folder / "got").exists)
        await screen.press("R", "y")
        await screen.see("-run ↻1")
        await screen.press("!")
        await screen.see(f"scontrol requeue {running}", f"scancel --batch --signal=USR1 {running}")


def test_cancelling_an_array_takes_its_queued_retry_and_warns_of_other_dependents(alpha, cli):
    name = alpha.unique("array")
    first = alpha.submit(name, "--array=0-1")
    retry = alpha.submit(name, "--array=0-1", f"--dependency=afterany:{first}")
    other = alpha.submit("evaluate", "--hold", f"--dependency=afterany:{first}")
    until(lambda: alpha.state(first).split() == ["RUNNING"] * 2)
    answer = cli("cancel", f"alpha:{first}", "--yes")
    assert f"alpha:{other} (evaluate) waits for one of these" in answer.err
    assert (set(alpha.state(retry).split()), alpha.state(other)) == ({"CANCELLED"}, "PENDING")


def test_one_waiting_task_and_a_strided_array_can_be_cancelled(alpha, cli):
    base = alpha.submit("strided", "--hold", "--array=1-99:2")
    assert cli("cancel", f"alpha:{base}_4", "--yes").status == 2
    assert cli("cancel", f"alpha:{base}_1", "--yes").status == 0
    assert alpha.run("squeue", "-h", "-j", base, "-t", "PD", "-o", "%K") == "3-99:2"
    assert cli("cancel", f"alpha:{base}", "--yes").status == 0
    assert set(alpha.state(base).split()) == {"CANCELLED"}
