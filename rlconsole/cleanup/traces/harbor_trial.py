"""One Harbor trial folder, as one row of the dataset and one row of statistics."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from rlconsole.cleanup.traces.harbor_files import OUTPUTS, RESULT, Damage, Files, Sources, objects, sources
from rlconsole.redaction.redactor import Redactor

MAX_OUTPUT_BYTES = 16_000_000
MAX_NESTING = 100
MAX_SUBAGENT_DEPTH = 8
_as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_NO_JOB_CONTROL = "bash: initialize_job_control: no job control in background"
_JOB_CONTROL = re.compile(rf"{_NO_JOB_CONTROL}(?:: Bad file descriptor)?\r?\n?")


@dataclass
class Trial:
    """One trial, with its row of the dataset if it has one."""

    name: str
    row: dict[str, Any] | None = None
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Why there is no row, or what the row lacks."""
    read_failed: bool = False
    """The file system refused, which may pass."""
    files: list[str] = field(default_factory=list)
    """Those that the row was made from, without any that is damaged or was cut."""


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _word(*choices: Any) -> str | None:
    for choice in choices:
        if choice and isinstance(choice, str):
            return choice
    return None


def _number(value: Any) -> float | None:
    return value if type(value) is float or (type(value) is int and abs(value) < 1 << 63) else None


def _seconds(phase: Any) -> float | None:
    try:
        start, end = (datetime.fromisoformat(_at(phase, key)) for key in ("started_at", "finished_at"))
        return (end - start).total_seconds() if end >= start else None
    except (TypeError, ValueError):
        return None


def _episodes(trajectory: dict[str, Any]) -> list[int]:
    steps = enumerate(trajectory["steps"])
    return [index for index, step in steps if step.get("source") == "agent" and not step.get("is_copied_context")]


class _Reader:
    def __init__(self, folder: Path, redactor: Redactor, path: str) -> None:
        self.files = Files(folder)
        self.redactor = redactor
        self.trial = Trial(redactor.text(_SURROGATE.sub(" ", path), "a trial's name"))

    def clean(self, text: str, column: str) -> str:
        if not text.isascii():
            text = _SURROGATE.sub(" ", text)
        if _NO_JOB_CONTROL in text:
            text = _JOB_CONTROL.sub("", text)
        return self.redactor.text(text, f"{self.trial.name}/{column}")

    def cleaned(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key: self.clean(value, key) if isinstance(value, str) else value for key, value in values.items()}

    def note(self, damage: object) -> None:
        if str(damage) not in self.trial.notes:
            self.trial.notes.append(str(damage))

    def chain(self) -> Iterator[dict[str, Any]]:
        yield (current := self.files.trajectory("trajectory.json", "trajectory.json"))
        try:
            while reference := current.get("continued_trajectory_ref"):
                yield (current := self.files.trajectory(reference, "a continuation"))
        except Damage as damage:
            self.note(damage)

    def unescaped(self, value: Any, column: str, depth: int = 0) -> Any:
        """Redacts before JSON's escapes can disguise a secret, as `\\n` in front of one does."""
        if depth > MAX_NESTING:
            self.note("a value is nested too deeply")
            return "[nested too deeply]"
        if isinstance(value, str):
            return self.clean(value, column)
        if isinstance(value, dict):
            return {self.clean(key, column): self.unescaped(item, column, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self.unescaped(item, column, depth + 1) for item in value]
        return value

    def text(self, value: Any, column: str) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        if isinstance(value, list) and all(isinstance(part, dict) for part in value):
            return "\n".join(_word(part.get("text")) or self.text(part, column) for part in value)
        return _as_json(self.unescaped(value, column))

    def answer(self, step: dict[str, Any], column: str) -> str:
        reasoning = self.text(step.get("reasoning_content"), column)
        message = self.text(step.get("message"), column)
        opener = "<think>" if "</think>" in message and "<think>" not in message else ""
        parts = [reasoning and f"<think>{reasoning}</think>", opener + message]
        for call in objects(step.get("tool_calls")):
            body = {"name": call.get("function_name"), "arguments": call.get("arguments", {})}
            parts.append(f"<tool_call>\n{self.text(body, column)}\n</tool_call>")
        return "\n".join(filter(None, parts))

    def observed(self, step: dict[str, Any], column: str, depth: int) -> Iterator[str]:
        for result in objects(_at(step, "observation", "results")):
            yield self.text(result.get("content"), column)
            for reference in objects(result.get("subagent_trajectory_ref")):
                path = _word(reference.get("trajectory_path")) or ""
                try:
                    if depth >= MAX_SUBAGENT_DEPTH:
                        raise Damage("subagents are nested too deeply")
                    turns = self.turns(
                        self.files.trajectory(path, "a subagent's trajectory")["steps"], column, depth + 1
                    )
                except Damage as damage:
                    self.note(damage)
                    continue
                yield f"[subagent:{os.path.basename(path).removeprefix('trajectory.').removesuffix('.json')}]"
                yield from (f"{role}: {content}" for role, content in turns)

    def turns(self, steps: list[dict[str, Any]], within: str = "", depth: int = 0) -> list[tuple[str, str]]:
        merged: list[tuple[str, list[str]]] = []

        def column(role: str) -> str:
            return within or f"conversations[{len(merged) - bool(merged and merged[-1][0] == role)}].content"

        def add(role: str, text: str) -> None:
            if merged and merged[-1][0] == role:
                merged[-1][1].append(text)
            elif text or role == "assistant":
                merged.append((role, [text]))

        for step in steps:
            if step.get("source") == "agent":
                add("assistant", self.answer(step, column("assistant")))
            else:
                add("user", self.text(step.get("message"), column("user")))
            if depth or step is not steps[-1]:
                add("user", "\n".join(filter(None, self.observed(step, column("user"), depth))))
        return [(role, "\n\n".join(filter(None, parts))) for role, parts in merged]

    def verifier_output(self) -> str | None:
        parts = []
        for name in filter(self.files.found.__contains__, OUTPUTS):
            size = self.files.found[name].st_size
            try:
                parts.append(self.files.read(name, "verifier output", min(size, MAX_OUTPUT_BYTES)))
            except Damage as damage:
                self.note(damage)
                continue
            if size > MAX_OUTPUT_BYTES:
                # At a line's end, because half a secret is no longer recognised.
                parts[-1] = parts[-1][: parts[-1].rfind("\n") + 1] + f"[cut from {size} bytes]\n"
                self.note("verifier output is cut")
            else:
                self.files.used.add(name)
        # Each apart, because the end of one can hide a secret at the start of the next.
        return "".join(self.clean(part, "verifier_output") for part in parts) if parts else None

    def row(self, result: dict[str, Any]) -> dict[str, Any]:
        count = 0
        last = None
        instruction = None
        stats = self.trial.stats
        for trajectory in self.chain():
            messages = (self.text(step.get("message"), "instruction").strip() for step in trajectory["steps"])
            instruction = instruction or next(filter(None, messages), None)
            if episodes := _episodes(trajectory):
                count = count + len(episodes)
                last = (trajectory.get("agent"), trajectory["steps"][: episodes[-1] + 1])
        if last is None:
            raise Damage("the agent took no step")
        (agent, steps) = last
        info = result.get("agent_info")
        planned = _at(result, "config", "agent")
        model = _word(_at(agent, "model_name"), _at(planned, "model_name"), _at(info, "model_info", "name"))
        values = {
            "agent": _word(_at(agent, "name"), _at(planned, "name"), _at(info, "name"), "unknown-agent"),
            "model": model or "unknown-model",
            "model_provider": _word(_at(info, "model_info", "provider"), "unknown-provider"),
            "date": _word(result.get("started_at")),
            "run_id": _word(_at(result, "config", "job_id"), stats["trial_name"]),
            "instruction": instruction,
        }
        stats["n_episodes"] = count if stats["n_episodes"] is None else stats["n_episodes"]
        return self.cleaned(values) | {
            "conversations": [
                {"role": role, "content": self.clean(content, f"conversations[{index}].content")}
                for index, (role, content) in enumerate(self.turns(steps))
            ],
            "task": stats["task_name"],
            "trial_name": stats["trial_name"],
            "episode": f"episode-{count - 1}",
            "result": stats["exception_type"] or (None if stats["reward"] is None else str(float(stats["reward"]))),
            "verifier_output": self.verifier_output(),
        }


def _stats(result: dict[str, Any], name: str) -> dict[str, Any]:
    return {
        "task_name": _word(result.get("task_name")),
        "trial_name": _word(result.get("trial_name"), name),
        "n_episodes": _number(_at(result, "agent_result", "metadata", "n_episodes")),
        "n_input_tokens": _number(_at(result, "agent_result", "n_input_tokens")),
        "n_output_tokens": _number(_at(result, "agent_result", "n_output_tokens")),
        "exception_type": _word(_at(result, "exception_info", "exception_type")),
        "reward": _number(_at(result, "verifier_result", "rewards", "reward")),
        "agent_duration_sec": _seconds(result.get("agent_execution")),
    }


def read_trial(folder: Path, redactor: Redactor, path: str = "", found: Sources | None = None) -> Trial:
    """Never raises for a damaged trial. All but `files` is redacted.

    `path` names a trial that is nested, and `found` is its sources if they have been listed already.
    """
    reader = _Reader(folder, redactor, path or folder.name)
    trial = reader.trial
    files = reader.files
    result = {}
    try:
        files.found = found or sources(folder)
        result = files.load(RESULT, RESULT)
    except OSError as error:
        files.read_failed = True
        reader.note(f"the folder cannot be read: {error.strerror}")
    except Damage as damage:
        reader.note(damage)
    parent, _, name = trial.name.rpartition("/")
    trial.stats = reader.cleaned(_stats(result, name)) | {"folder": parent or None}
    # Token ids can make up nearly all of the file, and need not stay in memory beside the trajectory.
    result.pop("agent_result", None)
    try:
        trial.row = reader.row(result)
        trial.files = sorted(files.used)
    except Damage as damage:
        if os.path.islink(folder) or os.path.islink(folder / "agent"):
            trial.notes = ["the trial or its agent folder is a link"]
        elif files.found or not files.read_failed:
            trial.notes = [str(damage)]
    trial.read_failed = files.read_failed
    return trial
