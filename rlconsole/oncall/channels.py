"""Sends one alert to a webhook, a service or a command. An address is a secret, and is never named whole."""

import html
import http.client
import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from rlconsole import __version__
from rlconsole.config.parts.oncall import SERVICE_URL, AlertCommand, AlertService, AlertSettings, Webhook
from rlconsole.fleet.threads import in_thread
from rlconsole.oncall import apprise_subprocess
from rlconsole.oncall.incidents import Delivery, Incident
from rlconsole.text import hash_of, visible

SECONDS = 20
DISCORD_CHARACTERS = 2000
SERVICE_CHARACTERS = 900
"""Teams and Pushover take a thousand, and Discord takes these even if each must be escaped."""
TITLE_CHARACTERS = 80


@dataclass(frozen=True)
class AlertChannel:
    """One way that alerts go out."""

    name: str
    """Its key under `alerts` in the configuration."""
    kind: str
    send: Callable[[Delivery], str | None]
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
        text = apprise_subprocess.for_discord(fields["text"])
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


def _title(fields: dict[str, str]) -> str:
    """A locked phone may show nothing else, so good news must not read as bad."""
    if fields["event"] == "test":
        return "rlconsole: test"
    words = " ".join(re.findall(r"[\w-]+", f"{fields['name'] or fields['cluster']} {fields['rule']}"))
    cleared = "cleared, " if fields["event"] == "cleared" else ""
    return f"rlconsole: {cleared}{words[:TITLE_CHARACTERS]}"


def _notify(service: AlertService, delivery: Delivery) -> str | None:
    """apprise gets a process of its own, which can be killed if it hangs and takes its memory along."""
    url = service.url or os.environ.get(service.url_variable, "").strip()
    if not re.fullmatch(SERVICE_URL, url):
        return f"${service.url_variable} does not hold a service's address"
    fields = payload(delivery)
    request = {
        "url": url,
        "title": _title(fields),
        "body": fields["text"].replace("<", "<\u200b")[:SERVICE_CHARACTERS],  # Teams reads <at> as a mention
        "is_trouble": delivery.event in ("fired", "reminder"),
    }
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", apprise_subprocess.__name__],
            input=json.dumps(request).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{_service_name(service)} did not answer ({getattr(error, 'strerror', 'no end in time')})"
    if done.returncode == 0:
        return None
    return f"{_service_name(service)} {done.stdout.decode(errors='replace').strip() or 'made apprise fail'}"


def _service_name(service: AlertService) -> str:
    """Even the host can be a secret, as in discord://ID/TOKEN, so only the scheme is named."""
    return f"the service {service.url.partition(':')[0] or f'in ${service.url_variable}'}"


def configured(settings: AlertSettings) -> dict[str, AlertChannel]:
    """By a key that stays the same for as long as the channel's settings do."""
    found: dict[object, AlertChannel] = {}
    for index, webhook in enumerate(settings.webhooks):
        found[webhook] = AlertChannel(f"webhooks[{index}]", webhook.format, partial(_post, webhook))
    for index, service in enumerate(settings.services):
        kind = service.url.partition(":")[0] or f"${service.url_variable}"
        found[service] = AlertChannel(f"services[{index}]", kind, partial(_notify, service))
    for index, command in enumerate(settings.commands):
        found[command] = AlertChannel(f"commands[{index}]", command.run[0], partial(_run, command))
    return {hash_of(described)[:16]: channel for described, channel in found.items()}


def try_each(settings: AlertSettings) -> list[tuple[AlertChannel, str | None]]:
    """Sends a test through every channel at once. Gives each with why it failed, if it did. Nothing is stored."""
    message = "This is a test. Alerts reach you here."
    incident = Incident(0, "test", "rlconsole", "test", "", "", "", message, "", True, time.time(), *[None] * 4)
    sending = [
        (channel, in_thread(partial(channel.send, Delivery(0, "test", key, 0, incident))))
        for key, channel in configured(settings).items()
    ]
    return [(channel, sent.result()) for channel, sent in sending]
