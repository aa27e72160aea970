"""The Hugging Face Hub, through its own client."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar, cast

import httpx2
import huggingface_hub as hf
from huggingface_hub import constants, utils
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from rlconsole.cleanup.hubs.base import Advance, FileHash, LocalFile, Repo
from rlconsole.errors import Refused, Unreachable, UserError
from rlconsole.text import duration

T = TypeVar("T")
FILES_A_COMMIT = 50
RETRY_SECONDS = (1, 2, 4)
RATE_LIMIT_SECONDS = 2 * 3600
LOG_IN = "Run 'hf auth login' on {host} with a token that may write, or export HF_TOKEN there."


class _Counted(httpx2.SyncByteStream):
    def __init__(self, stream: Iterable[bytes], advance: Advance) -> None:
        self._stream = stream
        self._advance = advance

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            yield chunk
            self._advance(len(chunk))


def _asked_wait(response: httpx2.Response, waited: float) -> float:
    limit = utils.parse_ratelimit_headers(response.headers)
    after = response.headers.get("Retry-After", "")
    if after.isdecimal():
        return int(after) + 1
    return limit.reset_in_seconds + 1 if limit else min(300, max(2, waited))


def _may_write(token: dict[str, Any]) -> bool:
    if grants := token.get("fineGrained"):
        scoped = (permission for scope in grants.get("scoped", ()) for permission in scope.get("permissions", ()))
        return any(scope.startswith("repo.") and "write" in scope for scope in scoped)
    return token.get("role") != "read"


class HuggingFaceHub:
    """The Hugging Face Hub, or a server with its API."""

    def __init__(self, timeout: float, say: Callable[[str], object], skip: Advance = lambda amount: None) -> None:
        self._endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")
        self._api = hf.HfApi(endpoint=self._endpoint)
        self._say = say
        self._advance: Advance = lambda amount: None
        self._skip = skip
        self._counted = Counter[str]()
        # Large files go by LFS. Xet has an HTTP client of its own, outside this one's proxy, timeout and count.
        constants.HF_HUB_DISABLE_XET = True
        utils.logging.set_verbosity_error()  # type: ignore[no-untyped-call]  # its warnings print signed URLs
        utils.disable_progress_bars()
        hooks: dict[str, list[Any]] = {"request": [self._count], "response": [self._count_present]}
        hf.set_client_factory(lambda: httpx2.Client(event_hooks=hooks, follow_redirects=True, timeout=timeout))

    def _count(self, request: httpx2.Request) -> None:
        def advance(amount: int) -> None:
            self._counted[url] += amount
            self._advance(amount)

        if request.method == "PUT":
            self._skip(-self._counted.pop(url := str(request.url), 0))
            request.stream = _Counted(cast(Iterable[bytes], request.stream), advance)

    def _count_present(self, response: httpx2.Response) -> None:
        """The Hub keeps the whole files of an upload that broke off, and asks only for the rest."""
        if response.is_success and response.url.path.endswith("/lfs/objects/batch"):
            response.read()
            self._recount(
                sum(stored.get("size", 0) for stored in response.json().get("objects", ()) if "actions" not in stored)
            )

    def _recount(self, present: int) -> None:
        self._skip(present - self._counted.total())
        self._counted = Counter({"": present})

    def _refusal(self, error: HfHubHTTPError, doing: str) -> UserError:
        status = error.response.status_code
        cause = f"could not {doing}: {error.server_message or error.response.reason_phrase} ({status})"
        if status in (401, 403):
            role = " If the token is right, ask for the write role in the organisation." if status == 403 else ""
            return Refused(self._endpoint, cause, LOG_IN.format(host=os.uname().nodename) + role)
        if status == 429:
            return Unreachable(self._endpoint, cause, "A lasting 429 can mean that the organisation is out of storage.")
        if status >= 500 or status == 408:
            return Unreachable(self._endpoint, cause, "Wait until the Hub is back.")
        return Refused(self._endpoint, cause, "Check the repo's name and contents.")

    def _call(self, doing: str, work: Callable[[], T]) -> T:
        """Waits out a rate limit, and tries again after a passing fault."""
        pauses = iter(RETRY_SECONDS)
        waited = 0.0
        while True:
            try:
                return work()
            except (httpx2.HTTPError, RuntimeError, ValueError) as raised:
                error = raised.__cause__ or raised if isinstance(raised, RuntimeError) else raised
            pause: float | None = None
            failure: UserError
            if isinstance(error, HfHubHTTPError):
                failure = self._refusal(error, doing)
                if error.response.status_code == 429 and waited < RATE_LIMIT_SECONDS:
                    pause = min(_asked_wait(error.response, waited), RATE_LIMIT_SECONDS)
            elif isinstance(error, ValueError):
                failure = Refused(self._endpoint, f"could not {doing}: {str(error)[:300]}")
            else:
                cause = f"could not {doing}: {str(error)[:200] or type(error).__name__}"
                failure = Unreachable(self._endpoint, cause, "Check this machine's way to the internet.")
            if not isinstance(failure, Unreachable) or not (pause := pause or next(pauses, None)):
                raise failure
            self._say(f"the Hub is busy or out of reach, so waiting {duration(pause)}")
            time.sleep(pause)
            self._say("uploading" if doing.startswith("upload") else f"trying to {doing}")
            waited += pause

    def url(self, repo: Repo) -> str:
        return f"{self._endpoint}/{'datasets/' if repo.kind == 'dataset' else ''}{repo.name}"

    def check(self, repos: list[Repo]) -> str:
        log_in = LOG_IN.format(host=os.uname().nodename)
        if not hf.get_token():
            raise Refused(self._endpoint, "there is no token", log_in)
        me = self._call("check the token", self._api.whoami)
        if not _may_write((me.get("auth") or {}).get("accessToken") or {}):
            raise Refused(self._endpoint, f"the token of {me.get('name')} is read-only", log_in)
        for org in me.get("orgs") or ():
            if org.get("roleInOrg") == "read" and any(repo.name.startswith(f"{org.get('name')}/") for repo in repos):
                cause = f"{me.get('name')} may only read in {org['name']}"
                raise Refused(self._endpoint, cause, "Ask for the write role there, or choose another organisation.")
        return f"{self._endpoint}, as {me.get('name')}"

    def _info(self, repo: Repo, *, files: bool) -> Any:
        def ask() -> Any:
            try:
                return self._api.repo_info(repo.name, repo_type=repo.kind, files_metadata=files)
            except RepositoryNotFoundError:
                return None

        return self._call(f"read {repo.name}", ask)

    def is_private(self, repo: Repo) -> bool | None:
        return None if (info := self._info(repo, files=False)) is None else bool(info.private)

    def listing(self, repo: Repo) -> dict[str, FileHash]:
        return {
            sibling.rfilename: FileHash(sibling.lfs.size, sibling.lfs.sha256)
            if sibling.lfs
            else FileHash(sibling.size, "", sibling.blob_id)
            for sibling in getattr(self._info(repo, files=True), "siblings", None) or ()
        }

    def read(self, repo: Repo, name: str, start: int, length: int) -> bytes:
        def get() -> bytes:
            url = hf.hf_hub_url(repo.name, name, repo_type=repo.kind, endpoint=self._endpoint)
            headers = utils.build_hf_headers() | {"Range": f"bytes={start}-{start + length - 1}"}
            response = hf.get_session().get(url, headers=headers)
            utils.hf_raise_for_status(response)
            return response.content if response.status_code == 206 else response.content[start : start + length]

        return self._call(f"read {name} of {repo.name}", get) if length else b""

    def create(self, repo: Repo, *, private: bool) -> None:
        create = partial(self._api.create_repo, repo.name, repo_type=repo.kind, private=private, exist_ok=True)
        self._call(f"create {repo.name}", create)

    def _commit(self, repo: Repo, files: list[tuple[str, LocalFile]], message: str) -> None:
        operations = [hf.CommitOperationAdd(name, file.path) for name, file in files]
        for operation, (_, file) in zip(operations, files, strict=True):
            operation.upload_info.sha256 = bytes.fromhex(file.digest.sha256)  # or it reads the weights once more
        self._api.create_commit(repo.name, operations, commit_message=message, repo_type=repo.kind)

    def upload(self, repo: Repo, files: Mapping[str, LocalFile], message: str, advance: Advance) -> None:
        self._advance = advance
        items = list(files.items())
        for start in range(0, len(items), FILES_A_COMMIT):
            batch = items[start : start + FILES_A_COMMIT]
            self._call(f"upload to {repo.name}", partial(self._commit, repo, batch, message))
            self._recount(sum(file.digest.size for _, file in batch))
            self._counted.clear()

    def delete(self, repo: Repo) -> None:
        delete = partial(self._api.delete_repo, repo.name, repo_type=repo.kind, missing_ok=True)
        self._call(f"delete {repo.name}", delete)
