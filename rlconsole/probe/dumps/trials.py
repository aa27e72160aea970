"""A trial of Harbor as a rollout: a folder with a result, an agent's trajectory and a verifier's output."""

import json
import os
import re
from typing import List, Optional

from rlconsole.probe.dumps.conversations import DumpedRollout, Turn, at, message_turns, objects, of_turns, text_of
from rlconsole.probe.files import opened, real_path
from rlconsole.probe.wire import Message

MAX_JSON = 64 << 20
MAX_OUTPUT = 4 << 20
MAX_CONTINUATIONS = 50
RESULT_ENDS = 1 << 16
_RESULT_KEY = re.compile(r'"(task_name|n_output_tokens|verifier_result|exception_info|finished_at)": *')
_DETAILS = {
    "task": "task_name",
    "exception": "exception_info.exception_type",
    "its message": "exception_info.exception_message",
    "tokens written": "agent_result.n_output_tokens",
    "ended": "finished_at",
}


def is_trial(folder: str) -> bool:
    def has(name: str) -> bool:
        return os.path.exists(real_path(folder + "/" + name))

    return (has("agent") and (has("config.json") or has("result.json") or has("agent/trajectory.json"))) or (
        has("trial.log") and has("config.json")
    )


def _text(path: str, limit: int) -> str:
    with opened(path) as (descriptor, info):
        text = os.pread(descriptor, min(limit, info.st_size), 0).decode("utf-8-sig", "replace")
    if info.st_size <= limit:
        return text
    # At a line's end, because half a secret is no longer recognised.
    return text[: text.rfind("\n") + 1] + "[cut from {:,} bytes]".format(info.st_size)


def _load(folder: str, name: str, problems: List[str]) -> Message:
    try:
        with opened(folder + "/" + name) as (descriptor, info):
            if info.st_size > MAX_JSON:
                problems.append("{} is too large".format(name))
                return {}
            return dict(json.loads(os.pread(descriptor, info.st_size, 0).decode("utf-8-sig", "replace")))
    except FileNotFoundError:
        problems.append("it has no {}".format(name))
    except OSError as error:
        problems.append("{} cannot be read ({})".format(name, error.strerror))
    except (ValueError, TypeError, RecursionError):
        problems.append("{} is damaged".format(name))
    return {}


def _ends_of_result(folder: str) -> Optional[Message]:
    """Token ids can make a result megabytes long, and what is shown of it stands before and after them."""
    result: Message = {}
    try:
        with opened(folder + "/result.json") as (descriptor, info):
            if info.st_size < 4 * RESULT_ENDS:
                return None
            ends = [os.pread(descriptor, RESULT_ENDS, start) for start in (0, info.st_size - RESULT_ENDS)]
        for text in (end.decode("utf-8", "replace") for end in ends):
            for match in _RESULT_KEY.finditer(text):
                result.setdefault(match.group(1), json.JSONDecoder().raw_decode(text, match.end())[0])
    except (OSError, ValueError, RecursionError):
        return None
    if not {"task_name", "verifier_result", "exception_info"} <= result.keys():
        return None
    return dict(result, agent_result={"n_output_tokens": result.get("n_output_tokens")})


def _turns(folder: str, problems: List[str]) -> List[Turn]:
    """A continuation starts with a copy of what came before, which is left out."""
    turns: List[Turn] = []
    names = ["trajectory.json"]
    while len(names) <= MAX_CONTINUATIONS:
        trajectory = _load(folder, "agent/" + names[-1], problems)
        for step in objects(trajectory.get("steps")):
            if len(names) == 1 or not step.get("is_copied_context"):
                turns += message_turns(step, "user")
        following = os.path.basename(text_of(trajectory.get("continued_trajectory_ref")))
        if not following or following in names:
            break
        names.append(following)
    return turns


def _verifier_output(folder: str) -> str:
    outputs = []
    for name in ("test-stdout.txt", "test-stderr.txt"):
        try:
            outputs.append(_text(folder + "/verifier/" + name, MAX_OUTPUT))
        except FileNotFoundError:
            pass
        except OSError as error:
            outputs.append("[{} cannot be read: {}]".format(name, error.strerror))
    return "\n".join(filter(None, outputs))


def read_trial(folder: str) -> DumpedRollout:
    problems: List[str] = []
    result = _ends_of_result(folder) or _load(folder, "result.json", problems)
    rollout = of_turns(_turns(folder, problems))
    exception = text_of(at(result, "exception_info.exception_type"))[:100]
    rollout.problem = "; ".join(filter(None, [exception, *problems]))
    rollout.set_reward(at(result, "verifier_result.rewards.reward"))
    name = os.path.basename(folder)
    rollout.task = text_of(result.get("task_name")) or name.rpartition("__")[0]
    rollout.verifier = _verifier_output(folder)
    details = [("trial", name), *((label, at(result, field)) for label, field in _DETAILS.items())]
    rollout.details = [(label, value) for label, value in details if value is not None]
    return rollout
