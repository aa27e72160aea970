"""The owners and models that the registry's tests store."""

from rlconsole.cleanup.registry import open_registry

ME, OTHER = "user-a", "user-b"


def mine(store):
    return open_registry(store.settings(ME))
