"""Tells whether what was stored under one set of a cluster's settings is about the same cluster as another."""

import ast
import re

from rlconsole.config.clusters import ClusterConfig

_CHOICE_OF_SLURM = re.compile(r"""\b(SLURM_CONF|SLURM_CONF_SERVER|SLURM_CLUSTERS)=["']?([^\s;&|"']*)""")


def _parts(identity: str) -> tuple[str | None, ...]:
    """A `ClusterConfig.identity` is the name, the place, one more setting and, with Slurm, the `setup` line."""
    try:
        parts = ast.literal_eval(identity)
    except (ValueError, SyntaxError):
        return ()
    return parts if isinstance(parts, tuple) else ()


def name_in(identity: str) -> str:
    return next(iter(_parts(identity)), None) or ""


def _essentials(identity: str, *, is_local: bool) -> object:
    parts = _parts(identity)
    if len(parts) != 4:
        return parts[:2]
    name, place, inherited_conf, setup = parts
    chosen = {"SLURM_CONF": inherited_conf} if is_local and inherited_conf else {}
    return name, place, chosen | dict(_CHOICE_OF_SLURM.findall(setup or ""))


def is_same_cluster(config: ClusterConfig, identity: str) -> bool:
    """The name, the host and the variables that choose a Slurm make a cluster. Other settings may be edited."""
    own = config.identity
    if identity == own:
        return True
    return _essentials(identity, is_local=config.is_local) == _essentials(own, is_local=config.is_local)
