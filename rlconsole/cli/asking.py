"""Asking the clusters once, and what a command says of their answers."""

from typing import Any

from rlconsole.cli.output import warn
from rlconsole.errors import GOOD, UNDECIDED, UserError
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet


def need_clusters(fleet: Fleet) -> None:
    if not fleet.watchers:
        fix = "Run 'rlconsole cluster add NAME', or try 'rlconsole demo'."
        raise UserError(str(fleet.config.folder), "no cluster is configured, and squeue is not on PATH", fix)


def ask_clusters(fleet: Fleet, names: list[str] | None, *, logs: bool = True) -> list[ClusterView]:
    need_clusters(fleet)
    views = fleet.refresh(names and [fleet.config.cluster(name).name for name in dict.fromkeys(names)], logs=logs)
    for view in views:
        if view.error:
            warn(f"rlconsole: {view.name} is unreachable: {view.error}")
        elif view.warning:
            warn(f"rlconsole: {view.name}: {view.warning}")
    return views


def clusters_json(views: list[ClusterView]) -> list[dict[str, Any]]:
    return [
        {
            "name": view.name,
            "ok": view.ok,
            "error": view.error and str(view.error),
            "polled_at": view.polled_at,
            "warning": view.warning or None,
        }
        for view in views
    ]


def exit_code(views: list[ClusterView]) -> int:
    return GOOD if all(view.ok and not view.gaps.hidden for view in views) else UNDECIDED
