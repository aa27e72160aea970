import re
import time
from dataclasses import replace
from pathlib import Path

import pytest
from rich.style import Style
from textual import events
from textual.widgets import OptionList

from rlconsole.config.settings import Settings
from rlconsole.demo import slurm as made_up
from rlconsole.errors import UserError
from rlconsole.ui.actions import MAIN_ACTIONS
from rlconsole.ui.table.columns import DEFAULT_COLUMNS
from rlconsole.ui.table.widths import GIVE_UP, share_out
from tests.support import RLCONSOLE, program, until
from tests.support.driving.screen import console
from tests.support.driving.tmux import Pane
from tests.support.servers.sshd import free_port

HOSTILE = "[/x] [@click=app.quit]a[/] $(id) \x1b]0;title\x07\x9b"


def states(world, cluster="birch"):
    with made_up.jobs_of(world.config.folder / cluster) as jobs:
        return [job["State"] for job in jobs.values()]


async def ready(screen):
    await screen.wait(lambda: all(view.loaded for view in screen.fleet.views.values()))
    await screen.see("rl__swe_32b", "need you")


async def test_the_table_fits_80_by_24_with_the_worst_run_first(world):
    async with console(world.config, size=(80, 24)) as screen:
        await ready(screen)
        await screen.see("GPU out of memory", "torch.OutOfMemoryError", "? help")
        assert re.search(r"^›✖ .*dig_s201[ ±]+aster +FAILED +- +GPU out of memory", screen.text().splitlines()[2])
        await screen.select("rl__swe_32b")
        await screen.wait(lambda: re.search(r"32b ↻2 \+2 +birch +RUNNING +41/80 +0\.\d+ +no step for", screen.text()))
        await screen.pilot.resize_terminal(110, 24)
        await screen.wait(lambda: re.search(r"RUNNING +verified +41/80 +[▁-█]{8} 0\.\d+ +17h", screen.text()))


async def test_the_cursor_stays_on_its_run_through_sorting_filtering_and_folding(world):
    async with console(world.config) as screen:
        await ready(screen)
        await screen.select("rl__math_8b")
        for step in (
            screen.answer("s", "step"),
            screen.press("S"),
            screen.answer("/", "birch !pending skyrl !70b !_14b"),
        ):
            await step
            assert screen.rows.selected.run.name == "rl__math_8b"
        assert [entry.run.step for entry in screen.rows.shown] == [41, 80, 212]
        await screen.press("right", "down")
        await screen.see("TIMEOUT", "1-120", "job 1/2")
        await screen.press("left")
        await screen.lose("TIMEOUT")
        assert screen.rows.selected.run.name == "rl__math_8b"


async def test_a_cluster_that_drops_out_keeps_its_rows_and_takes_no_commands(world):
    async with console(world.config) as screen:
        await ready(screen)
        await screen.select("rl__code_4b")
        world.advance(world.opened + 30)
        await screen.press("r")
        await screen.see("RUNNING?", "stale", "Unable to contact")
        await screen.press("x")
        await screen.see("its rows are stale")


async def test_a_confirmation_defaults_to_no_and_a_yes_cancels_the_retries_too(world):
    async with console(world.config) as screen:
        await ready(screen)
        await screen.select("rl__swe_32b")
        await screen.press("x", "enter", "enter", "escape", "x", "escape", "!")
        await screen.see("Nothing has been changed")
        assert "CANCELLED" not in states(world)
        await screen.press("escape", "x", "y")
        await screen.wait(lambda: states(world).count("CANCELLED") == 3)


async def test_the_footer_offers_what_the_row_calls_for_and_a_long_refusal_is_shown_whole(world):
    async with console(world.config, size=(80, 24), loaded=True) as screen:
        await screen.wait(lambda: screen.app.watched.oncall.open)
        for name, offer in [("rl__tb_8b", "c clean up"), ("terra-long", "u resubmit"), ("ppo_gsm8k", "x cancel")]:
            screen.rows.move_to([entry.run.name for entry in screen.rows.shown].index(name))
            await screen.press("escape")
            await screen.wait(lambda offer=offer: screen.text().splitlines()[-1].startswith(f" {offer}"))
        await screen.press("space", "space")
        await screen.see("d compare", "escape back")
        await screen.press("escape", "home", "c")
        await screen.wait(lambda: "For a folder, press V and then n." in " ".join(screen.text().split()))


@pytest.mark.parametrize("give_up", [GIVE_UP, ("cluster", *GIVE_UP)])
def test_columns_never_overflow_and_the_note_stays_from_80_cells_on(give_up):
    wanted = dict(zip(DEFAULT_COLUMNS, (40, 10, 13, 11, 11, 16, 6, 5, 90), strict=True))
    for width in range(18, 250):
        widths = share_out(wanted, width, give_up)
        assert sum(widths.values()) <= width and "run" in widths
        assert width < 80 or {"note", "state", "step", "ema"} <= widths.keys()


async def test_a_click_on_a_choice_that_typing_has_just_removed_chooses_nothing(world):
    async with console(replace(world.config, clusters=())) as screen:
        await screen.press("s")
        pick = screen.app.screen
        options = pick.query_one(OptionList)
        await screen.press(*"gpus")
        options.post_message(events.Click(options, 1, 9, 0, 0, 1, False, False, False, style=Style(meta={"option": 9})))
        await screen.pilot.pause()
        assert screen.app.screen is pick and not screen.app._exception


async def test_a_recipes_name_can_be_typed_ahead_of_its_list(world):
    async with console(replace(world.config, clusters=())) as screen:
        screen.send("b", *"terra", "enter")
        await screen.see("Launch terra-solo")


async def test_read_only_removes_every_changing_action(world):
    async with console(replace(world.config, read_only=True)) as screen:
        await ready(screen)
        await screen.select("rl__swe_32b")
        await screen.press(*(action.keys[0] for action in MAIN_ACTIONS if action.changes))
        assert screen.app.screen is screen.app.main
        assert "cancel" not in screen.text().splitlines()[-1]
        await screen.press(":", *"cancel")
        await screen.lose("Sort by")
        assert "retries" not in screen.text()


async def test_every_action_runs_from_its_key_or_the_palette_even_with_no_rows(world):
    async with console(replace(world.config, clusters=()), size=(80, 24)) as screen:
        for action in MAIN_ACTIONS[:-1]:
            await screen.press(*(action.keys[:1] or (":", *action.about, "enter")), "escape")
        await screen.see("You have no jobs")


async def test_keys_columns_and_themes_are_configurable_and_choices_are_kept(world):
    (world.config.folder / "themes").mkdir()
    (world.config.folder / "themes" / "mine.yaml").write_text('primary: "#123456"')
    config = replace(world.config, settings=Settings(keys={"help": ("x",)}, columns=("run", "gpus")))
    async with console(config) as screen:
        await screen.see("GPUS", "4 rtx_4090", "x help")
        for theme in ("light", "contrast", "terminal", "dark", "mine"):
            await screen.answer("T", theme)
            assert screen.app.colours.theme.name == theme
        await screen.press("C", "space", "enter")
        await screen.wait(lambda: "user" in "".join(map(Path.read_text, config.state.glob("view.json"))))
    async with console(config) as screen:
        await screen.see("USER", "GPUS")
        assert screen.app.colours.theme.primary == "#123456"


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        (Settings(theme="lite"), "light"),
        (Settings(columns=("stat",)), "state"),
        (Settings(keys={"cancle": ("x",)}), "cancel"),
    ],
)
async def test_a_wrong_theme_column_or_action_names_the_nearest(world, settings, fix):
    with pytest.raises(UserError, match=f"config.yaml.*'{fix}'"):
        async with console(replace(world.config, settings=settings)):
            pass


async def test_hostile_names_logs_and_scripts_are_shown_as_text(world):
    token = "hf_" + "a1" * 17
    with made_up.jobs_of(world.config.folder / "cedar") as jobs:
        job = list(jobs.values())[-1]
        job["Name"] = HOSTILE
    Path(job["StdOut"]).write_text(f"{HOSTILE}\n\x1b[31m{token[:9]}\x1b[0m{token[9:]}\n")
    Path(job["Command"]).write_text(f"#!/bin/sh\nexport HF_TOKEN={token}\n")
    async with console(world.config, size=(140, 50)) as screen:
        await screen.select(HOSTILE)
        for key, text in [("f", "<redacted:huggingface_token>"), ("[", "HF_TOKEN=<redacted"), ("x", "Cancel 1 job?")]:
            await screen.press(key)
            await screen.see(text, "[/x] [@click=app.quit]a[/] $(id)")
            assert not re.search(f"[\x1b\x07\x9b]|{token[9:]}", screen.text())


@pytest.fixture
def log(world):
    with made_up.jobs_of(world.config.folder / "cedar") as jobs:
        job = list(jobs.values())[-1]
        job["StdErr"] = job["StdOut"] + ".err"
    return Path(job["StdOut"])


async def test_the_log_pane_moves_through_a_long_file_with_a_bounded_window(world, log):
    lines = [f"line {number}." for number in range(200_000)]
    lines[70_000], lines[150_000] = "ValueError: early", "KeyError: late"
    log.write_text("\n".join(lines) + "\n")
    async with console(world.config) as screen:
        await screen.select("datagen__shards")
        await screen.press("enter")
        await screen.see("line 199999.", "following")
        await screen.press(*["pageup"] * 30)
        await screen.lose("line 199999.")
        assert "following" not in screen.text()
        for keys, text in [
            (["home"], "line 0."),
            (["e"], "ValueError: early"),
            (["e"], "KeyError: late"),
            (["E"], "line 69999."),
        ]:
            await screen.press(*keys)
            await screen.see(text)
        await screen.answer("/", "123456.")
        await screen.see("line 123455.", "line 123457.")
        await screen.press("n")
        await screen.see("No '123456.' below")
        await screen.press("end")
        await screen.answer("&", r"000\.|error !^key")
        await screen.see("line 198000.", "line 199000.")
        assert "line 199999." not in screen.text()
        await screen.answer("&", "(")
        await screen.see("Not a regular expression")
        assert len(screen.app.main.panes[0].loader.window.lines) <= 3000


async def test_the_log_pane_follows_a_file_that_appears_grows_and_is_emptied(world, log):
    log.unlink()
    Path(f"{log}.err").write_text("on stderr " + "wide " * 40 + "the far end\n")
    async with console(world.config) as screen:
        await screen.select("datagen__shards")
        await screen.wait(lambda: "does not exist yet" in " ".join(screen.text().split()))
        log.write_bytes(b"bad \xff byte\n 10%")
        await screen.see("bad \ufffd byte", " 10%")
        with log.open("a") as file:
            file.write("\r 90%")
        await screen.see(" 90%")
        assert " 10%" not in screen.text()
        log.write_text("a second life, longer than the first\n")
        await screen.see("a second life")
        assert "byte" not in screen.text()
        await screen.press("o")
        await screen.see("on stderr")
        assert "the far end" not in screen.text()
        await screen.press("w")
        await screen.see("the far end")


async def test_each_job_of_a_chain_has_its_log_and_the_job_pane_explains_a_wait(world):
    async with console(world.config, size=(140, 50)) as screen:
        await ready(screen)
        await screen.select("rl__tb_8b")
        await screen.see("job 3/3", "Training done!")
        await screen.press("<")
        await screen.see("job 2/3", "DUE TO TIME LIMIT")
        await screen.select("rl__sql_14b")
        await screen.press("[")
        await screen.see("other jobs are ahead of it (Priority)", "sbatch job.sbatch", "#SBATCH --job-name=rl__sql_14b")


def test_the_demo_shows_a_living_fleet(cli, world):
    runs = cli("demo", "--json").json["runs"]
    assert {run["gate"] for run in runs} >= {"queued", "starting", "verified", "failed"}
    assert any(run["restarts"] for run in runs)
    assert {run["framework"] for run in runs if run["ema"]} >= {"skyrl", "verl", "trl", "sb3", "rsl_rl", "nemo_rl"}
    assert sum(bool(run["concerns"]) or run["state"] == "FAILED" for run in runs) <= 4 < len(runs) / 4
    before = states(world, "aster")
    world.advance(time.time() + 100)
    assert states(world, "aster").count("RUNNING") == before.count("RUNNING") + 1


def test_the_first_run_opens_the_demo_which_works_in_tmux_without_colour(home):
    program("tmux")
    (home / "pager").write_text(
        f"#!/bin/sh\ntrap '' INT; kill -INT $PPID; exec {program('tail')} -n 1 > {home}/paged\n"
    )
    (home / "pager").chmod(0o755)
    with Pane(
        [program("env"), "PATH=/nowhere", *RLCONSOLE], size=(80, 24), NO_COLOR="1", PAGER=f"{home}/pager"
    ) as pane:
        pane.see("Welcome to rlconsole", "Open the demo")
        pane.press("Enter")
        pane.see("rl__swe_32b ↻2", "torch.OutOfMemoryError")
        assert not re.search(r"\x1b\[[\d;]*\b(3[0-8]|4[0-8]|9[0-7])[;m]", pane.text(colours=True))
        pane.press("v")
        until(lambda: (home / "paged").exists() and "CUDA out of memory" in (home / "paged").read_text())
        pane.see("rl__swe_32b ↻2")
        pane.press("q")
        pane.see("exited 0")


def test_the_first_run_adds_a_cluster(folder):
    program("tmux")
    with Pane([program("env"), "PATH=/nowhere", *RLCONSOLE]) as pane:
        pane.see("Add a cluster by its ssh name")
        (folder.parents[1] / ".ssh").mkdir()
        (folder.parents[1] / ".ssh" / "config").write_text(f"Host mine\n HostName 127.0.0.1\n Port {free_port()}\n")
        pane.press("Down", "Enter")
        pane.type("mine")
        pane.see("mine ◌ Connection refused")
    assert (folder / "cluster_configs" / "mine.yaml").read_text() == "host: mine\n"
