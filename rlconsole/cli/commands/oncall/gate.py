"""`gate` and `health`."""

import time
from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_labelled, warn
from rlconsole.config.contracts import Contract, load_contracts
from rlconsole.config.formats.files import explain as explain_invalid
from rlconsole.config.formats.schema import Invalid
from rlconsole.errors import BAD, GOOD, UNDECIDED, NeedsUser, Unreachable, UserError, suggest
from rlconsole.fleet import targets
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.polling.run_checks import under_contract
from rlconsole.fleet.runs import describe
from rlconsole.fleet.targets import Target
from rlconsole.oncall.service import OnCall
from rlconsole.verdicts import gate as gates
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.attention import Urgency
from rlconsole.verdicts.ending.fixes import known_fix
from rlconsole.verdicts.ending.process import gpu_holds
from rlconsole.verdicts.findings import Findings

WAIT_SECONDS = 1


@dataclass(frozen=True)
class Judged:
    """A job's startup verdict, with what was looked up for it."""

    attempt: Attempt
    gate: gates.Gate
    label: str | None
    findings: Findings

    @property
    def is_decided(self) -> bool:
        return self.gate.verdict in ("verified", "failed") or self.label is not None


def _contract(fleet: Fleet, args: Namespace) -> Contract | None:
    if not (args.contract or args.expect):
        return None
    contracts = load_contracts(fleet.config.folder)
    if args.contract not in contracts:
        raise UserError(
            "--contract", f"{args.contract or 'none'} is not a contract", suggest(args.contract or "", contracts)
        )
    try:
        return contracts[args.contract].expecting(
            {key: (value,) for key, _, value in (word.partition("=") for word in args.expect)}
        )
    except Invalid as error:
        raise explain_invalid(args.contract, error) from None


def _judge(fleet: Fleet, target: Target, contract: Contract | None) -> Judged:
    attempts = [
        attempt for attempt in target.attempts if attempt.job is None or attempt.job.runs_script
    ] or target.attempts
    attempt = gates.deciding_attempt(attempts)
    findings = target.run.findings if target.run else Findings()
    if contract and not target.error:
        findings = under_contract(target.connection, attempt, contract)
    gate = gates.judge(attempts, fleet.catalog, target.now, findings)
    return Judged(attempt, gate, gates.label(attempts, gate, fleet.config.settings.labels), findings)


def _look_again(fleet: Fleet, target: Target, words: list[str]) -> Target:
    """Slurm is asked no more often than the console would ask it."""
    if target.run is None:
        return targets.read_files(fleet, words)
    view = fleet.watchers[target.run.cluster].refresh(force=False)
    run = next((run for run in view.listed if target.run.jobs[0].key in {job.key for job in run.jobs}), target.run)
    return targets.of_run(fleet, view, run)


def _wait(fleet: Fleet, args: Namespace) -> tuple[Target, Judged]:
    contract = _contract(fleet, args)
    target = targets.resolve(fleet, args.target)
    deadline = time.monotonic() + (args.timeout or float("inf"))
    said = None
    while True:
        judged = _judge(fleet, target, contract)
        over = (judged.is_decided and not target.error) or isinstance(target.error, NeedsUser)
        if not args.wait or over or time.monotonic() > deadline:
            return target, judged
        if said != (
            said := str(target.error or f"{judged.gate.verdict or 'unknown'} {judged.gate.stage or ''}".strip())
        ):
            warn(f"rlconsole: {said}")
        time.sleep(WAIT_SECONDS)
        target = _look_again(fleet, target, args.target)


def _process_fields(attempt: Attempt) -> dict[str, Any] | None:
    job = attempt.job
    if not (job and job.process):
        return None
    gpu = {"holds_gpu": gpu_holds(attempt), "gpu": job.process.gpu_note or None}
    return {"pid": job.process.pid, "alive": job.is_live, **gpu}


def gate(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        target, judged = fleet.retrying(lambda: _wait(fleet, args))
    verdict = judged.gate.verdict
    failure = judged.gate.failure
    attempt = judged.attempt
    if target.error:
        warn(f"rlconsole: {target.error} This is what the cache remembers.")
    if args.json:
        print_json(
            verdict=verdict,
            stage=judged.gate.stage,
            cause=failure and failure.cause,
            blame=failure and failure.blame,
            node=failure and failure.node,
            label=judged.label,
            headline=failure.headline if failure else judged.gate.evidence if verdict == "failed" else None,
            wandb_run=describe.wandb_run(attempt),
            wandb_url=attempt.notes.wandb_url,
            doubt=judged.gate.doubt or None,
            evidence=judged.gate.evidence,
            fix=failure and known_fix(failure, attempt),
            stages=[{"name": name, "at": seen.at, "line": seen.line} for name, seen in attempt.stages.items()],
            contract=[
                {"name": term.name, "expected": term.expected, "seen": term.seen, "holds": term.holds}
                for term in judged.findings.terms
            ],
            process=_process_fields(attempt),
            stale=bool(target.error),
        )
    else:
        print_labelled(describe.gate_lines(attempt, judged.gate, judged.label, judged.findings, fleet.catalog))
    if target.error:
        return UNDECIDED
    return GOOD if verdict == "verified" else BAD if verdict == "failed" or failure else UNDECIDED


def _as_run(fleet: Fleet, word: str) -> str:
    """A folder has no health, so a word that names both a folder and a run means the run."""
    if not (targets.is_path(fleet, word) and targets.names_a_run(fleet, word)):
        return word
    run = targets.only_one(word, targets.find_runs(fleet, word)).run
    return f"{run.cluster}:{run.lead.id}" if run else word


def health(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        target = fleet.retrying(lambda: targets.resolve(fleet, [_as_run(fleet, args.target)], in_depth=True))
        run = target.run
        used = None
        if run is None:
            raise UserError(
                args.target, "a file has no health, only a job has", "Name the run, or use 'rlconsole gate'."
            )
        if run.once_acknowledged:
            oncall = OnCall(fleet, deliver=False)
            oncall.step()
            run = oncall.shown(ClusterView(run.cluster, (run,))).runs[0]
        if run.has_ended:
            with suppress(Unreachable):
                used = fleet.watchers[run.cluster].scheduler.efficiency(run.lead)
    if target.error:
        warn(f"rlconsole: {target.error}")
    if args.json:
        lists: dict[str, Any] = {
            "concerns": run.health.concerns,
            "checks": run.health.checks,
            "usage": run.attempt.usage,
        }
        print_json(
            health=run.health.status,
            note=run.note or None,
            efficiency=used and asdict(used),
            **{name: [asdict(item) for item in items] for name, items in lists.items()},
        )
    else:
        print_labelled([*describe.health_lines(run, target.now), ("Efficiency", used.text if used else "", "")])
    is_good = run.health.status == "ok" or (run.has_ended and run.urgency != Urgency.UNKNOWN)
    return BAD if run.needs_attention else GOOD if is_good else UNDECIDED
