"""Looks up what a run's verdicts need besides its steps: its contract, its disk, its input, the user's rules."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.replay import read_in_batches
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.config.contracts import Contract, matches
from rlconsole.config.settings import Config
from rlconsole.errors import UserError
from rlconsole.fleet.launch_records import Launched, Launches
from rlconsole.fleet.params.variants import Variants
from rlconsole.fleet.polling import user_rules
from rlconsole.fleet.polling.disk_watch import DiskWatch
from rlconsole.fleet.runs.run import run_name
from rlconsole.logs.pages import MAX_LINES, Filter, LogFile, anyones_lines_like, search_each
from rlconsole.storage.cluster_store import Store
from rlconsole.trainers.stalls import StallChecks
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.chains import Chain
from rlconsole.verdicts.contract import compare
from rlconsole.verdicts.findings import Findings
from rlconsole.verdicts.gate import deciding_attempt

QUIET_SECONDS = 300


def under_contract(connection: Connection, attempt: Attempt, contract: Contract) -> Findings:
    patterns = list(contract.patterns.values())
    terms = compare(contract, anyones_lines_like(connection, attempt, patterns) if patterns else ())
    return Findings(contract.name, terms, contract.wandb)


def _with_input_faults(findings: Findings, connection: Connection, attempt: Attempt, checks: StallChecks) -> Findings:
    only = Filter((checks.input_lines,))
    try:
        files = [LogFile(connection, log.path) for log in attempt.logs if not log.missing]
        lines = [line.text for file in files for line in file.page(0, MAX_LINES, forward=True, only=only).lines]
        return replace(findings, input_faults=checks.find_input_faults(connection, "\n".join(lines), attempt.absolute))
    except folders.ListingCut as error:
        return replace(findings, unreadable=f"cannot check {checks.input_name}: {error.cause}")
    except ProbeError:
        return findings


class Inspector:
    """Keeps the `Findings` of each of one cluster's runs current."""

    def __init__(self, scheduler: Scheduler, store: Store, config: Config) -> None:
        self._scheduler = scheduler
        self._store = store
        self._config = config
        self.findings: dict[str, Findings] = {}
        """By the key of a run's first job."""
        self._contracts: dict[str, tuple[object, Findings]] = {}
        self.disks = DiskWatch(scheduler, config.settings.health)
        self._basis: object = None
        self._launches = Launches(config)
        self._launched = Launched()
        self._variants = Variants(scheduler.connection)

    def _contract_for(self, chain: Chain) -> Contract | None:
        job = chain[0].job
        assert job
        own = self._config.contracts.values()
        return next(
            (contract for contract in own if contract.runs and matches(contract.runs, job.name, run_name(chain, job))),
            None,
        )

    def _of_contracts(self, by_key: Mapping[str, Chain]) -> dict[str, Findings]:
        """Of the runs that have one. Each is read again while its log grows, until startup is over."""
        found = {}
        due = []
        for key, chain in by_key.items():
            attempt = deciding_attempt(chain)
            assert attempt.job
            launch = self._launched.of_attempt(chain, attempt)
            contract = (launch and launch.contract) or self._contract_for(chain)
            if not contract or not attempt.job.has_run:
                continue
            basis = contract, attempt.job.key, attempt.stepped or [log.size for log in attempt.logs]
            if key in self._contracts and self._contracts[key][0] == basis:
                found[key] = self._contracts[key][1]
            else:
                due.append((key, basis, attempt, contract))
        searches = [(attempt, list(contract.patterns.values())) for _, _, attempt, contract in due]
        for (key, basis, _, contract), lines in zip(
            due, search_each(self._scheduler.connection, searches), strict=True
        ):
            if isinstance(lines, ProbeError):
                found[key] = Findings(contract.name, unreadable=f"cannot check the contract: {lines.cause}")
            else:
                found[key] = Findings(contract.name, compare(contract, lines), contract.wandb)
                self._contracts[key] = basis, found[key]
        return found

    def _with_launch(self, findings: Findings, chain: Chain, now: float) -> Findings:
        """This may write to the launch's record."""
        attempt = deciding_attempt(chain)
        job = attempt.job
        assert job
        launch = self._launched.of_attempt(chain, attempt)
        if launch is None:
            return findings
        keys = (name for source in self._store.sources.values() if source.owner == job.key for name in source.keys)
        return self._launches.add_to(findings, launch, self._scheduler.connection, attempt, keys, now)

    def _with_files(
        self, findings: Findings, chain: Chain, store: Store, now: float, connection: Connection
    ) -> Findings:
        """Adds what the disk, the trainer and the user's rules say. It may be run again, so it only reads."""
        attempt = deciding_attempt(chain)
        job = attempt.job
        assert job
        if job.state == "RUNNING":
            if chain[0].job and (short_of_room := self.disks.concerns.get(chain[0].job.key)):
                findings = replace(findings, concerns=(short_of_room,))
            checks = attempt.trainer.stall_checks if attempt.trainer else None
            quiet_after = min(QUIET_SECONDS, self._config.settings.health.stall_seconds / 2)
            if checks and checks.input_lines and now - (attempt.step_at or job.started or now) > quiet_after:
                findings = _with_input_faults(findings, connection, attempt, checks)
        try:
            concerns, milestones = user_rules.apply(self._config.settings.alerts.rules, connection, store, chain, now)
        except UserError as error:
            return replace(findings, unreadable=f"cannot check your rules: {error.cause}")
        return replace(findings, concerns=findings.concerns + concerns, milestones=findings.milestones + milestones)

    def inspect(self, chains: Sequence[Chain]) -> None:
        """Once a poll, and in between only if a contract waits on a log."""
        store = self._store
        now = time.time() + self._store.clock_offset
        basis = store.polled_at, store.revision if self._contracts else None
        known = self._launched
        self._launched = self._launches.on(self._scheduler.connection.config)
        if basis == self._basis and known == self._launched:
            return
        by_key = {chain[0].job.key: chain for chain in chains if chain[0].job}
        self.disks.look(by_key)
        owned = store.by_owner()
        of_contracts = self._of_contracts(by_key)
        variants = self._variants.of(by_key, self._launched, now)
        readers = {}
        for key, chain in by_key.items():
            findings = self._with_launch(of_contracts.get(key, Findings()), chain, now)
            if key in variants:
                findings = replace(findings, variant=variants[key])
            sources = (source for attempt in chain if attempt.job for source in owned.get(attempt.job.key, ()))
            readers[key] = partial(self._with_files, findings, chain, store.narrowed(sources), now)
        self.findings = read_in_batches(self._scheduler.connection, readers)
        self._contracts = {key: value for key, value in self._contracts.items() if key in by_key}
        self._basis = store.polled_at, store.revision if self._contracts else None
