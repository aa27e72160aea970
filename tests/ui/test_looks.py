"""The main screens as text, and the themes' contrast. RLCONSOLE_REWRITE_SNAPSHOTS=1 accepts what is drawn now."""

import contextlib
import os
import random
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from rlconsole.cluster.probe_session import ProbeSession
from rlconsole.config.themes import load_themes
from rlconsole.demo.features import launching
from rlconsole.demo.world import World
from tests.support import ROOT, eventually
from tests.support.driving.screen import console

NOW = 1743433200.0
SNAPSHOTS = ROOT / "tests" / "snapshots"
FAILED, STALLED, DONE = "2026-03-30_22-10-27_dig_s201", "rl__swe_32b", "rl__tb_8b"
# The run, the keys, and a text that shows only once the screen is whole.
SCREENS = {
    "log": (FAILED, "", "torch.OutOfMemoryError"),
    "reward": (STALLED, "]", "best: step"),
    "gate": (FAILED, "] ]", "Verdict"),
    "health": (STALLED, "[ [", "snoozes it"),
    "job": (STALLED, "[", "as submitted"),
    "help": (FAILED, "?", "Marks"),
    "cancel": (STALLED, "x", "n  No"),
    "ledger": (FAILED, "D", "y write"),
    "sweep": (FAILED, "W", "ITERATION"),
    "compare": ("terra-solo", "d m i x e d enter", "Hardware"),
    "launch": (FAILED, "b enter", "No rule is broken"),
    "cleanup": (DONE, "c enter", "★ chosen"),
}
# Nothing else is written in these letters, so the folder's name can be masked wherever it is cut or folded.
LETTERS = "бгджзилпфцчшщэюя"


@pytest.fixture
def still_world(monkeypatch):
    """The demo at one moment, here and on its clusters, in a folder whose path always has the same length."""
    request, strftime = ProbeSession.request, time.strftime

    def at_that_moment(*args):
        reply = request(*args) | {"at": NOW}
        if isinstance(result := reply.get("result"), dict) and "now" in result:
            result["now"] = NOW
        return reply

    folder = Path("/tmp") / "".join(random.SystemRandom().choices(LETTERS, k=10))
    folder.mkdir(0o700)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        patch.setattr(time, "time", lambda: NOW)
        patch.setattr(time, "strftime", lambda form, moment=None: strftime(form, moment or time.localtime(NOW)))
        patch.setattr(ProbeSession, "request", at_that_moment)
        world = World(folder)
        launching.commit(folder)
        for path in folder.rglob("*"):
            os.utime(path, (min(NOW, path.stat().st_mtime),) * 2)
        yield world
    time.tzset()
    shutil.rmtree(folder, ignore_errors=True)


def drawn(screen):
    """Of a dialog, only its box: what is behind it is drawn again only now and then."""
    lines = re.sub(f"[{LETTERS}]", "x", screen.text()).splitlines()
    if screen.app.screen is not screen.app.main:
        box = screen.app.screen.children[0].region
        lines = [line[box.x : box.right] for line in lines[box.y : box.bottom]]
    return "".join(f"{line.rstrip()}\n" for line in lines)


async def compare(screen, path):
    if os.environ.get("RLCONSOLE_REWRITE_SNAPSHOTS"):
        await screen.pilot.pause(1)
        await screen.settle()
        path.write_text(drawn(screen), encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    with contextlib.suppress(AssertionError):
        await eventually(lambda: drawn(screen) == expected)
    assert drawn(screen) == expected, f"{path.name} differs. If that is meant, set RLCONSOLE_REWRITE_SNAPSHOTS=1."


async def test_the_main_screens_look_as_they_did(still_world):
    config = still_world.config
    config = replace(config, clusters=tuple(replace(one, log_seconds=5) for one in config.clusters))
    async with console(config, (200, 60), loaded=True) as screen:
        main = screen.app.main
        await screen.see("ledger says", "not published (c)")
        await screen.wait(lambda: screen.app.watched.oncall.open)
        for name, (run, keys, whole) in SCREENS.items():
            screen.rows.move_to([entry.run.name for entry in screen.rows.shown].index(run))
            main.flash("")
            for key in keys.split():
                screen.send(key)
                await screen.settle()
            await screen.see(whole)
            await compare(screen, SNAPSHOTS / f"{name}-200x60.txt")
            screen.resize(80, 24)
            await compare(screen, SNAPSHOTS / f"{name}-80x24.txt")
            while screen.app.screen is not main or main.pane is not main.panes[0]:
                screen.send("]" if screen.app.screen is main else "escape")
                await screen.settle()
            screen.resize(200, 60)


async def test_the_chosen_line_of_a_list_stands_out_in_every_theme_and_without_colour(world, monkeypatch):
    def looks(screen, text):
        strips = screen.app.screen._compositor.render_strips()
        style = next(part.style for strip in strips for part in strip if part.text.strip() == text)
        return style.bgcolor, bool(style.reverse)

    for no_colour in ("", "1"):
        monkeypatch.setenv("NO_COLOR", no_colour)
        async with console(replace(world.config, clusters=()), (80, 24)) as screen:
            for theme in ["dark"] if no_colour else screen.app.themes:
                screen.app.use_theme(theme)
                await screen.press("s")
                await screen.see("worst first")
                assert looks(screen, "worst first") != looks(screen, "cluster"), theme
                await screen.press("escape")


def contrast(*colours):
    """WCAG 2's ratio."""

    def luminance(colour):
        parts = [byte / 255 for byte in bytes.fromhex(colour[1:])]
        red, green, blue = (one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in parts)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    low, high = sorted(map(luminance, colours))
    return (high + 0.05) / (low + 0.05)


def test_every_ink_of_every_theme_can_be_read_on_every_ground(folder):
    assert contrast("#000000", "#ffffff") == pytest.approx(21)
    themes = load_themes(folder)
    own = themes.pop("terminal").colours
    assert all(colour.startswith("ansi_") for colour in own.values())
    grounds = ("background", "surface", "selection")
    faint = [
        (name, ink, ground, round(ratio, 2))
        for name, theme in themes.items()
        for ink, colour in theme.colours.items()
        for ground in grounds
        if ink not in grounds
        and (ratio := contrast(colour, theme.colours[ground])) < (7 if name == "contrast" else 4.5)
    ]
    assert faint == []
