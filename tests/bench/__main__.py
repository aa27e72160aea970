import re
import sys

from tests.bench import (
    console,
    curves,
    discovery,
    disk,
    fetching,
    ledger,
    reading,
    rollouts,
    scale,
    scan,
    team,
    traces,
    vitals,
    weights,
)
from tests.support import ROOT
from tests.support.sites.lab import own_lab

SECTIONS = {
    "console": console.measure,
    "scale": scale.measure,
    "team": team.measure,
    "curves": curves.measure,
    "events": reading.events,
    "wandb": reading.wandb_file,
    "reward": reading.reward_first,
    "verl": reading.verl,
    "million": reading.million,
    "vitals": vitals.measure,
    "discovery": discovery.measure,
    "rollouts": rollouts.measure,
    "disk": disk.measure,
    "sync": fetching.near,
    "sync-far": fetching.far,
    "sync-far-small": fetching.far_small,
    "ledger": ledger.measure,
    "scan": scan.measure,
    "traces": traces.measure,
    "weights": weights.measure,
}
PAGE = ROOT / "docs" / "benchmarks.md"
HEAD = "| Measure | Figure | Target |\n|---|---|---|\n"

table = HEAD
print(HEAD, end="")
for name in sys.argv[1:] or SECTIONS:
    with own_lab(18800) as work:  # a new one each time, so that no part meets another's jobs
        for measure, figure, target, met in SECTIONS[name](work):
            print(row := f"| {measure} | {figure} | {target}{'' if met else ': **missed**'} |", flush=True)
            table += f"{row}\n"
if not sys.argv[1:]:
    PAGE.write_text(re.sub(re.escape(HEAD) + r"(\|.*\n)*", lambda _: table, PAGE.read_text(), count=1))
