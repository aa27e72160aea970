"""What differs between versions of Slurm."""

import contextlib
import re
from collections.abc import Callable
from functools import cached_property

from rlconsole.errors import Unreachable

Version = tuple[int, int]
NEWEST: Version = (99, 0)
_LOG_CODES_SINCE = {"b": (24, 11), "r": (25, 11), "S": (25, 11)}
_NODE_NAMES_IN_LOGS_SINCE = (25, 11)
_WHOLE_EXIT_CODES_SINCE = (26, 5)


class Dialect:
    """One site's Slurm. It is asked for its version and its host names only once something depends on them."""

    def __init__(self, ask: Callable[[list[str]], str]) -> None:
        self._ask = ask

    @cached_property
    def version(self) -> Version:
        found = re.search(r"(?m)^slurm\S* (\d+)\.(\d+)", self._ask(["squeue", "--version"]))
        return (int(found[1]), int(found[2])) if found else NEWEST

    @cached_property
    def cluster_name(self) -> str:
        found = re.search(r"(?m)^ClusterName *= *(\S+)", self._ask(["scontrol", "show", "config"]))
        return found[1] if found else ""

    @cached_property
    def _host_names(self) -> dict[str, str]:
        with contextlib.suppress(Unreachable):
            pairs = re.findall(r"(?m)^(\S+) ([^.\s]+)", self._ask(["sinfo", "-h", "-a", "-N", "-o", "%N %n"]))
            return {node: host for node, host in pairs if node != host}
        return {}

    def knows_log_code(self, code: str) -> bool:
        """A Slurm that does not know a code writes it into the file's name as it is."""
        return code not in _LOG_CODES_SINCE or self.version >= _LOG_CODES_SINCE[code]

    def node_in_log_name(self, node: str) -> str:
        """What %N becomes: the node's host name, or on a newer Slurm its name in Slurm."""
        if not node or self.version >= _NODE_NAMES_IN_LOGS_SINCE:
            return node
        return self._host_names.get(node, node)

    def accounts_exactly(self, exit_code: int) -> bool:
        """Older accounting takes 128 off a larger exit code, so that `exit 137` and `exit 9` both read 9."""
        return exit_code == 0 or exit_code >= 128 or self.version >= _WHOLE_EXIT_CODES_SINCE


LATEST = Dialect(lambda argv: "")
