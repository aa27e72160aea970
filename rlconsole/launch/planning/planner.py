"""Turns a request into plans, one for each run of a sweep. It asks no cluster, except for a run to match."""

import contextlib
import functools
import itertools
import os
import posixpath
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from rlconsole.config import recipes
from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.contracts import Contract, load_contracts
from rlconsole.config.formats import phrases
from rlconsole.config.recipes import Recipe, RecipeRule, load_recipe
from rlconsole.errors import UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launches
from rlconsole.launch.planning import arrays, lints, match, trees
from rlconsole.launch.planning.plan import (
    WANDB_RULE,
    Call,
    CodeUpload,
    LaunchPlan,
    LaunchRequest,
    LocalGate,
    PlannedLint,
    Violation,
)
from rlconsole.launch.planning.values import REMOTE, Values, checked, configured
from rlconsole.results import sources
from rlconsole.results.sources import RunInfo
from rlconsole.text import hash_of

MAX_RUNS = 64
MAX_SCRIPT = 4 << 20
SWEEP_DAYS = 7
_INCIDENTAL = ("cluster", "retries", "finalists", "name", "output", "workspace", "gpu", "partition")
"""Keys that do not make a run another experiment."""
PLAIN_VALUES = "plain-values"
NO_SHELL = "no-shell"
FOLDER = "folder"
READS_CHECKPOINT = "reads-checkpoint"
_VARIABLE = re.compile(r"\$(?:\{?[A-Za-z_]\w*|\()")
UNDECIDED = "undecided-launch"
_SYNTAX = re.compile(r"""[;&|<>`$'"\\]""")


def _script_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SCRIPT + 1)
    except OSError as error:
        raise UserError(path, f"cannot be read ({error.strerror})", "Check its permissions.") from None
    if len(data) > MAX_SCRIPT or b"\0" in data or not data.strip():
        raise UserError(path, "it is empty, binary or too large for a batch script", "Check the path.")
    return data.decode(errors="surrogateescape")


def _breaks(rule: RecipeRule, look: Values) -> bool:
    return phrases.holds(rule.when, look) and not phrases.holds(rule.require, look)


def _rules(recipe: Recipe, look: Values) -> Iterator[tuple[bool, Violation]]:
    """Each with whether it only warns."""
    for name, rule in recipe.rules.items():
        if _breaks(rule, look):
            yield rule.prefer, Violation(name, phrases.fill(rule.message, look))
    for name, key in recipe.keys.items():
        # They are quoted here, but a launcher goes on to write them into an ssh command and a batch script.
        if key.type not in ("words", "text"):
            continue
        words = shlex.split(look(name)) if key.type == "words" else [look(name)]
        if recipe.runs_on == "launcher" and any(_SYNTAX.search(word) and word in look("command") for word in words):
            yield False, Violation(PLAIN_VALUES, f"{name} holds shell syntax, which the launcher may pass to a shell.")


def _not_passed_on(recipe: Recipe, given: Mapping[str, str]) -> Iterator[tuple[bool, Violation]]:
    """A recipe inherits these keys from `_training`, whether or not its command takes them."""
    defaults = [key.default for key in recipe.keys.values()]
    entries = itertools.chain(recipe.command, recipe.folder, *recipe.env.values(), *defaults)
    used = set(re.findall(r"\w+", " ".join([*entries, recipe.script])))
    for name in ("checkpoint", "seed", "args"):
        if given.get(name) and name in recipe.keys and name not in used:
            said = f"{recipe.name} does not pass {name} on to the job. Use it in the recipe's command."
            if name == "checkpoint":  # the run would start anew, and be taken for a continuation
                yield False, Violation(READS_CHECKPOINT, said)
            else:
                yield True, Violation("unused-key", said)


def _with_unexpanded(plan: LaunchPlan) -> LaunchPlan:
    """No shell sees a launch. A path that counts on one is wrong, and another word may be meant for the job."""
    places = [plan.call.folder, plan.code.sync_to, plan.checkpoints, *plan.folders, *plan.files]
    places += [plan.values.get("script", ""), *(gate.call.folder for gate in plan.gates)]
    fix = "Write it out, or begin it with ~/."
    broken = [
        Violation(NO_SHELL, f"{place} would be taken as it is written, since no shell expands it. {fix}")
        for place in dict.fromkeys(places)
        if _VARIABLE.search(place)
    ]
    # A word with a space in it is usually a command for a shell, as after --wrap.
    words = [word for word in (*plan.call.env.values(), *plan.call.argv) if word not in places and " " not in word]
    warnings = [
        Violation(NO_SHELL, f"{word} is passed on as it is written, since no shell expands it.")
        for word in dict.fromkeys(words)
        if re.search(r"\$\{?[A-Z_]{2,}\b", word)
    ]
    return replace(plan, broken=(*plan.broken, *broken), warnings=(*plan.warnings, *warnings))


def _gates(recipe: Recipe, look: Values) -> Iterator[LocalGate]:
    for name, check in recipe.checks.items():
        if phrases.holds(check.when, look):
            env = {variable: phrases.first(entries, look) for variable, entries in check.env.items()}
            call = Call(phrases.first(check.folder, look), env, tuple(phrases.words(check.command, look)))
            yield LocalGate(name, call, check.prints, check.trains)


def _wandb(recipe: Recipe, request: LaunchRequest, look: Values) -> Literal["needed", "preferred", ""]:
    """What the rule asks of the settings, it asks of the run too. Saying purpose=real makes a preference a need."""
    rule = recipe.rules.get(WANDB_RULE)
    if rule is None or WANDB_RULE in request.waive or not phrases.holds(rule.when, look):
        return ""
    if rule.prefer and not look("given.purpose"):
        return "" if _breaks(rule, look) else "preferred"  # the plan has warned of a breach already
    return "needed"


def _lints(described: Mapping[str, recipes.RecipeLint], look: Values) -> Iterator[PlannedLint]:
    for name, lint in described.items():
        ranks, least = (
            int(phrases.amount(phrases.first(entries, look)) or 1) for entries in (lint.ranks, lint.min_size)
        )
        if path := phrases.first(lint.path, look):
            words = tuple(phrases.words(lint.words, look))
            yield PlannedLint(
                name, lint.kind, path, words, ranks, least, lint.pattern, phrases.fill(lint.message, look)
            )


class LaunchPlanner:
    """Keeps one id, and what it has read, for as long as a form is being filled in."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._config = fleet.config
        self._id = f"{time.strftime('%m%d-%H%M')}-{os.urandom(2).hex()}"
        self.recipe: Callable[[str], Recipe] = functools.cache(functools.partial(load_recipe, fleet.config.folder))
        self._tree = functools.lru_cache(8)(trees.read)
        self._matched: Callable[[str], RunInfo] = functools.lru_cache(4)(functools.partial(sources.load, fleet))
        self._launches = functools.cache(Launches(fleet.config).all)
        self._contracts = functools.cache(functools.partial(load_contracts, fleet.config.folder))

    def plans(self, request: LaunchRequest) -> list[LaunchPlan]:
        recipe = self.recipe(request.recipe)
        names = {
            *recipe.rules,
            *recipe.checks,
            *recipe.lints,
            PLAIN_VALUES,
            NO_SHELL,
            FOLDER,
            UNDECIDED,
            READS_CHECKPOINT,
        }
        if unknown := next((name for name in request.waive if name not in names), None):
            raise UserError(unknown, f"{recipe.name} has no such rule to waive", suggest(unknown, names))
        if both := next((name for name in request.sweep if name in request.given), None):
            raise UserError(both, "it has a value and is swept too", "Give it one way.")
        axes = {
            name: list(dict.fromkeys(checked(recipe, {name: value})[name] for value in values))
            for name, values in request.sweep.items()
        }
        grid = list(itertools.islice(itertools.product(*axes.values()), MAX_RUNS + 1))
        if len(grid) > MAX_RUNS:
            raise UserError("sweep", f"it has more than {MAX_RUNS} runs", "Launch it in parts.")
        info = self._matched(request.match) if request.match else None
        given = checked(recipe, (match.taken(recipe, info) if info else {}) | request.given)
        runs = [given | dict(zip(axes, point, strict=True)) for point in grid]
        ids = [self._id] if len(runs) == 1 else [f"{self._id}-{number}" for number in range(1, len(runs) + 1)]
        looks: list[Values] = []
        looks += [self._values(recipe, run, ident, looks) for run, ident in zip(runs, ids, strict=True)]
        plans = [self._plan(recipe, request, run, look, info) for run, look in zip(runs, looks, strict=True)]
        related = tuple(self._with_earlier(recipe, runs[0], looks))
        plans = [_with_unexpanded(replace(plan, warnings=plan.warnings + related)) for plan in plans]
        if len({plan.checkpoints for plan in plans if plan.checkpoints}) == 1 < len(plans):
            raise UserError(
                "sweep", f"its runs would share {plans[0].checkpoints}", "Leave their names and folders out."
            )
        return plans

    def _with_earlier(self, recipe: Recipe, given: dict[str, str], looks: list[Values]) -> Iterator[Violation]:
        """A sweep is often launched one run at a time. That these belong together is a guess, so it only warns."""
        since = time.time() - SWEEP_DAYS * 86400
        recent = [
            launch for launch in self._launches() if launch.recipe == recipe.name and launch.job and launch.at > since
        ]
        for name, rule in recipe.rules.items():
            if not rule.across or any(_breaks(rule, look) for look in looks):
                continue
            jobs = []
            sweep = list(looks)
            for launch in recent:
                keys = {*given, *launch.given} - {*rule.across, *_INCIDENTAL}
                with contextlib.suppress(UserError):  # the recipe may have changed since
                    theirs = self._values(recipe, launch.given, launch.id, ())
                    if all(theirs.own(key) == looks[0].own(key) for key in keys):
                        jobs.append(launch.job)
                        sweep.append(theirs)
            if jobs and _breaks(rule, look := self._values(recipe, given, self._id, sweep)):
                said = f"With job {', '.join(jobs[-5:])} of the last {SWEEP_DAYS} days, this looks like a sweep."
                yield Violation(name, f"{said} {phrases.fill(rule.message, look)}")

    def _cluster(self, recipe: Recipe, name: str, *, named: bool) -> ClusterConfig | None:
        """A recipe's own default gives way to the only cluster that fits. A plain host is never a guess for Slurm."""
        clusters = {cluster.name: cluster for cluster in self._config.clusters}
        if name in clusters or named or recipe.runs_on == "here":
            return clusters.get(name)
        fitting = [
            cluster for cluster in clusters.values() if (cluster.scheduler == "none") == (recipe.hosts == "plain")
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _values(self, recipe: Recipe, given: Mapping[str, str], ident: str, sweep: Sequence[Values]) -> Values:
        chosen = configured(self._config, recipe) | dict(given)
        facts: dict[str, Callable[[], str]] = {"id": lambda: ident}
        look = Values(recipe, chosen, facts)
        asked = look.own("cluster")
        cluster = self._cluster(recipe, asked, named="cluster" in chosen)
        here = bool(cluster.is_local if cluster else not self._config.clusters and recipe.hosts == "any")
        plain = cluster.scheduler == "none" if cluster else recipe.hosts == "plain"

        def across(name: str) -> list[str]:
            return list(dict.fromkeys(member(name) for member in sweep))

        def text_of(name: str) -> str:
            return "" if (path := look.own(name)).startswith(REMOTE) or not path else _script_text(path)

        def place_of(name: str) -> str:
            if (path := look.own(name)).startswith(REMOTE) or here or not cluster or not path:
                return re.sub("^-", "./-", path.removeprefix(REMOTE))
            return posixpath.join(posixpath.dirname(look("job_script")), posixpath.basename(path))

        def changed_python() -> str:
            found = self._code(recipe, look).trees.values()
            paths = [f"{tree.path}/{name}" for tree, names in found for name in names or tree.last_commit]
            return shlex.join(path for path in paths if path.endswith(".py") and os.path.isfile(path))

        facts |= {
            "cluster": lambda: cluster.name if cluster else asked,
            "cluster.here": lambda: "yes" if here else "",
            "cluster.plain": lambda: "yes" if plain else "",
            "job_script": lambda: phrases.first(recipe.script_path, look),
            "command": lambda: " ".join(phrases.words(recipe.command, look)),
            "changed.python": changed_python,
        }
        for name, key in recipe.keys.items():
            facts[f"sweep.{name}"] = functools.partial(lambda name: str(len(across(name))), name)
            facts[f"all.{name}"] = functools.partial(lambda name: ",".join(across(name)), name)
            if key.type == "file":
                facts |= {name: functools.partial(place_of, name), f"{name}.text": functools.partial(text_of, name)}
        return look

    def _code(self, recipe: Recipe, look: Values) -> CodeUpload:
        code = recipe.code
        found = {}
        hashes: dict[str, str] = {}
        wanted = phrases.words(code.files, look)
        compared = phrases.words(code.compare, look)
        sync_to = phrases.first(code.sync_to, look)
        shared = bool(code.shared) and phrases.holds(code.shared, look)
        for prefix, entries in code.trees.items():
            tree = self._tree(os.path.abspath(os.path.expanduser(phrases.first(entries, look))))
            found[prefix] = tree, tree.intended(prefix, wanted)
            # A clean checkout is known by the files of its last commit.
            committed = [name for name in tree.last_commit if name not in tree.modified and not shared]
            names = trees.matching(found[prefix][1], compared) or trees.matching(committed, compared)
            hashes |= {posixpath.normpath(f"{prefix}/{name}"): digest for name, digest in tree.hashes(names).items()}
        dirty = [path for prefix, (_, names) in found.items() for name in names for path in (name, f"{prefix}/{name}")]
        if sync_to and (idle := next((pattern for pattern in wanted if not trees.matching(dirty, [pattern])), None)):
            raise UserError(idle, "no uncommitted file matches it", "Check it against 'git status'.")
        return CodeUpload(found, hashes, sync_to, shared)

    def _contract(self, recipe: Recipe, look: Values) -> Contract | None:
        if not recipe.contract:
            return None
        if (contract := self._contracts().get(recipe.contract)) is None:
            cause = f"its contract, {recipe.contract}, does not exist"
            raise UserError(recipe.name, cause, suggest(recipe.contract, self._contracts()))
        own = {name: phrases.first(entries, look) for name, entries in recipe.expect.items()}
        if unread := next((name for name in own if name not in contract.patterns), None):
            raise UserError(recipe.name, f"it expects '{unread}', which its contract does not read", "Add it there.")
        expect = contract.expect | {name: tuple(filter(None, text.split("|"))) for name, text in own.items()}
        wandb = contract.wandb and look("env.WANDB_MODE") not in ("disabled", "offline")
        return replace(contract, expect={name: values for name, values in expect.items() if values}, wandb=wandb)

    def _files(self, recipe: Recipe, look: Values) -> tuple[dict[str, str], dict[str, str]]:
        """Every script in hand by the path that the job has it at, and those of them that must be written there."""
        named = [name for name, key in recipe.keys.items() if key.type == "file" and look(f"{name}.text")]
        texts = {look(name): look(f"{name}.text") for name in named}
        written = {look(name): texts[look(name)] for name in named if look(name) != look.own(name)}
        if recipe.script:
            try:
                written[look("job_script")] = phrases.script(recipe.script, look)
            except ValueError as error:
                fix = "Use letters, digits and . _ - : / only."
                raise UserError(str(error), "it cannot stand in an #SBATCH line", fix) from None
        return texts | written, written

    def _plan(
        self, recipe: Recipe, request: LaunchRequest, given: dict[str, str], look: Values, info: RunInfo | None
    ) -> LaunchPlan:
        if missing := next((name for name, key in recipe.keys.items() if key.required and not look(name)), None):
            raise UserError(recipe.name, f"it needs {missing}=", recipe.keys[missing].about)
        program, condition = phrases.parts(recipe.command[0] if recipe.command else "")
        if phrases.holds(condition, look) and (
            gap := next((key for key in phrases.names(program) if not look(key)), None)
        ):
            raise UserError(recipe.name, f"it needs {gap}=", "Give it a value, or leave it out for its default.")
        if not (argv := tuple(phrases.words(recipe.command, look))):
            raise UserError(recipe.name, "these values leave its command empty", "Give the keys that it names.")
        judged = [*_rules(recipe, look), *_not_passed_on(recipe, given)]
        code = self._code(recipe, look)
        texts, written = self._files(recipe, look)
        scripts = [path for path in (look("job_script"), look("script")) if path]
        if (tasks := given.get(arrays.KEY)) and arrays.KEY not in recipe.keys:
            argv = arrays.narrowed(argv, scripts, tasks)
        script = next((texts[word] for word in argv if word in texts), "")
        linted, unlinted = lints.of_texts(_lints(recipe.lints, look), texts)
        comparison = match.compared(recipe, info, look) if info else ()
        warnings = [violation for warns, violation in judged if warns]
        unused = (name for name in given if name not in (*recipe.keys, arrays.KEY) and not name.startswith("env."))
        warnings += [Violation("unused-key", f"{recipe.name} has no use for {name}.") for name in unused]
        for tree, intended in code.trees.values():
            if left := [name for name in (*tree.modified, *tree.untracked) if name not in intended]:
                more = " and more" if len(left) > 3 else ""
                said = f"{tree.path}: {', '.join(left[:3])}{more} will not be sent."
                warnings.append(Violation("files-left", f"{said} Name what is meant with files=."))
        for name, ours, theirs, _ in (row for row in comparison if row[3] is False):
            warnings.append(Violation("mismatch", f"{name} is {ours} here, and {theirs} in {request.match}."))
        folder = phrases.first(recipe.folder, look)
        local = {name: look.own(name) for name, key in recipe.keys.items() if key.type in ("folder", "file")}
        if look("cluster.here") and folder and not folder.startswith("~"):
            folder = os.path.abspath(folder)
            local |= {"folder": folder} if recipe.folder == ("{{folder}}",) else {}
        commits = [tree.commit for tree, _ in code.trees.values()]
        own_scripts = [look(f"{name}.text") for name in local]
        return LaunchPlan(
            id=look("id"),
            recipe=recipe,
            request=request,
            given=given | local | ({"cluster": look("cluster")} if recipe.runs_on != "here" else {}),
            values={name: look(name) for name in recipe.keys},
            cluster=look("cluster"),
            plain=bool(look("cluster.plain")),
            call=Call(folder, look.environment(), argv),
            files=written,
            generated=look("job_script") if recipe.script else "",
            gates=tuple(_gates(recipe, look)),
            lints=unlinted,
            code=code,
            contract=self._contract(recipe, look),
            name=phrases.first(recipe.job_name, look),
            needs_ledger=bool(recipe.needs_ledger) and phrases.holds(recipe.needs_ledger, look),
            artifacts=phrases.first(recipe.artifacts, look),
            checkpoints=phrases.first(recipe.checkpoints, look),
            scalars=tuple(phrases.words(recipe.scalars, look)),
            long_wait=phrases.first(recipe.long_wait, look),
            basis=hash_of((recipe, commits, code.hashes, own_scripts)),
            effective=match.expected(recipe, look),
            comparison=comparison,
            broken=(*(violation for warns, violation in judged if not warns), *linted),
            warnings=tuple(warnings),
            array=arrays.tasks_of(argv, scripts, look("env.SBATCH_ARRAY_INX"), script),
            folders=tuple(phrases.words(recipe.makes, look)),
            results=tuple(_lints(recipe.results, look)),
            wandb=_wandb(recipe, request, look),
        )
