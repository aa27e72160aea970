"""Supabase's address and key, from the environment or the team's secrets file."""

import base64
import json
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from rlconsole.errors import Refused

URL = "SUPABASE_URL"
SERVICE = "SUPABASE_SERVICE_ROLE_KEY"
ANON = "SUPABASE_ANON_KEY"
FILE = "DC_AGENT_SECRET_ENV"
SECRET = "SUPABASE_SECRET_KEY"
SECRET_PREFIX = "sb_secret_"
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|([^\s;]*))""", re.MULTILINE)


@dataclass(frozen=True)
class Keys:
    """A Supabase project's address, and the key for it."""

    url: str
    key: str = field(repr=False)

    @property
    def role(self) -> str:
        """What a JWT says of itself, whichever variable held it. The server checks its signature.

        An `sb_secret_` key says nothing, because a server that does not know it may serve it as anonymous.
        """
        if not self.key.startswith("eyJ"):
            return "anon" if self.key.startswith("sb_publishable_") else ""
        try:
            _, claims, _ = self.key.split(".")
            return str(json.loads(base64.urlsafe_b64decode(claims + "=="))["role"])
        except (ValueError, LookupError, TypeError):
            return ""


def _from_file(path: str) -> dict[str, str]:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            text = file.read(1_000_000)
    except OSError as error:
        # The variable's value is not shown, in case it holds the keys themselves.
        raise Refused(FILE, f"names a file that cannot be read ({error.strerror})", "Correct it.") from None
    return {name: "".join(value) for name, *value in _ASSIGNMENT.findall(text) if "".join(value)}


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = parts.port != 0 and not re.search(r"[@?#\s]", url)
    except ValueError:
        return False
    return plain and parts.scheme in ("http", "https") and bool(parts.hostname)


def find_keys() -> Keys:
    found = {name: value for name in (URL, SECRET, SERVICE, ANON) if (value := os.environ.get(name, "").strip())}
    if os.environ.get(FILE) and not (URL in found and found.keys() & {SECRET, SERVICE}):
        stored = _from_file(os.environ[FILE])
        # One project's key is never sent to another's address.
        if len({source[URL].rstrip("/") for source in (found, stored) if URL in source}) < 2:
            found = stored | found
    fix = f"Set it in the environment, or in the file that {FILE} names."
    name = next((name for name in (SERVICE, SECRET, ANON) if name in found), SERVICE)
    for needed in (URL, name):
        if needed not in found:
            raise Refused("Supabase", f"{needed} is not set", fix)
    if not _is_address(found[URL]):
        raise Refused("Supabase", f"{URL} is not an address", "Write it as https://PROJECT.supabase.co.")
    if not re.fullmatch(r"[\w.=+/-]+", found[name], re.ASCII):
        raise Refused("Supabase", f"{name} holds characters that no key has", "Give the key itself, on one line.")
    return Keys(found[URL].rstrip("/"), found[name])
