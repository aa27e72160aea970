"""One rollout, from a row of a dump and a description of its fields, and the turns of its conversation."""

import json
import math
import re
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from rlconsole.probe.wire import Message

Turn = Tuple[str, str]
"""Who speaks, and the text."""
MAX_DETAILS = 40
_ROLES = "system|developer|user|assistant|model|tool|ipython"
_TEMPLATE = re.compile(
    r"(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>)({0})(?:<\|end_header_id\|>)?\n"
    r"|<[|\uff5c](?i:({0}))[|\uff5c]>".format(_ROLES)
)
_BARE_ROLE = re.compile(r"(?:^|\n|(?<=</tool_call>)|(?<=</tool_response>))(system|user|assistant|tool)\n")
"""What is left of a chat template when its special tokens are skipped."""
_TURN_ENDS = re.compile(r"<\|(?:im_end|eot_id|endoftext|begin_of_text)\|>|<end_of_turn>")
_TAGS = re.compile(r"<(/?)(think|tool_call|tool_response)>")
_TAG_ROLES = {"think": "thinking", "tool_call": "tool call", "tool_response": "tool"}
_SAME_ROLES = {"model": "assistant", "agent": "assistant", "gpt": "assistant", "human": "user", "ipython": "tool"}
_OF_THE_POLICY = ("assistant", "thinking", "tool call")


class DumpedRollout:
    """What was asked, and what followed. Each is a text as it was dumped, or a list of turns."""

    def __init__(self, asked: Any = "", answered: Any = "", problem: str = "") -> None:
        self.asked = asked
        self.answered = answered
        self.problem = problem
        """Why it is not whole. Empty if it is."""
        self.reward: Optional[float] = None
        self.reward_parts: List[str] = []
        """The fields that were added up, if the dump has no total."""
        self.task = ""
        """What its group shares, if that is not the prompt."""
        self.verifier = ""
        self.details: List[Tuple[str, Any]] = []

    @property
    def prompt(self) -> str:
        return self.asked if isinstance(self.asked, str) else "\n\n".join(text for _, text in self.asked)

    @property
    def response(self) -> str:
        """Of a list of turns, only what the policy wrote."""
        if isinstance(self.answered, str):
            return self.answered
        return "\n\n".join(text for role, text in self.answered if role in _OF_THE_POLICY)

    def holds(self, lowered: str) -> bool:
        texts = [self.prompt, self.verifier]
        texts += [self.answered] if isinstance(self.answered, str) else [text for _, text in self.answered]
        return any(lowered in text.lower() for text in texts)

    def prompt_turns(self) -> List[Turn]:
        return _split(self.asked, "user")

    def response_turns(self) -> List[Turn]:
        return _split(self.answered, "assistant")

    def set_reward(self, value: Any) -> None:
        """A list has a reward for each token or turn."""
        values = value if isinstance(value, list) else [value]
        numbers = [number for number in map(_number, values) if number is not None]
        if numbers and math.isfinite(sum(numbers)):
            self.reward = sum(numbers)
        elif numbers:
            self.problem = self.problem or "its reward is {}".format(sum(numbers))
        elif any(item is not None for item in values):
            self.problem = self.problem or "its reward is not a number"


def _number(value: Any) -> Optional[float]:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _by_template(text: str, role: str) -> Iterator[Turn]:
    has_bare_roles = _BARE_ROLE.match(text) or "<tool_response>" in text or text.endswith("\nassistant\n")
    pattern = _BARE_ROLE if has_bare_roles and not _TEMPLATE.search(text) else _TEMPLATE
    done = 0
    for match in pattern.finditer(text):
        yield role, text[done : match.start()]
        role = match.group(match.lastindex or 0).lower()
        done = match.end()
    yield role, text[done:]


def _by_tags(role: str, text: str) -> Iterator[Turn]:
    """A prompt's tags are instructions on how to use them, so only a tool's reply is taken out of one."""
    if role != "assistant" and not text.lstrip().startswith("<tool_response>"):
        yield role, text
        return
    current = role
    done = 0
    for match in _TAGS.finditer(text):
        is_closing, tag = match.groups()
        yield _TAG_ROLES[tag] if is_closing else current, text[done : match.start()]
        current = role if is_closing else _TAG_ROLES[tag]
        done = match.end()
    yield current, text[done:]


def _split(said: Any, role: str) -> List[Turn]:
    turns = [(role, said)] if isinstance(said, str) else said
    spoken = (turn for speaker, text in turns for turn in _by_template(text, speaker))
    parts = (part for speaker, text in spoken for part in _by_tags(_SAME_ROLES.get(speaker, speaker), text))
    trimmed = ((speaker, _TURN_ENDS.sub("", text).strip("\r\n")) for speaker, text in parts)
    return [(speaker, text) for speaker, text in trimmed if text.strip()]


def at(value: Any, name: str) -> Any:
    """A field, which dots may lead into."""
    if isinstance(value, dict) and name in value:
        return value[name]
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> List[Message]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if value and isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value):
        return "\n".join(str(part.get("text") or "[{}]".format(part["type"])) for part in value)
    return json.dumps(value, ensure_ascii=False)


def _call_text(call: Message) -> str:
    name = at(call, "function.name") or call.get("function_name") or call.get("name") or "unnamed"
    arguments = at(call, "function.arguments") or call.get("arguments")
    if isinstance(arguments, dict):
        lines = ["{}: {}".format(key, text_of(value).rstrip()) for key, value in arguments.items() if value is not None]
        arguments = "\n".join(lines)
    return "{}\n{}".format(name, text_of(arguments)).rstrip()


def message_turns(message: Message, role: str) -> List[Turn]:
    """From a chat's message, or a step of an agent's trajectory."""
    role = text_of(_first(message, ("role", "source", "from")))[:40] or role
    turns = [
        ("thinking", text_of(message.get("reasoning_content"))),
        (_SAME_ROLES.get(role, role), text_of(_first(message, ("content", "message", "value")))),
    ]
    turns += [("tool call", _call_text(call)) for call in objects(message.get("tool_calls"))]
    turns += [("tool", text_of(result.get("content"))) for result in objects(at(message, "observation.results"))]
    return [turn for turn in turns if turn[1]]


def _is_chat(value: Any) -> bool:
    return bool(objects(value)) and all("role" in item or "from" in item for item in objects(value))


def _said(value: Any, role: str) -> Any:
    value = [value] if _is_chat([value]) else value
    if _is_chat(value):
        return [turn for message in objects(value) for turn in message_turns(message, role)]
    return text_of(value)


def _is_part_of_prompt(text: str) -> bool:
    match = _TEMPLATE.search(text[:80])
    return match is not None and match.group(match.lastindex or 0).lower() in ("system", "user")


def _conversation(value: Any) -> List[Turn]:
    """Texts with no roles are a prompt, and then the policy and its environment by turns."""
    if _is_chat(value):
        return list(_said(value, "user"))
    if not isinstance(value, list):
        return _split(text_of(value), "assistant")
    texts = [text_of(item) for item in value]
    asked = 1
    while asked < len(texts) - 1 and _is_part_of_prompt(texts[asked]):
        asked += 1
    replies = [("environment" if index % 2 else "assistant", text) for index, text in enumerate(texts[asked:])]
    return [("user", text) for text in texts[:asked]] + replies


def of_turns(turns: List[Turn]) -> DumpedRollout:
    first_answer = next((index for index, turn in enumerate(turns) if turn[0] in _OF_THE_POLICY), len(turns))
    return DumpedRollout(turns[:first_answer], turns[first_answer:])


def _first(row: Message, names: Sequence[str]) -> Any:
    return next((value for value in (at(row, name) for name in names) if value is not None), None)


def fits(row: Any, kind: Message) -> bool:
    """Whether the row has the fields that this kind of dump is known by."""
    has_prompt = not kind["prompt"] or _first(row, kind["prompt"]) is not None
    return _first(row, kind["messages"]) is not None or (has_prompt and _first(row, kind["response"]) is not None)


def likeness(row: Message, kind: Message) -> int:
    """How many of a kind's fields the row has. A stated reward counts twice, since it beats a sum."""
    keys = ("prompt", "response", "messages", "step", "verifier", "sum_except", "reward", "reward")
    return sum(_first(row, kind[key]) is not None for key in keys)


def step_of(row: Any, kind: Message) -> Optional[int]:
    value = _first(row, kind["step"])
    number = _number(value[0] if isinstance(value, list) and value else value)
    return int(number) + kind["offset"] if number is not None and 0 <= number < 1e15 else None


def _parts_of_reward(row: Message, kind: Message) -> Dict[str, float]:
    """The columns that the run's metrics show to be rewards. Failing that, the fractions, and then whole numbers."""
    others = [*kind["sum_except"], *kind["step"]]
    numbers = {name: value for name, value in row.items() if type(value) in (int, float) and name not in others}
    known = {name: value for name, value in numbers.items() if name in kind["parts"]}
    parts = known or {name: value for name, value in numbers.items() if isinstance(value, float)} or numbers
    return {name: value for name, value in parts.items() if not (isinstance(value, float) and math.isnan(value))}


def _is_by_token(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 8 and isinstance(value[0], (int, float))


def _of_row(row: Message, kind: Message) -> DumpedRollout:
    messages = _first(row, kind["messages"])
    if messages:
        rollout = of_turns(_conversation(messages))
    else:
        asked = _said(_first(row, kind["prompt"]), "user")
        rollout = DumpedRollout(asked, _said(_first(row, kind["response"]), "assistant"))
    if not fits(row, kind):
        rollout.problem = "it lacks its prompt or its response"
    reward = _first(row, kind["reward"])
    if reward is None and kind["sum_except"]:
        parts = _parts_of_reward(row, kind)
        rollout.reward_parts = list(parts)
        reward = list(parts.values())
    rollout.set_reward(reward)
    rollout.verifier = text_of(_first(row, kind["verifier"]))
    used = {name for key in ("prompt", "response", "messages", "reward", "step", "verifier") for name in kind[key]}
    others = [(name, value) for name, value in row.items() if name not in used and value is not None]
    rollout.details = [(name, value) for name, value in others if not _is_by_token(value)][:MAX_DETAILS]
    return rollout


def rollouts_of(row: Message, kind: Message) -> List[DumpedRollout]:
    """A batched row has a list in each field, with an item for each rollout."""
    items = _first(row, [*kind["messages"], *kind["response"]])
    reward = _first(row, kind["reward"])
    has_one_reward = reward is not None and not isinstance(reward, list)
    if not (kind["batched"] and isinstance(items, list) and items) or has_one_reward:
        return [_of_row(row, kind)]
    columns = {name: value for name, value in row.items() if isinstance(value, list) and len(value) == len(items)}
    rows = ({**row, **{name: value[index] for name, value in columns.items()}} for index in range(len(items)))
    return [_of_row(item, kind) for item in rows]
