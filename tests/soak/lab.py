"""Real minutes on two real Slurm clusters, one over asyncssh and one over OpenSSH. A tick is a second."""

import os
import re
import shlex
import time

from tests.soak.rig import Rig
from tests.soak.stories import Soak
from tests.support.sites.lab import Cluster, own_lab
from tests.support.texts import logs

PORT = 18500
TRANSPORTS = {"alpha": "asyncssh", "beta": "openssh"}
# It writes its own log, so that it goes on while the soak waits for a daemon. It does not end while the controller
# is away: Slurm would go on calling it RUNNING, and its silence would rightly be a stall.
JOB = """
step=0
while sleep 1; do
  order=$(<{orders})
  [[ $order == FAILED || $order == COMPLETED ]] && ! scontrol ping | grep -q UP && order=$last
  [[ $order == "one step" && $step == 0 ]] && order=step
  case $order in
    step) line={line}; printf "${{line//987654/$((++step))}}" ;;
    FAILED) printf %s {traceback}; exit 1 ;;
    COMPLETED) exit 0 ;;
  esac
  last=$order
done
"""


class Site:
    ARRIVALS = (3, 4)
    HANG_TICKS = (12, 20)
    OUTAGE_TICKS = 22
    CALM_TICKS = 180
    KEPT_TICKS = 150
    clusters = tuple(TRANSPORTS)
    daemons = ("sshd", "slurmctld")

    def __init__(self, lab):
        self._clusters = {name: Cluster(lab, name, transport) for name, transport in TRANSPORTS.items()}
        self._jobs = {}
        self._ticked = time.monotonic()

    def logs(self, cluster):
        return self._clusters[cluster].folder

    def submit(self, name, cluster, order):
        self._jobs[name] = cluster
        self.order(name, order)
        stamped = re.sub(r"\d{4}-\S+ [\d:]+", "%(%F %T)T", logs.mirror(987654, 0.5))
        line, traceback = map(shlex.quote, (stamped, logs.traceback("ValueError: no luck")))
        script = JOB.format(orders=self.logs(cluster) / f"{name}.orders", line=line, traceback=traceback)
        self._clusters[cluster].submit(name, f"--output={name}.out", "--open-mode=append", then=script)

    def order(self, name, what):
        (self.logs(self._jobs[name]) / f"{name}.orders").write_text(what)

    def await_cancel(self, name):
        cluster = self._clusters[self._jobs[name]]
        cluster.wait_for(cluster.run("squeue", "-h", "-t", "all", "-n", name, "-o", "%i"), "CANCELLED")

    def empty_log(self, name):
        os.truncate(self.logs(self._jobs[name]) / f"{name}.out", 0)

    def without(self, cluster, daemon):
        return self._clusters[cluster].without(daemon)

    def tick(self, _down):
        time.sleep(max(0, self._ticked + 1 - time.monotonic()))
        self._ticked = time.monotonic()


def run(minutes, seed):
    with own_lab(PORT) as work:
        rig = Rig(work)
        soak = Soak(rig, Site(work / "lab"), seed)
        shared = {"ssh_config": str(work / "lab" / "ssh_config"), "poll_seconds": 1, "log_seconds": 0.5}
        shared |= {"timeout_seconds": 10, "python": rig.script(work / "python", "python3", "probe")}
        clusters = {name: shared | {"host": name, "transport": transport} for name, transport in TRANSPORTS.items()}
        settings = {"history_days": 150 / 86400, "health": {"stall_seconds": 25}, "alerts": {"unreachable_seconds": 20}}
        with rig.running(clusters, settings, 30, soak.truth.check_view):
            end = time.monotonic() + minutes * 60
            return soak.play(f"{minutes:g} minutes", lambda: time.monotonic() > end, long_enough=minutes >= 10)
