"""Reads a trial's files, and nothing outside its folder."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_JSON_BYTES = 256_000_000
"""For result.json, and again for all of a trial's trajectories together."""
RESULT = "result.json"
OUTPUTS = ("verifier/test-stdout.txt", "verifier/test-stderr.txt")
Sources = dict[str, os.stat_result]


class Damage(Exception):
    """Its text quotes nothing from the trial, so that reasons can be counted and published."""


def _about(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None


def _is_folder(path: str) -> bool:
    about = _about(path)
    return about is not None and stat.S_ISDIR(about.st_mode)


def sources(folder: Path) -> Sources:
    """The only files that are ever read from a trial. No link is followed, so none lies outside it."""
    # Paths are joined as text, since a Path costs more than the call that takes it.
    root = str(folder)
    if not _is_folder(root):
        return {}
    # A listing costs several times a look at one name, so only the folder with unknown names gets one.
    names = [RESULT]
    if _is_folder(f"{root}/agent"):
        with suppress(FileNotFoundError):
            names += sorted(f"agent/{name}" for name in os.listdir(f"{root}/agent") if name.endswith(".json"))
    if _is_folder(f"{root}/verifier"):
        names += sorted(OUTPUTS)
    return {name: about for name in names if (about := _about(f"{root}/{name}"))}


def _without_following(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW)


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class Files:
    """Reads one trial's files, within a limit on their size."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.budget = MAX_JSON_BYTES
        self.read_failed = False
        self.found: Sources = {}
        self.seen: set[str] = set()
        self.used: set[str] = set()
        """Those that were read whole, and understood."""

    def read(self, name: str, what: str, count: int = -1) -> str:
        if name not in self.found:
            raise Damage(f"{what} is missing")
        if not stat.S_ISREG(self.found[name].st_mode):
            raise Damage(f"{what} is a link or not a file")
        try:
            with open(f"{self.folder}/{name}", "rb", opener=_without_following) as file:
                return file.read(count).decode(errors="replace").removeprefix("\ufeff")
        except OSError as error:
            self.read_failed = True
            raise Damage(f"{what} cannot be read: {error.strerror}") from None

    def load(self, name: str, what: str) -> dict[str, Any]:
        if name in self.found and self.found[name].st_size > (MAX_JSON_BYTES if name == RESULT else self.budget):
            raise Damage(f"{what} is too large")
        try:
            value = json.loads(self.read(name, what))
        except RecursionError:
            raise Damage(f"{what} is nested too deeply") from None
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise Damage(f"{what} is not a whole JSON object")
        self.used.add(name)
        return value

    def trajectory(self, reference: object, what: str) -> dict[str, Any]:
        name = os.path.normpath(
            os.path.join("agent", reference if isinstance(reference, str) and reference else "unnamed")
        )
        if os.path.dirname(name) != "agent":
            raise Damage(f"{what} is not in the agent folder")
        if name in self.seen:
            raise Damage(f"{what} is referred to twice")
        self.seen.add(name)
        loaded = self.load(name, what)
        self.budget -= self.found[name].st_size
        return loaded | {"steps": objects(loaded.get("steps"))}
