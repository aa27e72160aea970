import asyncio
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RLCONSOLE = [sys.executable, "-m", "rlconsole"]


def until(condition, seconds=60, describe=lambda: ""):
    """It looks less often as the wait grows, because many conditions start a process or a whole command."""
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting\n{describe()}"
        time.sleep(min(max(0.05, waited / 10), 0.5))
    return result


async def eventually(condition, seconds=30, describe=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{describe()}"
        await asyncio.sleep(0.02)
    return result


def unavailable(reason):
    (pytest.fail if os.environ.get("RLCONSOLE_REQUIRE_LAB") else pytest.skip)(reason)


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or unavailable(f"{name} is not installed")


def samples():
    folder = Path(os.environ.get("RLCONSOLE_SAMPLES") or ROOT.parent / "shared" / "samples")
    return folder if folder.is_dir() else pytest.skip("no real logs: set RLCONSOLE_SAMPLES to their folder")
