"""A hub that is a folder, for sites with no Hub: `models/ORG/NAME/` and `datasets/ORG/NAME/`."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from rlconsole.cleanup.hubs.base import CHUNK, Advance, FileHash, LocalFile, Repo, digest_of
from rlconsole.config.formats.drafts import replacing, sync_to_disk
from rlconsole.errors import Refused

DRAFT = ".rlconsole-draft"


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


class FolderHub:
    """A hub that is a folder on this machine."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, repo: Repo) -> Path:
        return self.root / f"{repo.kind}s" / repo.name

    def url(self, repo: Repo) -> str:
        return self.folder(repo).as_uri()

    def check(self, repos: list[Repo]) -> str:
        for place in map(nearest_existing, [*map(self.folder, repos)] or [self.root]):
            if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
                raise Refused(str(place), "not a folder that you can write to", "Check 'publish.hub.path'.")
        return f"the folder {self.root}"

    def is_private(self, repo: Repo) -> bool | None:
        return not self.folder(repo).stat().st_mode & 0o077 if self.folder(repo).is_dir() else None

    def listing(self, repo: Repo) -> dict[str, FileHash]:
        """A link is no copy, so it does not count."""
        root = self.folder(repo)
        paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names if name != DRAFT)
        return {
            path.relative_to(root).as_posix(): digest_of(path) for path in paths if path.is_file() > path.is_symlink()
        }

    def read(self, repo: Repo, name: str, start: int, length: int) -> bytes:
        with (self.folder(repo) / name).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def create(self, repo: Repo, *, private: bool) -> None:
        if not self.folder(repo).is_dir():
            self.folder(repo).mkdir(0o700, parents=True)
            self.folder(repo).chmod(self.folder(repo).stat().st_mode | (0 if private else 0o055))

    def upload(self, repo: Repo, files: Mapping[str, LocalFile], message: str, advance: Advance) -> None:
        draft = self.folder(repo) / DRAFT
        try:
            for name, file in files.items():
                target = self.folder(repo) / name
                target.parent.mkdir(parents=True, exist_ok=True)
                # Durable, because the original is about to be deleted.
                with file.path.open("rb") as source, replacing(target, durable=True, draft=draft) as copy:
                    while chunk := source.read(CHUNK):
                        advance(copy.write(chunk))
                sync_to_disk(target.parent)
        except OSError as error:
            fix = "Make room or mend the permissions there."
            raise Refused(
                str(error.filename or self.folder(repo)), f"the copy failed ({error.strerror})", fix
            ) from None

    def delete(self, repo: Repo) -> None:
        if self.folder(repo).exists():
            shutil.rmtree(self.folder(repo))
