"""What the wizard asks of someone who has configured nothing: the worker's set-up, and where to publish."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rlconsole.cleanup.request import check_repo
from rlconsole.cleanup.worker import install
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.config.parts import first_publish
from rlconsole.config.parts.publish import HubSettings, PublishSettings
from rlconsole.errors import UserError
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.widgets.lines import with_quoted


async def set_up_worker(app: ThemedApp[Any], client: WorkerClient, why: str, show: Callable[[str], None]) -> bool:
    """False if the user declines. `show` hears how far it is."""
    planned = await app.off_loop(install.prepare, client)
    text = f"A cleanup runs on the cluster, and {why}. This sends rlconsole to {client.name}, and runs:"
    lines = partial(with_quoted, text, list(map(shlex.join, planned.commands)), install.DOWNLOADS)
    if not await app.ask(Confirm(f"Set up the worker on {client.name}?", lines, "Set up")):
        return False
    show("Sending rlconsole")
    await app.off_loop(install.send_wheel, client, planned)
    for number, command in enumerate(planned.commands, 1):
        show(f"Setting up the worker, {number} of {len(planned.commands)}")
        await app.off_loop(install.run, client, command)
    return True


def _check_owner(text: str) -> None:
    try:
        check_repo(f"{text.strip()}/name")
    except UserError:
        raise UserError(text, "not a name", "Use letters, digits, '_' and '-'.") from None


def _check_folder(text: str) -> None:
    if not text.strip().startswith(("/", "~/", "$")):
        raise UserError(text, "not a whole path", "Start it with / or ~/.")


async def _ask_hub_folder(app: ThemedApp[Any], cluster: str) -> str | None:
    """Empty for the Hugging Face Hub, and None if the user leaves."""
    places = {"hub": "The Hugging Face Hub", "folder": f"A folder on {cluster}"}
    place = await app.ask(Pick("Where should models be published?", places))
    if place != "folder":
        return "" if place else None
    text = f"The folder on {cluster} that is to hold the published models."
    folder = await app.ask(Prompt("Folder", text, "~/published", check=_check_folder))
    return folder and folder.strip()


async def _offer_to_save(app: ThemedApp[Any], answers: PublishSettings) -> None:
    if addition := await app.off_loop(first_publish.addition_for, app.config.folder, answers):
        text = f"This adds to the end of {addition.path}:"
        lines = partial(with_quoted, text, addition.lines.splitlines(), "Otherwise your answers hold until you quit.")
        if await app.ask(Confirm("Remember this?", lines, "Add")):
            await app.off_loop(first_publish.add, addition)


async def ask_where_to_publish(app: ThemedApp[Any], client: WorkerClient) -> bool:
    """False if the user leaves. The answers hold for this console, and are saved only if the user agrees."""
    earlier = client.publish
    hub_folder = await _ask_hub_folder(app, client.name) if earlier.hub == HubSettings() else ""
    if hub_folder is None:
        return False
    text = "The user or organisation that is to own the models. Each is then called OWNER/JOB-STEP."
    if not (owner := await app.ask(Prompt("Owner", text, check=_check_owner))):
        return False
    answers = first_publish.settings_for(owner.strip(), hub_folder)
    hub = answers.hub if hub_folder else earlier.hub
    trace_repo = earlier.trace_repo or answers.trace_repo
    client.publish = replace(earlier, model_repo=answers.model_repo, trace_repo=trace_repo, hub=hub)
    if not app.config.read_only:
        await _offer_to_save(app, answers)
    return True
