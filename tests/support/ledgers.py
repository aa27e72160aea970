"""A small ledger, and the runs that it is compared with."""

from rlconsole.config.settings import Settings
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.run import RunMaker
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.learning.trend import Trend
from tests.support.attempts import attempt, job
from tests.support.texts import logs

WANDB = "wandb: View run at https://wandb.ai/team/p/runs/ab12\n"
TOKEN = "hf_" + "a1" * 17
RUNNING = """# Running

Prose with a | pipe.

```
| Job | State |
|---|---|
| 2 | RUNNING |
```

| Owner | Status      | Run name | Slurm job | W&B URL |
|:------|:------------|----------|----------:|---------|
| a\\|b  | PENDING     | live     |       `1` | NA      |
| c     | **RUNNING** | crashed  | [2](http://x/9) | — |
| d     | RUNNING     | chained  |     3, 4  |         |
| e     | RUNNING     | gone     |        77 |         |
| f     | RUNNING     | reused   |         6 |         |

The end."""
DONE = "# Done\n\n| Job | run_name | Final state |\n|---|---|---|\n| 2 | from long ago | COMPLETED |\n"


def run(*attempts, cluster="a"):
    return RunMaker(cluster, BUILT_IN, Settings()).make(attempts, [], Trend(), NO_FINDINGS, 9000, blind=False)


def view(*runs, name="a", ok=True):
    return ClusterView(name, runs, polled_at=1.0 if ok else None)


VIEWS = [
    view(
        run(attempt(job(1, name="live", stdout="/out"), WANDB)),
        run(attempt(job(2, "FAILED", "crashed"), logs.traceback(f"ValueError: a|b <img> `x` {TOKEN}"))),
        run(attempt(job(4, "TIMEOUT", "chained"), logs.skyrl([1])), attempt(job(5, "PENDING", "chained"))),
        run(attempt(job(6, "COMPLETED", "another"))),
        run(attempt(job(8, name="new | <b>", stdout="/out"))),
    )
]
