"""Lines that tell of a failure, whichever trainer printed them. What they add up to is a verdict's job."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

import re2  # type: ignore[import-untyped]

from rlconsole.config.formats import patterns
from rlconsole.probe.wire import to_bytes
from rlconsole.secrets import mask
from rlconsole.trainers.base import Marker
from rlconsole.trainers.failures import last_words
from rlconsole.trainers.failures.margins import Message, without_margins
from rlconsole.trainers.failures.signatures import COMMON_TEXTS, WEIGHTS, Rank, SignatureHit, Signatures, Weight
from rlconsole.trainers.parsing.voices import Voice

Kind = Literal["exception", "message", "wrapper", "slurm"]
MAX_HEADLINE = 400
MARKER_WIDTH = 2000


@dataclass
class Problem:
    """A line that may show why a job failed."""

    kind: Kind
    cause: str
    headline: str
    offset: int = 0
    at: float = 0
    fatal: bool = False
    """The line itself says that the process is going down."""
    aside: bool = False
    """Printed by a worker, a thread or a logger, where it may have been caught."""
    chained: bool = False
    """Raised while the one before it was being handled."""
    steps_after: int = 0
    voice: Voice = "main"
    open_step: int | None = None
    """The step that was printed before it, and that only a later line closes."""
    signature: str = ""
    """The key of the failure signature that it matched."""
    rank: Rank = "plain"
    node: str = ""
    traced: bool = False
    """It ends a traceback."""
    awaits_detail: bool = False
    in_passing: bool = False
    """Nothing but its wording suggests a failure, so it counts only among the log's last lines."""

    @property
    def is_mere_report(self) -> bool:
        """All that is known of the line is that it reports some error."""
        return (self.kind, self.cause, self.rank, self.aside) == ("message", "exception", "vague", True)

    def is_known_as(self, hit: SignatureHit) -> None:
        self.cause = hit.signature.cause
        self.signature = hit.signature.key
        self.rank = hit.signature.rank
        self.node = (hit.found.groupdict().get("node") or self.node)[:200]


_SLURM_REASONS = {
    "DUE TO TIME LIMIT": "time_limit",
    "DUE TO PREEMPTION": "preempted",
    "DUE TO JOB REQUEUE": "preempted",
    "DUE TO NODE FAILURE": "node_failure",
    "Node failure on": "node_failure",
    "kill event": "host_oom",
    "Out Of Memory": "host_oom",
    "DUE to SIGNAL": "signal",
    "CANCELLED AT": "cancelled",
}
_SLURM = re.compile(
    r"\*\*\* (?:JOB|STEP) \S+ ON \S+ (?:CANCELLED AT|FAILED).*|Detected \d+ oom[-_]kill event.*"
    r"|srun: error: (?:Node failure on .*|.*: Out Of Memory)"
)
# A job's own line names the node of its script, which need not be the one that failed.
_SLURMS_NODE = re.compile(r"srun: error: (?:Node failure on )?(\w[\w.-]*)(?:$|: task)")
_RAYS_NODE = re.compile(r"ray::.{0,300}?\(pid=\d+, ip=([\w.:]+)")
_EXCEPTION = re.compile(
    r"(?:[A-Za-z_]\w*\.)*(?:\w*(?:Error|Exception|Interrupt)|RolloutStall)(?:\(\w+\))?"
    r"(?::(?: .*)?|\((?:\d+, )?['\"].*\))?$"
)
_ANY_EXCEPTION = re.compile(
    r"(?:[A-Za-z_]\w*\.)*[A-Z][a-z]\w+(?:: .*)?$(?<!:)|(?:[A-Za-z_]\w*\.)+(?:\w*error|timeout): "
)
_WRAPPERS = re.compile(
    r"RayTaskError|ActorDiedError|RayActorError|ActorUnavailableError|WorkerCrashedError|ChildFailedError"
    r"|ExceptionGroup|ProcessRaisedException|CalledProcessError|CheckpointException|InstantiationException"
    r"|Engine (?:core initialization failed|process failed to start)|Engine(?:Dead|Generate)Error|JobException"
    r"|WorkerProc initialization failed|RetryError|BrokenProcessPool|Caught \w+ in DataLoader worker"
)
# A trainer's or a launcher's own words for its death. The reason is on another line.
_GIVING_UP = (
    "Error executing job with overrides",
    "Train loop failed at global_step",
    "Generator startup failed:",
    "RL job failed:",
    "[RLJobRunner] Crash detected",
    "Exiting main process due to a failure",
)
_DRIVERS_WORDS = ("Error in async loop:", *_GIVING_UP)
_HARMLESS = re.compile(
    r"^\++ |\b[Rr]etrying\b|[Ww]ill retry|retry loop|this is not a failure|^\s*(?:raise|echo) "
    r"|^[│┃]|^\[(?:prompt|response|completion)\] "  # a table's cell or a printed rollout
)
_WARNING = re.compile(r"\[Warning\]|Warning: ")
# A launcher's or a script's word that something else has failed.
_NO_NEWS = re.compile(
    r"exitcode: |exits with return code|Traceback \(most|Killing subprocess|Terminated"
    r"|^srun: error: \S+ tasks? |There was an error running|^\S+ FAILED$|^Root Cause|: line \d+: `|HYDRA_FULL_ERROR"
    r"|(?i:(?:job|script|training|command) .{0,40}failed|(?:failed|exited) with (?:exit |return )?(?:code|status))"
    r"|failure stack trace|Received sigquit|^(?:During|The above)"
)
TRACEBACK = "Traceback (most recent call last)"
_WORDS = ("During handling", "the direct cause", "CANCELLED AT", "kill event", "what():", *_GIVING_UP)
ERROR_LINE = (
    r"Traceback \(most|\w(?:Error|Exception)(?:\(\w+\))?:|KeyboardInterrupt|\b(?:ERROR|FATAL|CRITICAL)\b|\[Error\]"
    r"|\berror:|CANCELLED AT|Segmentation fault|out of memory|Error executing job|Could not override|operation timeout"
    r"|what\(\):|NCCL WARN"
)
"""What the log pane's next-error key stops at."""


def _texts(signatures: Signatures) -> list[str]:
    """Without those that hold another."""
    texts = dict.fromkeys((*COMMON_TEXTS, *_WORDS, *signatures.texts(any_case=False)))
    return [text for text in texts if not any(other != text and other in text for other in texts)]


def _in_any_case(signatures: Signatures) -> str:
    texts = signatures.texts(any_case=True)
    return f"(?i:{'|'.join(map(re.escape, texts))})" if texts else ""


@functools.lru_cache(maxsize=8)
def markers(signatures: Signatures) -> tuple[Marker, ...]:
    found = [Marker(TRACEBACK, lines=200, until="Error: ", width=MARKER_WIDTH), last_words.MARKER]
    found += [Marker(text, width=MARKER_WIDTH) for text in _texts(signatures)]
    if pattern := _in_any_case(signatures):
        found.append(Marker("\n", pattern=pattern, width=2 * MARKER_WIDTH))  # every line has to be looked at
    return tuple(found)


@functools.lru_cache(maxsize=8)
def _sieve(signatures: Signatures) -> re2.Set:
    """Passes the lines that a marker would, in one pass. Most lines that are read are steps."""
    sieve = re2.Set.SearchSet()
    texts = (*_texts(signatures), "RolloutStall", "*** ", "CRITICAL")
    for pattern in filter(None, (*map(re2.escape, texts), _in_any_case(signatures), last_words.COMPLAINT)):
        sieve.Add(pattern.encode(errors="replace"))
    sieve.Compile()
    return sieve


def find_problem(voice: Voice, line: str, signatures: Signatures, *, in_traceback: bool = False) -> Problem | None:
    if line[0] == " " and "what()" not in line and (in_traceback or not signatures.own):
        return None
    if not (in_traceback or _sieve(signatures).Match(to_bytes(line))):
        return None
    problem = _in_line(line, signatures, in_traceback)
    if problem is None or voice == "main":
        return problem
    if problem.is_mere_report and (voice == "worker" or problem.in_passing):
        return None
    if voice == "worker" and (problem.kind == "slurm" or problem.cause in ("cancelled", "time_limit")):
        return None  # these would pass a crash off as an expected end
    problem.voice = voice
    # A driver inside Ray echoes the model too, and its death is reported without a prefix. Its own words still count.
    own_words = voice == "actor" and (problem.kind == "slurm" or any(text in line for text in _DRIVERS_WORDS))
    if not own_words:
        problem.fatal = False
        problem.aside = True
    return problem


def _in_line(line: str, signatures: Signatures, in_traceback: bool) -> Problem | None:
    if ("***" in line or "kill" in line or "srun" in line) and (match := _SLURM.search(line)):
        cause = next((cause for text, cause in _SLURM_REASONS.items() if text in match[0]), "signal")
        named = _SLURMS_NODE.match(match[0])
        headline = match[0][:MAX_HEADLINE]
        return Problem("slurm", cause, headline, fatal="*** STEP" not in match[0], node=named[1] if named else "")
    problem = _in_text(line, signatures, in_traceback)
    if problem and len(line) > MAX_HEADLINE:  # what a cut leaves of a secret would not be recognised
        return _in_text(mask(line), signatures, in_traceback) or problem
    return problem


def _headline(text: str, hits: list[SignatureHit]) -> str:
    """A long line keeps its start, and the part that was recognised."""
    start, end = hits[0].found.span() if hits else (0, 0)
    kept = MAX_HEADLINE // 4
    if len(text) > MAX_HEADLINE and end > MAX_HEADLINE and start > 2 * kept:
        text = f"{text[:kept]} … {text[start - kept :]}"
    return text.strip()[:MAX_HEADLINE]


def _in_text(line: str, signatures: Signatures, in_traceback: bool) -> Problem | None:
    message = without_margins(line)
    start = message.text[:MAX_HEADLINE]
    is_exception = bool(
        _EXCEPTION.match(start) or (in_traceback and not message.is_logged and _ANY_EXCEPTION.match(start))
    )
    if not (is_exception and in_traceback) and (
        _HARMLESS.search(start) or (not is_exception and _HARMLESS.search(line))
    ):
        return None
    hits = signatures.matching(line, message.text)
    if start[0].isspace():  # most likely a program's source, in a traceback
        hits = [hit for hit in hits if hit.signature in signatures.own]
    if is_exception:
        return _of_exception(message, hits, in_traceback)
    if _WARNING.search(line):
        hits = [hit for hit in hits if hit.signature.rank == "decisive"]
    elif any(text in line for text in _GIVING_UP[1:]) or message.text.startswith(_GIVING_UP[0]):
        return Problem("wrapper", "exception", start, fatal=True)
    problem = _of_message(line, message, hits)
    return None if problem and problem.is_mere_report and _NO_NEWS.search(line) else problem


def _of_exception(message: Message, hits: list[SignatureHit], in_traceback: bool) -> Problem | None:
    text = message.text
    if not in_traceback and _WARNING.search(text, 0, MAX_HEADLINE):
        return None
    hits = [hit for hit in hits if not _is_only_an_error(hit)]
    kind: Kind = "wrapper" if _WRAPPERS.search(text, 0, MAX_HEADLINE) else "exception"
    problem = Problem(kind, "exception", _headline(text, hits), aside=message.is_logged)
    problem.fatal = text.startswith(("KeyboardInterrupt", "LexerNoViableAlt")) and not message.is_logged
    problem.traced = in_traceback
    if address := _RAYS_NODE.search(text):
        problem.node = address[1]
    if hits:
        problem.is_known_as(hits[0])
        # A tool such as conda words its complaint like an exception, and the script goes on.
        problem.aside |= problem.cause == "environment" and hits[0].signature.weight == "hint" and not in_traceback
    return problem


def _is_only_an_error(hit: SignatureHit) -> bool:
    """All that such a signature knows of a line is that it reports some error."""
    return (hit.signature.cause, hit.signature.rank, hit.signature.weight) == ("exception", "vague", "hint")


def _weight(hit: SignatureHit, line: str, message: Message) -> Weight:
    """What must begin a line may be a mere quotation where it follows a logger's prefix."""
    weight = hit.signature.weight
    if weight in ("final", "fatal") and message.is_logged and not patterns.search(hit.pattern, line):
        return "hint"
    return weight


def _of_message(line: str, message: Message, hits: list[SignatureHit]) -> Problem | None:
    """The most telling signature names the cause, and the weightiest says what the line proves."""
    weights = [_weight(hit, line, message) for hit in hits]
    if message.is_abort:
        weights.append("final")
    elif message.is_error and hits:
        weights.append("hint")
    weight = max(weights, key=WEIGHTS.index, default="none")
    if weight == "none" and not last_words.is_complaint(line, message):
        return None
    headline = _headline(message.text, hits)
    problem = Problem("message", "exception", headline, fatal=weight == "fatal", aside=weight in ("hint", "none"))
    if weight == "none":
        problem.in_passing = True
        problem.rank = "vague"
    problem.node = message.host
    if hits and not (message.is_abort and _is_only_an_error(hits[0])):
        problem.is_known_as(hits[0])
    if message.is_abort and problem.rank == "plain":
        problem.rank = "echo"  # threads abort while a process dies of something else
    return problem
