"""Where a run is stuck: the stacks of its processes on all of its nodes, with the identical ones grouped."""

import base64
import json
import posixpath
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rlconsole.cluster.job import Job
from rlconsole.cluster.probe_session import source
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.errors import Refused, Unreachable
from rlconsole.fleet.runs.describe import Line
from rlconsole.fleet.runs.run import Run
from rlconsole.probe.stacks import MARKER, VARIABLE
from rlconsole.probe.wire import Message
from rlconsole.secrets import mask, says_secret

SECONDS = 70
MAX_COMMAND = 200
MAX_NODE_BYTES = 32 << 20
SHOWN_STACKS = 30
SHOWN_PROCESSES = 8
_MODULES = ("wire", "keeper", "processes", "stacks")
# One line, since Slurm's accounting keeps a step's command line.
_LOADER = (
    "import json, os, sys; "
    "[exec(code, vars(sys.modules.setdefault(name, type(os)(name)))) "
    f"for name, code in json.loads(os.environ['{VARIABLE}'])]; "
    "sys.modules['rlconsole.probe.stacks'].main()"
)
_STATES = {"R": "running", "S": "sleeping", "D": "in uninterruptible I/O", "T": "stopped", "t": "stopped by a debugger"}
# A thread that runs only such code is housekeeping, which some ranks have and others lack.
_HOUSEKEEPING = re.compile(
    r"^<frozen |/lib/python[\d.]+t?/(?!(?:site|dist)-packages/)"
    r"|/(?:tqdm|wandb|tensorboardX?|sentry_sdk|ray/_private|torch/_inductor/compile_worker|vllm/usage)/"
)
_NOT_PERMITTED = re.compile(r"(?i)permission|not permitted")
_INSTALL = "Run 'pip install py-spy' in the job's environment. The job need not start again."
_PERMIT = (
    "Ask the site for kernel.yama.ptrace_scope=0, or have the trainer call prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY). "
    "Or add faulthandler.register(signal.SIGUSR2) to it, and that signal prints its stacks in the log."
)


@dataclass(frozen=True)
class StackProcess:
    """One process of a run."""

    node: str
    pid: int
    rank: int | None
    command: str


@dataclass(frozen=True)
class Stack:
    """Where some processes are."""

    processes: tuple[StackProcess, ...]
    frames: tuple[str, ...]
    """The innermost first. Those of other threads follow the main thread's, each behind its thread's name."""
    is_python: bool
    """If not, the one frame is what /proc tells."""
    is_odd: bool = False
    """More processes of the same program are elsewhere."""


@dataclass(frozen=True)
class Stacks:
    """A run's stacks, the odd ones first, and what is missing from them."""

    stacks: tuple[Stack, ...]
    notes: tuple[str, ...]


def _command(argv: Sequence[str]) -> str:
    """Masked before it is cut, since half a secret would no longer be known for one."""
    words = [posixpath.basename(argv[0]) if " " not in argv[0] else argv[0], *argv[1:]]
    for index, word in enumerate(argv):
        name, has_value, _ = word.partition("=")
        if says_secret(re.sub(r"\W", "_", name.lstrip("-+")).upper()):
            if has_value:
                words[index] = f"{name}=…"
            elif word.startswith("-") and index + 1 < len(words):
                words[index + 1] = "…"
    return " ".join(mask(" ".join(words)).split())[:MAX_COMMAND]


def _frames(thread: Message) -> tuple[str, ...]:
    return tuple(f"{name} ({short or path}:{line})" for name, path, short, line in thread["frames"])


def _place(process: Message) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    """What equal stacks have in common, and the frames to show. Threads' names and order differ between ranks."""
    if not process.get("threads"):
        state = _STATES.get(process["state"], f"in state {process['state']}")
        waits_in = f", in the kernel's {process['waits_in']}" if process["waits_in"] not in ("", "0") else ""
        return ((process["program"], state, waits_in),), (state + waits_in,)
    main, *others = process["threads"]
    working = {
        _frames(thread): thread["name"] or "thread"
        for thread in others
        if not all(_HOUSEKEEPING.search(path) for _, path, _, _ in thread["frames"])
    }
    named = (f"[{working[frames]}] {frame}" for frames in sorted(working) for frame in frames)
    return (_frames(main), *sorted(working)), (*(_frames(main) or ["no Python code"]), *named)


def _program(process: StackProcess) -> str:
    """Ranks of one program differ only in numbers. Ray adds the running method to its actors' titles."""
    command = process.command.partition(".")[0] if process.command.startswith("ray::") else process.command
    return re.sub(r"\d+", "", command)


def group(answers: dict[str, Message]) -> tuple[Stack, ...]:
    members: dict[object, list[StackProcess]] = defaultdict(list)
    shown: dict[object, tuple[tuple[str, ...], bool]] = {}
    for node, answer in sorted(answers.items()):
        for process in answer["processes"]:
            place, frames = _place(process)
            members[place].append(StackProcess(node, process["pid"], process["rank"], _command(process["argv"])))
            shown.setdefault(place, (frames, bool(process.get("threads"))))
    largest: Counter[str] = Counter()
    for processes in members.values():
        largest |= Counter(map(_program, processes))
    stacks = []
    for key, processes in members.items():
        processes.sort(key=lambda process: (process.rank or 0, process.node, process.pid))
        is_odd = any(largest[_program(process)] > len(processes) for process in processes)
        stacks.append(Stack(tuple(processes), *shown[key], is_odd))
    return tuple(sorted(stacks, key=lambda stack: (not stack.is_odd, not stack.is_python, len(stack.processes))))


def read_answers(printed: str) -> dict[str, Message]:
    """By node. One whose answer was cut short has none."""
    chunks: dict[str, list[str]] = defaultdict(list)
    for node, chunk in re.findall(rf"{MARKER} (\S+) (\S+)$", printed, re.MULTILINE):
        chunks[node].append(chunk)
    answers = {}
    for node, parts in chunks.items():
        try:
            packed = base64.b64decode("".join(parts))
            answers[node] = json.loads(zlib.decompressobj().decompress(packed, MAX_NODE_BYTES))
        except (ValueError, zlib.error):
            continue
    return answers


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - SHOWN_PROCESSES
    return ", ".join(names[:SHOWN_PROCESSES]) + (f" and {rest} more" if rest > 0 else "")


def _notes(answers: dict[str, Message]) -> Iterator[str]:
    nodes: dict[str, list[str]] = defaultdict(list)
    for node, answer in sorted(answers.items()):
        said = []
        if not answer["processes"]:
            said.append("no process of the job was found.")
        elif not any(process["python"] for process in answer["processes"]):
            said.append("no Python process was found, so this is what /proc tells.")
        elif not answer["has_spy"]:
            said.append(f"py-spy was not found, so this is what /proc tells. {_INSTALL}")
        for error in (process["error"] for process in answer["processes"] if "error" in process):
            if _NOT_PERMITTED.search(error):
                said.append(f"py-spy is not permitted to read a process, so this is what /proc tells. {_PERMIT}")
            else:
                said.append(f"py-spy could not read a process: {mask(error).rstrip('.')}. A newer py-spy may.")
        if answer["left_out"]:
            said.append(f"{answer['left_out']} more processes were left out.")
        for text in list(dict.fromkeys(said))[:SHOWN_PROCESSES]:
            nodes[text].append(node)
    return (f"On {_listed(names)}, {text}" for text, names in nodes.items())


def _ask(scheduler: Scheduler, job: Job) -> tuple[dict[str, Message], str]:
    """Each node's answer, and why some gave none."""
    connection = scheduler.connection
    modules = [(f"rlconsole.probe.{name}", source(name)) for name in _MODULES]
    program = json.dumps([("rlconsole", ""), ("rlconsole.probe", ""), *modules])
    whose = json.dumps(job.process.identity if job.process else job.raw_id)
    nodes = scheduler.nodes_of(job)
    argv = scheduler.on_each_node(job, nodes, [connection.expand(connection.config.python), "-ISc", _LOADER, whose])
    output = scheduler.run(["env", f"{VARIABLE}={program}", *argv], repeatable=False, seconds=SECONDS)
    answers = read_answers(output.out)
    if len(answers) >= len(nodes):
        return answers, ""
    silent = _listed([node for node in nodes if node not in answers])
    return answers, f"{silent} gave no answer ({mask(output.complaint) if output.err.strip() else 'it was cut short'})"


def take_stacks(scheduler: Scheduler, run: Run) -> Stacks:
    """Blocks for some seconds, and about a minute at most for each running job. It changes nothing."""
    run.lead.check_own()
    jobs = [job for job in run.jobs if job.state == "RUNNING"]
    if not jobs:
        raise Refused(run.name, f"it is {run.lead.state}, so it has no processes", "Read its log instead.")
    answers: dict[str, Message] = {}
    troubles = []
    for job in jobs:
        answered, trouble = _ask(scheduler, job)
        for node, answer in answered.items():
            earlier = answers.get(node, {}).get("processes", [])
            answers[node] = answer | {"processes": [*earlier, *answer["processes"]]}
        if trouble:
            troubles.append(trouble)
    if not answers:
        raise Unreachable(run.name, troubles[0], "Try again, or open a shell in the allocation and run 'py-spy dump'.")
    return Stacks(group(answers), (*(f"{trouble}." for trouble in troubles), *_notes(answers)))


def _who(process: StackProcess) -> str:
    where = f"{process.node} pid {process.pid}"
    return where if process.rank is None else f"rank {process.rank} ({where})"


def stack_lines(found: Stacks) -> list[Line]:
    lines: list[Line] = [("Note", note, "warning") for note in found.notes]
    for stack in found.stacks[:SHOWN_STACKS]:
        count = len(stack.processes)
        label = "1 process" if count == 1 else f"{count} processes"
        who = _listed([_who(process) for process in stack.processes])
        lines.append(
            (f"▲ {label}", f"{who}: unlike the others", "warning bold") if stack.is_odd else (label, who, "bold")
        )
        lines.append(("", stack.processes[0].command, "muted"))
        lines += [("", f"  {frame}", "") for frame in stack.frames]
    if len(found.stacks) > SHOWN_STACKS:
        lines.append(("Note", f"{len(found.stacks) - SHOWN_STACKS} more stacks are in 'rlconsole stacks --json'.", ""))
    return lines
