"""Which remote files a cleanup may replace unasked: those it sent for these very weights, if nothing is lost."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field

from rlconsole.cleanup.hubs.base import FileHash
from rlconsole.cleanup.state.journal import Journal
from rlconsole.config.formats.schema import Invalid, build

CLAIMS = "claims.json"
WEIGHTS = (".safetensors", ".bin", ".pt", ".gguf")
PAYLOAD = (*WEIGHTS, ".parquet")
RECORDS = (".out", ".err", ".log", ".jsonl", ".csv")
Digests = Mapping[str, FileHash]


def fingerprint(files: Digests, weight_suffixes: tuple[str, ...]) -> str:
    """Tells a run from a relaunch that has the same name, path and step."""
    hashes = sorted(digest.sha256 for name, digest in files.items() if name.endswith(WEIGHTS + weight_suffixes))
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


@dataclass
class SentFiles:
    """What one run has sent to one repo."""

    run: str
    known: dict[str, list[FileHash]] = field(default_factory=dict)
    """What was sent under each name, and what the user agreed to publish over."""
    verified: list[str] = field(default_factory=list)
    trials: list[str] = field(default_factory=list)
    """Those that have a row."""

    def knows(self, name: str, digest: FileHash) -> bool:
        return any(known.matches(digest) for known in self.known.get(name, ()))

    def _is_damage(self, name: str, files: Digests, remote: Digests) -> bool:
        """Of a file that is not as it was sent. Otherwise somebody has changed it."""
        if name not in self.known or not name.endswith(WEIGHTS):
            return name in self.known and name not in self.verified
        shards = [group for group in files if group.endswith(WEIGHTS) and group in remote]
        is_partly_ours = any(files[shard].matches(remote[shard]) for shard in shards)
        return is_partly_ours or (len(shards) == 1 and name not in self.verified)

    def objections(self, files: Digests, remote: Digests) -> dict[str, str]:
        """What would happen to each remote file that needs the user's word."""
        found = {}
        for name, theirs in sorted(remote.items()):
            if name not in files:
                if name.endswith(PAYLOAD) and not self.knows(name, theirs):
                    found[name] = "kept"
            elif files[name].matches(theirs):
                continue
            elif not self.knows(name, theirs):
                if not self._is_damage(name, files, remote):
                    found[name] = "changed there since it was sent, and replaced" if name in self.known else "replaced"
            elif name.endswith(RECORDS) and files[name].size < theirs.size and not self.knows(name, files[name]):
                found[name] = "replaced by a shorter one"
        return found

    def add(self, files: Digests) -> None:
        for name, digest in files.items():
            if not self.knows(name, digest):
                self.known.setdefault(name, []).append(digest)


class Claims:
    """By the repo's URL. Losing them costs only a question."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        try:
            self._claims = {url: build(SentFiles, sent) for url, sent in journal.load(CLAIMS).get("claims", {}).items()}
        except (Invalid, AttributeError):
            self._claims = {}

    def of(self, url: str, run: str) -> SentFiles:
        claim = self._claims.get(url)
        return claim if claim and claim.run == run else SentFiles(run)

    def keep(self, url: str, claim: SentFiles) -> None:
        self._claims[url] = claim
        self._journal.save(CLAIMS, claims={key: asdict(sent) for key, sent in self._claims.items()})

    def settle(self, url: str, verified: Collection[Digests]) -> None:
        """From now on, any other content under these names is somebody's edit."""
        if claim := self._claims.get(url):
            known = {
                name: [digest] for files in verified for name, digest in files.items() if claim.knows(name, digest)
            }
            claim.known = claim.known | known
            claim.verified = sorted({*claim.verified, *known})
            self.keep(url, claim)
