"""A path that a command is given, which `CLUSTER:/PATH` puts on a cluster."""

import os
import re

from rlconsole.config.settings import Config

_ON_A_CLUSTER = re.compile(r"([^/:]+):((?:/|~/).*)", re.DOTALL)


def names_a_cluster(word: str) -> bool:
    """A file here that has such a name comes first."""
    return _ON_A_CLUSTER.fullmatch(word) is not None and not os.path.lexists(word)


def split(config: Config, word: str) -> tuple[str, str]:
    """The cluster, which is empty for this machine, and the path."""
    if not names_a_cluster(word):
        return "", word
    cluster, _, path = word.partition(":")
    return config.cluster(cluster).name, path
