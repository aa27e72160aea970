"""All the connections of one command, and the scheduler that each kind of cluster has."""

from concurrent.futures import Future

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.host.scheduler import Host
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.cluster.transports.base import Ask, LoginQuestion
from rlconsole.config.clusters import LOCAL, ClusterConfig

SCHEDULERS: dict[str, type[Scheduler]] = {"slurm": Slurm, "none": Host}


class Connections:
    """One connection to each cluster, and one to this machine."""

    def __init__(self) -> None:
        self.here = Connection(LOCAL)
        self._to_clusters: list[Connection] = []
        self._asker: Future[Ask] = Future()

    def to(self, cluster: ClusterConfig) -> Connection:
        for connection in self._to_clusters:
            if connection.config == cluster:
                return connection
        connection = Connection(cluster, self._ask, needs=SCHEDULERS[cluster.scheduler].MAIN_PROGRAM)
        self._to_clusters.append(connection)
        return connection

    def ask_through(self, ask: Ask) -> None:
        """A login that has a question waits for this."""
        self._asker.set_result(ask)

    def _ask(self, question: LoginQuestion) -> str | None:
        return self._asker.result()(question)

    def close(self) -> None:
        for connection in (self.here, *self._to_clusters):
            connection.close()
