"""What vLLM and the rollouts print in a log, streamed in bounded memory."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rlconsole.text import strip_escapes

CHUNK = 4_000_000
BEFORE = 500
AFTER = 3000
# Ray forwards lines late and out of order, so a second stays open until this many others have been seen.
OPEN_SECONDS = 300
MAX_EXCEPTION_TYPES = 100
Row = dict[str, str | float | None]

SAMPLE_COLUMNS = """datetime_str n_engines_reporting unique_ips
total_prompt_throughput_tokens_per_sec total_generation_throughput_tokens_per_sec
total_running_requests total_waiting_requests
avg_prompt_throughput_per_engine avg_generation_throughput_per_engine
avg_running_requests_per_engine avg_waiting_requests_per_engine
avg_gpu_kv_cache_usage_pct avg_prefix_cache_hit_rate_pct
min_running_requests max_running_requests min_generation_throughput max_generation_throughput""".split()
_SUMMARISED = {
    "running": "running_requests",
    "waiting": "waiting_requests",
    "prompt_tp": "prompt_throughput",
    "gen_tp": "generation_throughput",
    "kv_cache": "gpu_kv_cache_usage_pct",
}
SUMMARY_COLUMNS = [
    "global_step",
    *(f"{kind}_{name}" for name in _SUMMARISED.values() for kind in ("peak", "median")),
    "finished_requests",
    "preempted_requests",
]

_MARKERS = (b"Avg prompt throughput:", b"vLLM Stats (", b"Exception breakdown:", b"Batch generation complete:")
_STEP_MARKERS = (b"WANDB_MIRROR kind=train", b"Step ")
_COUNT = r"(\d{1,12})"
_REAL = r"(\d{1,12}(?:\.\d{1,20})?)"
_SAMPLE = re.compile(
    rf"Avg prompt throughput: {_REAL} tokens/s, Avg generation throughput: {_REAL} tokens/s, "
    rf"Running: {_COUNT} reqs,[^%]*? (?:Waiting|Pending): {_COUNT} reqs,[^%]*? GPU KV cache usage: {_REAL}%"
    rf"(?:, Prefix cache hit rate: {_REAL}%)?"
)
_SUMMARY = re.compile(rf"vLLM Stats \(step {_COUNT}\): engines={_COUNT},")
_BATCH = re.compile(rf"Batch generation complete: {_COUNT}/{_COUNT} successful, {_COUNT} failed \w+, {_COUNT} masked")
_BREAKDOWN = re.compile(r"Exception breakdown: (\{[^{}]*\})")
_STEP = re.compile(rf"WANDB_MIRROR kind=train step={_COUNT} metrics=|Step {_COUNT}: ?(?:\{{|$)")
_ACTOR = re.compile(r"pid=(\d+)(?:, ip=([^\s)]+))?\)")
_TIME = re.compile(r"\d\d-\d\d \d\d:\d\d:\d\d", re.ASCII)


def _marked(path: Path) -> Iterator[tuple[str, str]]:
    """For each marker, its line before it and from it on, both cut short. A line's length does not matter."""
    with path.open("rb") as file:
        data = b""
        start = 0
        while True:
            data += (fresh := file.read(CHUNK))
            stop = max(start, len(data) - AFTER) if fresh else len(data)
            hits = []
            for marker in (*_MARKERS, *_STEP_MARKERS):
                at = start - 1
                while 0 <= (at := data.find(marker, at + 1)) < stop:
                    hits.append(at)
            for at in sorted(hits):
                before = data[max(0, at - BEFORE) : at].rpartition(b"\n")[2].rpartition(b"\r")[2]
                rest = data[at : at + AFTER].partition(b"\n")[0].partition(b"\r")[0]
                yield strip_escapes(before.decode(errors="replace")), strip_escapes(rest.decode(errors="replace"))
            if not fresh:
                return
            data = data[max(0, stop - BEFORE) :]
            start = min(stop, BEFORE)


def _second(time: str, engines: dict[tuple[str, str, str], list[float | None]]) -> Row:
    columns = zip(*engines.values(), strict=True)
    prompt, made, running, waiting, cache, hits = (
        [value for value in column if value is not None] for column in columns
    )
    values = [
        len(engines),
        len({ip for ip, _, _ in engines}),  # lines without an address all come from the head node
        *(round(sum(column), 4) for column in (prompt, made, running, waiting)),
        *(
            round(sum(value) / len(value), 4) if value else None
            for value in (prompt, made, running, waiting, cache, hits)
        ),
        *(pick(column) for column in (running, made) for pick in (min, max)),
    ]
    return {"datetime_str": time, **dict(zip(SAMPLE_COLUMNS[1:], values, strict=True))}


def _summary(time: str, match: re.Match[str]) -> Row:
    row: Row = {"datetime_str": time, "global_step": int(match[1]), "n_engines_reporting": int(match[2])}
    for short, name in _SUMMARISED.items():
        if found := re.search(rf"\b{short}\(peak/med\)={_REAL}/{_REAL}", match.string):
            row |= {f"peak_{name}": float(found[1]), f"median_{name}": float(found[2])}
    for name, count in re.findall(rf"\b(finished|preempted)={_COUNT}", match.string):
        row[f"{name}_requests"] = int(count)
    return row


@dataclass
class Batches:
    """What a log counted in its batches of rollouts."""

    counts: Counter[str] = field(default_factory=Counter)
    exceptions: Counter[str] = field(default_factory=Counter)

    def absorb(self, other: "Batches") -> None:
        self.counts.update(other.counts)
        self.exceptions.update(other.exceptions)


@dataclass
class LogScan:
    """`rows` gives the engines' rows, and fills in the batches as it goes."""

    path: Path
    by_step: dict[int, Batches] = field(default_factory=dict)
    pending: Batches = field(default_factory=Batches)
    """Since the last step's metrics. A step's metrics are printed after its batches."""
    exception_types: set[str] = field(default_factory=set)

    def rows(self) -> Iterator[Row]:
        seconds: dict[str, dict[tuple[str, str, str], list[float | None]]] = {}
        for before, line in _marked(self.path):
            # Where records are glued into one line, the last prefix is this record's.
            if match := _SAMPLE.match(line):
                pid, ip = [("", ""), *_ACTOR.findall(before)][-1]
                time = ["", *_TIME.findall(before)][-1]
                engine = before.rpartition("Engine ")[2][:8]
                seconds.setdefault(time, {})[ip, pid, engine] = [
                    float(group) if group else None for group in match.groups()
                ]
                if not time or len(seconds) > OPEN_SECONDS:
                    oldest = time and next(iter(seconds))
                    yield _second(oldest, seconds.pop(oldest))
            elif match := _SUMMARY.match(line):
                yield _summary(["", *_TIME.findall(before)][-1], match)
            elif not line.startswith("Step ") or before.endswith("- "):  # a model's own "Step 1:" has no logger
                self._count(line)
        yield from (_second(*second) for second in seconds.items())

    def _count(self, line: str) -> None:
        if match := _BATCH.match(line):
            names = ("successful", "instances", "failed", "masked")
            self.pending.counts.update(dict(zip(names, map(int, match.groups()), strict=True)), batches=1)
        elif match := _BREAKDOWN.match(line):
            for name, count in re.findall(rf"'([\w.]{{1,100}})': {_COUNT}", match[1]):
                name = (
                    name if name in self.exception_types or len(self.exception_types) < MAX_EXCEPTION_TYPES else "Other"
                )
                self.exception_types.add(name)
                self.pending.exceptions[name] += int(count)
        elif (match := _STEP.match(line)) and (self.pending.counts or self.pending.exceptions):
            self.by_step.setdefault(int(match[1] or match[2]), Batches()).absorb(self.pending)
            self.pending = Batches()

    def total(self) -> Batches:
        total = Batches()
        for batches in (*self.by_step.values(), self.pending):
            total.absorb(batches)
        return total
