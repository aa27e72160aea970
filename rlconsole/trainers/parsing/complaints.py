"""Lines that a job repeats while it stays alive: Ray lacks resources, or a simulator drops contacts."""

import re
from dataclasses import dataclass

from rlconsole.trainers.base import Sign, stamp

NO_RESOURCES = "no_resources"
DROPPED_CONTACTS = "dropped_contacts"
MAX_LINE = 400
# A worker also prints what the model wrote, so its line counts only behind the library's own logger.
_VLLM = r"^(?:INFO|WARNING) .{0,40}ray_utils\.py:\d+\] "
_SIMULATORS_LOGGER = r"^.{0,80}(?:\[omni\.physx[\w.]*\]|\[SAPIEN\]) .{0,200}"
_PHYSX_OVERFLOW = r"(?:buffer overflow detected, please increase|the simulation will miss interactions)"
_WARP_OVERFLOW = r"overflow - please increase n\w+max|[Cc]ontact buffer overflowed \d+ > \d+"
COMPLAINT_SIGNS = (
    Sign(NO_RESOURCES, "No available node types", r"No available node types can fulfill .*"),
    Sign(NO_RESOURCES, "infeasible resource", r"There are tasks with infeasible resource requests[^.]*"),
    Sign(NO_RESOURCES, "be scheduled right now", r"The (?:following resource|actor or task).*be scheduled right now.*"),
    Sign(NO_RESOURCES, "the cluster is autoscaling", r"(?:No trial is running and no new|You asked for \S+ cpu).*"),
    Sign(NO_RESOURCES, "placement group of specs", _VLLM + r"(Waiting for creating a .*)", from_workers=True),
    Sign(NO_RESOURCES, "placement group of specs", r"Waiting for creating a placement group of specs .*"),
    *(
        Sign(DROPPED_CONTACTS, text, rf"{logger}{_PHYSX_OVERFLOW}", from_workers=bool(logger))
        for text in ("overflow", "miss interactions")
        for logger in ("", _SIMULATORS_LOGGER)
    ),
    Sign(DROPPED_CONTACTS, "overflow", _WARP_OVERFLOW),
    Sign(DROPPED_CONTACTS, "buffer is full", r"Pre-allocated (?:contact|constraint) buffer is full"),
    Sign(DROPPED_CONTACTS, "arena memory", r"Too many contacts\. The arena memory is full|Insufficient arena memory"),
)
_MARGIN = re.compile(r"^.*(?:PhysX error: |internal error : |\[critical\] )")
_AUTOSCALERS_CLOCK = re.compile(r"\((?:autoscaler|scheduler) \+(?:(\d{1,6})h)?(?:(\d\d?)m)?(?:(\d\d?)s)?\)")
_WAITED = re.compile(r" for (\d{1,9}) seconds")


@dataclass(frozen=True)
class Complaint:
    """The latest of one kind of line, and how long such lines have been coming."""

    line: str
    count: int
    offset: int
    step: int | None
    """The last step before it in the same log."""
    first_at: float
    last_at: float
    first_clock: float | None = None
    last_clock: float | None = None
    """By the lines' own times, which also tell of a log that is read late."""

    @property
    def seconds(self) -> float:
        """For how long it has been repeated."""
        if self.first_clock is None or self.last_clock is None:
            return self.last_at - self.first_at
        return self.last_clock - self.first_clock


def _own_clock(line: str) -> float | None:
    if found := _AUTOSCALERS_CLOCK.search(line):
        hours, minutes, seconds = (int(part or 0) for part in found.groups())
        return 3600 * hours + 60 * minutes + seconds
    waited = _WAITED.search(line)
    return int(waited[1]) if waited else stamp(line)


def repeated(earlier: Complaint | None, sign: Sign, line: str, offset: int, step: int | None, at: float) -> Complaint:
    """With one more line. What was said before the first step is not counted with what is said in training."""
    said = sign.find(line) if sign.name == NO_RESOURCES else _MARGIN.sub("", line)
    quoted = (said or line).strip()[:MAX_LINE]
    clock = _own_clock(line)
    if earlier is None or (earlier.step is None) != (step is None):
        return Complaint(quoted, 1, offset, step, at, at, 0 if _WAITED.search(line) else clock, clock)
    # Ray and vLLM may complain in turn, each by a clock of its own.
    same_clock = clock is not None and earlier.line[:20] == quoted[:20]
    first_clock = earlier.first_clock if same_clock else None
    return Complaint(quoted, earlier.count + 1, offset, step, earlier.first_at, at, first_clock, clock)
