"""Sends one alert to a webhook or a command. A webhook's address is a secret, so only its host is ever named."""

import html
import http.client
import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

from rlconsole import __version__
from rlconsole.config.oncall import AlertCommand, AlertSettings, Webhook
from rlconsole.oncall.incidents import Delivery, Incident
from rlconsole.text import hash_of, visible

SECONDS = 20
DISCORD_CHARACTERS = 2000
Send = Callable[[Delivery], str | None]
"""Returns why it failed, if it did."""


def headline(incident: Incident, event: str) -> str:
    where = f"{incident.name} ({incident.cluster}:{incident.job})" if incident.run else incident.cluster
    if event == "cleared":
        return f"Cleared: {where}. It was: {incident.message}"
    still = "Still open: " if event == "reminder" else ""
    fix = f" → {incident.fix}" if incident.fix else ""
    return f"{still}{where}: {incident.message}{fix}"


def payload(delivery: Delivery) -> dict[str, str]:
    """Chat services turn @here into a mention. With a zero-width space it only looks the same."""
    incident = delivery.incident
    fields = {name: str(getattr(incident, name)) for name in ("id", "rule", "cluster", "name", "job", "message", "fix")}
    fields |= {"event": delivery.event, "text": headline(incident, delivery.event)}
    return {
        name: visible(text).replace("@", "@\u200b").replace("<!", "<\u200b!").replace("<#", "<\u200b#")
        for name, text in fields.items()
    }


def _body(webhook: Webhook, fields: dict[str, str]) -> object:
    if webhook.format == "slack":
        return {"text": html.escape(fields["text"], quote=False), "mrkdwn": False}
    if webhook.format == "discord":
        text = re.sub(r"[\\*_~`|<>#\[\]-]", r"\\\g<0>", fields["text"])
        return {"content": text[:DISCORD_CHARACTERS], "allowed_mentions": {"parse": []}}
    return fields


def _post(webhook: Webhook, delivery: Delivery) -> str | None:
    url = webhook.url or os.environ.get(webhook.url_variable, "")
    fields = payload(delivery)
    if not url.startswith(("http://", "https://")):
        return f"${webhook.url_variable} does not hold a webhook's address"
    body = _body(webhook, fields)
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": f"{delivery.incident.opened}-{delivery.id}",
        "User-Agent": f"rlconsole/{__version__}",  # Discord answers 403 to urllib's own
    }
    # No handler for redirects, which would turn the POST into a GET and call that a success.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    try:
        host = urlsplit(url).hostname
        with opener.open(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=SECONDS) as response:
            return None if 200 <= response.status < 300 else f"the webhook at {host} answered {response.status}"
    except OSError as error:
        return f"the webhook at {host} did not answer ({getattr(error, 'reason', error)})"
    except (ValueError, http.client.HTTPException) as error:
        return f"the webhook's address or answer is not valid ({type(error).__name__})"


def _run(command: AlertCommand, delivery: Delivery) -> str | None:
    fields = payload(delivery)
    variables = os.environ | {f"RLCONSOLE_{name.upper()}": text for name, text in fields.items()}
    quiet = subprocess.DEVNULL
    try:
        status = subprocess.run(
            command.run,
            input=json.dumps(fields).encode(),
            env=variables,
            stdout=quiet,
            stderr=quiet,
            timeout=SECONDS,
            start_new_session=True,
        ).returncode
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{command.run[0]} did not run ({getattr(error, 'strerror', 'no end in time')})"
    return f"{command.run[0]} exited with {status}" if status else None


def configured(settings: AlertSettings) -> dict[str, Send]:
    """By a name that stays the same for as long as the channel's settings do."""
    senders = (
        [(webhook, partial(_post, webhook)) for webhook in settings.webhooks],
        [(command, partial(_run, command)) for command in settings.commands],
    )
    return {hash_of(channel)[:16]: send for group in senders for channel, send in group}
