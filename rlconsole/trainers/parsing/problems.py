"""Lines that tell of a failure, whichever trainer printed them. What they add up to is a verdict's job."""

import re
from dataclasses import dataclass
from typing import Literal

from rlconsole.secrets import mask
from rlconsole.trainers.base import Marker
from rlconsole.trainers.parsing.voices import Voice

Kind = Literal["exception", "message", "wrapper", "slurm"]
MAX_HEADLINE = 400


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


# The first that matches a headline is its cause.
CAUSES = {
    "time_limit": r"UncompletedJobError: Job not requeued because",
    "cancelled": r"^KeyboardInterrupt|^Training interrupted\.",
    "gpu_fault": r"uncorrectable (?:ECC|NVLink) error|fallen off the bus",
    "filesystem": r"Stale (?:NFS )?file handle|Input/output error",
    "network": r"EADDRINUSE|Address already in use",
    "host_oom": (
        r"oom[-_]kill|Out Of Memory|^MemoryError|ray\.exceptions\.OutOfMemoryError|running low on memory"
        r"|Cannot allocate memory|can't allocate memory|std::bad_alloc"
    ),
    "gpu_oom": (
        r"(?:CUDA|HIP)(?: error:)? out of memory|OutOfMemoryError|RESOURCE_EXHAUSTED|CUDA_ERROR_OUT_OF_MEMORY"
        r"|_STATUS_ALLOC_FAILED|No available memory for the cache blocks|Failed to allocate \d+ bytes on device"
    ),
    "disk_quota": r"Disk quota exceeded|No space left on device|PytorchStreamWriter failed writing",
    "nccl_timeout": r"collective operation timeout|NCCL operations have failed or timed out|NCCL.{0,60}tim(?:ed )?out",
    "no_gpu": (
        r"CUDA-capable device|No CUDA GPUs are available|Found no NVIDIA driver|CUDA driver (?:version is ins|initial)"
        r"|Unable to load (?:cu[A-Z]|NCCL)|Falling back to cpu|[Dd]evices: \[CpuDevice|initialize backend 'cuda'"
        r"|CUDA_ERROR_NO_DEVICE|invalid device ordinal|driver on your system is too old|not compiled with CUDA"
    ),
    "import_error": r"ModuleNotFoundError|ImportError|: No module named ",
    "config_error": (
        r"Could not override '|is not in struct|Cannot find primary config|LexerNoViableAlt|^hydra\.errors\.(?!Inst)"
        r"|omegaconf\.errors|MissingMandatoryValue|Config\w*(?:Error|Exception)|Could not find '|NameNotFound"
        r"|^mismatched input |^no viable alternative|Error locating target"
        r"|Duplicate component names|FATAL: WORKDIR=|^yaml\.\w+\.\w+Error|ValidationError"
    ),
    "missing_file": r"FileNotFoundError|No such file or directory|command not found|NotADirectoryError",
    "reset_cache": r"(?i:reset[- _]?(?:cache|prefilter))",
}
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
_EXCEPTION = re.compile(
    r"(?:[A-Za-z_]\w*\.)*(?:\w*(?:Error|Exception|Interrupt)|RolloutStall)(?:\(\w+\))?"
    r"(?::(?: .*)?|\((?:\d+, )?['\"].*\))?$"
)
_ANY_EXCEPTION = re.compile(r"(?:[A-Za-z_]\w*\.)*[A-Z][a-z]\w+(?:: .*)?$(?<!:)")
_WRAPPERS = re.compile(
    r"RayTaskError|ActorDiedError|RayActorError|ChildFailedError|ExceptionGroup|ProcessRaisedException|CalledProcessError"
    r"|Engine core initialization failed|EngineDeadError|InstantiationException"
)
# How much a message proves: that the process is going down, that it is if nothing follows, or only a suspicion.
FATAL, FINAL, HINT = range(3)
WRAPPER = "wrapper"
_SHELL = r"^\S+: line \d+: "
# Failures that come without a traceback: text, the pattern that confirms it, cause, and weight.
_MESSAGES = (
    ("Error executing job with overrides", "^Error", WRAPPER, FATAL),
    ("Train loop failed at global_step", "", WRAPPER, FATAL),
    ("Generator startup failed:", "", WRAPPER, FATAL),
    ("RL job failed:", "", WRAPPER, FATAL),
    ("[RLJobRunner] Crash detected", "", WRAPPER, FATAL),
    ("Exiting main process due to a failure", "", WRAPPER, FATAL),
    ("Error in async loop:", "", "", FATAL),
    ("[ERROR] ", r"^\[ERROR\] (?:Background srun .* died|Timed out waiting for all workers)", "", FATAL),
    ("Ray cluster did not reach desired resources", "", "", FINAL),
    ("FATAL: WORKDIR=", "", "", FATAL),
    ("Could not override '", "", "", FATAL),
    ("Cannot find primary config", "", "", FATAL),
    ("LexerNoViableAltException", "", "", FATAL),
    (" input '", "^(?:mismatched|no viable alternative at|extraneous) input", "config_error", FATAL),
    ("Error locating target", "^Error", "", FATAL),
    ("is not in struct", "^Key '", "", FATAL),
    ("Could not find '", r"^In '.*': Could not find '", "", FATAL),
    (": error: ", r"^\S+\.py: error: ", "config_error", FATAL),
    (": can't open file ", "", "missing_file", FINAL),
    (": No module named ", r"^\S*python[\d.]*: No module named", "", FINAL),
    (": line ", rf"{_SHELL}.*(?:command not found|No such file or directory)$", "", HINT),
    (": line ", rf"{_SHELL} *\d+ (?:Killed|Segmentation fault|Aborted|Bus error)", "signal", FINAL),
    ("Segmentation fault", r"^(?:srun: error: .*)?Segmentation fault", "signal", FATAL),
    ("Fatal Python error: ", "^Fatal", "signal", FATAL),
    ("failed (exitcode: -", r"exitcode: -(?!15\b)", "signal", FATAL),
    (
        "eset",
        r"(?i)\breset[- _](?:cache|prefilter)(?: [a-z]+){0,2} failed(?: *$|[.:] (?!\d+(?:,|$))| [a-z])",
        "",
        FINAL,
    ),
    ("collective operation timeout", "", "", FATAL),
    ("NCCL operations have failed", "", "", FATAL),
    ("alling back to ", r"jaxlib is not installed\. Falling back to cpu|No GPU/TPU found, falling", "no_gpu", FATAL),
    ("evices: [CpuDevice", r"^(?:Devices|(?:Training )?JAX devices): ", "", FATAL),
    ("Training interrupted.", "^Training", "", FATAL),
    ("out of memory", r"(?:CUDA|HIP)(?: error:)? out of memory", "", HINT),
    ("Disk quota exceeded", "", "", HINT),
    ("No space left on device", "", "", HINT),
)
_DRIVERS_WORDS = ("Error in async loop:", *(text for text, _, cause, _ in _MESSAGES if cause == WRAPPER))
_HARMLESS = re.compile(
    r"^\++ |\b[Rr]etrying\b|[Ww]ill retry|this is not a failure|\[Warning\]|Warning: |^\s*(?:raise|echo) "
)
_LOGGER = re.compile(
    r"(?:\[[^\]]{1,40}\] *)*(?:ERROR|CRITICAL)(?: [\d :.,-]+)? ?(?:\[[^\]]+\] |:\w+:|: |- )|\s*what\(\): +"
)
TRACEBACK = "Traceback (most recent call last)"
_WORDS = (
    "Exception",
    "Interrupt",
    "During handling",
    "the direct cause",
    "CANCELLED AT",
    "kill event",
    *(row[0] for row in _MESSAGES),
)
MARKERS = (
    Marker(TRACEBACK, lines=200, until="Error: ", width=2000),
    Marker("Error", width=2000),
    *(Marker(text, width=2000) for text in dict.fromkeys(_WORDS) if "Error" not in text),
)
ERROR_LINE = (
    r"Traceback \(most|\w(?:Error|Exception)(?:\(\w+\))?:|KeyboardInterrupt|\b(?:ERROR|FATAL|CRITICAL)\b|\[Error\]"
    r"|\berror:|CANCELLED AT|Segmentation fault|out of memory|Error executing job|Could not override|operation timeout"
)
"""What the log pane's next-error key stops at."""


def cause_of(headline: str) -> str:
    return next((cause for cause, pattern in CAUSES.items() if re.search(pattern, headline)), "exception")


def find_problem(voice: Voice, line: str, in_traceback: bool) -> Problem | None:
    problem = _in_line(line, in_traceback)
    if problem is None or voice == "main":
        return problem
    if voice == "worker" and (problem.kind == "slurm" or problem.cause in ("cancelled", "time_limit")):
        return None  # these would pass a crash off as an expected end
    problem.voice = voice
    # A driver inside Ray echoes the model too, and its death is reported without a prefix. Its own words still count.
    own_words = voice == "actor" and (problem.kind == "slurm" or any(text in line for text in _DRIVERS_WORDS))
    if not own_words:
        problem.fatal = False
        problem.aside = True
    return problem


def _in_line(line: str, in_traceback: bool) -> Problem | None:
    if ("***" in line or "kill" in line or "srun" in line) and (match := _SLURM.search(line)):
        cause = next((cause for text, cause in _SLURM_REASONS.items() if text in match[0]), "signal")
        return Problem("slurm", cause, match[0][:MAX_HEADLINE], fatal="*** STEP" not in match[0])
    problem = _in_text(line, in_traceback)
    if problem and len(line) > MAX_HEADLINE:  # what a cut leaves of a secret would not be recognised
        return _in_text(mask(line), in_traceback) or problem
    return problem


def _in_text(line: str, in_traceback: bool) -> Problem | None:
    logged = _LOGGER.match(line)
    text = line[logged.end() if logged else 0 :][:MAX_HEADLINE]
    aside = bool(logged)
    if _EXCEPTION.match(text) or (in_traceback and _ANY_EXCEPTION.match(text)):
        fatal = text.startswith(("KeyboardInterrupt", "LexerNoViableAlt")) and not aside
        kind: Kind = "wrapper" if _WRAPPERS.search(text) else "exception"
        return (
            None
            if _HARMLESS.search(text) and not in_traceback
            else Problem(kind, cause_of(text), text, fatal=fatal, aside=aside)
        )
    for needle, pattern, given, weight in _MESSAGES:
        if needle in line and re.search(pattern, line) and not _HARMLESS.search(line):
            if given == WRAPPER:
                return Problem("wrapper", "exception", text, fatal=True)
            headline = text if needle in text else line[line.index(needle) :][:MAX_HEADLINE]
            cause = given or cause_of(headline)
            return Problem("message", cause, headline.strip(), fatal=weight == FATAL, aside=weight == HINT)
    return None
