"""Where configuration, state and shipped data live."""

import contextlib
import os
import re
from pathlib import Path

from rlconsole.config.formats.drafts import replacing
from rlconsole.errors import UserError


def _xdg(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(default)) / "rlconsole"


def config_folder(given: str | None = None) -> Path:
    chosen = given or os.environ.get("RLCONSOLE_CONFIG")
    return Path(os.path.expanduser(chosen)) if chosen else _xdg("XDG_CONFIG_HOME", "~/.config")


def state_folder() -> Path:
    return _xdg("XDG_STATE_HOME", "~/.local/state")


def shipped(name: str) -> Path:
    """A data folder: at the top of a checkout, or inside the package once installed."""
    package = Path(__file__).parent.parent
    return package / "data" / name if (package / "data").is_dir() else package.parent / name


def yaml_files(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UserError(str(folder), f"cannot be listed ({error.strerror})", "Check the path.") from None
    found: dict[str, Path] = {}
    for path in paths:
        if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith("."):
            if path.stem in found:
                raise UserError(str(path), f"has the same name as {found[path.stem].name}", "Remove one.")
            found[path.stem] = path
    return found


def stamp(path: Path) -> list[int]:
    """Changes whenever the file does."""
    with contextlib.suppress(FileNotFoundError):
        info = path.stat()
        return [info.st_size, info.st_mtime_ns, info.st_ctime_ns]
    return []


def make_private(folder: Path) -> None:
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(exist_ok=True, mode=0o700)


def expanded(path: str, key: str) -> Path:
    """A configured path, with ~ and variables filled in."""
    filled = os.path.expanduser(os.path.expandvars(path))
    if unset := re.search(r"\$\{?\w+\}?", filled):
        raise UserError(key, f"{unset[0]} is not set on {os.uname().nodename}", "Export it, or write the path out.")
    return Path(os.path.abspath(filled))


def append_private(path: Path, text: str) -> None:
    make_private(path.parent)
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a", encoding="utf-8") as file:
        file.write(text)


def replace_private(path: Path, text: str) -> None:
    """A reader sees the old text or the new, never part of either."""
    make_private(path.parent)
    with replacing(path, mode=0o600) as file:
        file.write(text.encode())
