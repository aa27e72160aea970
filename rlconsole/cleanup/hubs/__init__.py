"""Where models and datasets are published."""

from collections.abc import Callable

from rlconsole.cleanup.hubs.base import Advance, Hub
from rlconsole.cleanup.hubs.folder import FolderHub
from rlconsole.config.parts.publish import HubSettings
from rlconsole.config.paths import expanded


def open_hub(
    settings: HubSettings, say: Callable[[str], object] = lambda text: None, skip: Advance = lambda amount: None
) -> Hub:
    """`say` is told of each wait, and `skip` of bytes that need not be sent or, if negative, must be sent again."""
    if settings.kind == "folder":
        return FolderHub(expanded(settings.path, "publish.hub.path"))
    from rlconsole.cleanup.hubs.huggingface import HuggingFaceHub  # noqa: PLC0415 (its client takes 0.24 s of CPU)

    return HuggingFaceHub(settings.timeout_seconds, say, skip)
