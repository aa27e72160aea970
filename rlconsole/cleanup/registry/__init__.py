"""The model registry: Supabase, or a SQLite file with the same tables."""

from rlconsole.cleanup.registry.model import Model
from rlconsole.cleanup.registry.rules import Duplicate, Registry
from rlconsole.cleanup.registry.sqlite import SqliteTables
from rlconsole.config.parts.publish import RegistrySettings

__all__ = ["Duplicate", "Model", "Registry", "open_registry"]


def open_registry(settings: RegistrySettings) -> Registry | None:
    if settings.kind == "none":
        return None
    if settings.kind == "sqlite":
        return Registry(SqliteTables(settings.path), settings.owners)
    from rlconsole.cleanup.registry.supabase import SupabaseTables  # noqa: PLC0415 (its client takes 0.9 s of CPU)

    return Registry(SupabaseTables(), settings.owners)
