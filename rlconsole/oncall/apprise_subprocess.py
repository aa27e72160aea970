"""Sends one message through apprise. The request comes on stdin, so that no argument list holds the address."""

import json
import re
import sys
from typing import Any


def for_discord(text: str) -> str:
    """Discord reads even a plain message as Markdown."""
    return re.sub(r"[\\*_~`|<>#\[\]-]", r"\\\g<0>", text)


def _why(logged: str) -> str:
    """apprise's own messages may quote the address, so only their kind is passed on."""
    if status := re.search(r"error=(\d{3})\b", logged):
        return f"answered {status[1]}"
    return "could not be reached, or refused the login" if "connection" in logged.lower() else "did not take it"


def send(url: str, title: str, body: str, *, is_trouble: bool) -> str | None:
    """Returns why it failed, if it did."""
    import apprise  # noqa: PLC0415 - 0.8 s with its services

    asset = apprise.AppriseAsset(app_id="rlconsole", app_desc="rlconsole", image_url_mask="", image_url_logo="")
    service = apprise.Apprise.instantiate(url, asset=asset)
    if service is None:
        return "has an address that apprise does not understand"
    if service.service_name == "Discord" and service.resolve_format("text") == apprise.NotifyFormat.TEXT:
        title = for_discord(title)
        body = for_discord(body)
    kind = apprise.NotifyType.WARNING if is_trouble else apprise.NotifyType.SUCCESS
    result = apprise.Apprise(service, asset=asset).notify(body, title, kind, body_format="text")
    return None if result else _why(" ".join(entry.message for entry in result.logs()))


def main() -> int:
    request: dict[str, Any] = json.load(sys.stdin)
    error = send(**request)
    print(error or "")
    return 1 if error else 0


if __name__ == "__main__":
    sys.exit(main())
