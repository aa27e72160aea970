"""Made-up rollouts, as verl dumps them: word problems, and a policy that learns to use a calculator."""

import json
import random
from pathlib import Path

ANSWERS = 4
SYSTEM = "Solve the problem. You may call the calculator. Give the final number after ####."
PROBLEMS = (
    "A baker fills {0} trays with {1} rolls each, and sells {2}. How many are left?",
    "A train has {0} cars of {1} seats. {2} seats are empty. How many people are seated?",
    "An orchard has {0} rows of {1} trees, and a storm fells {2}. How many still stand?",
    "A library buys {0} boxes of {1} books, and lends out {2}. How many are on its shelves?",
    "A hall has {0} strings of {1} lamps, of which {2} are broken. How many shine?",
    "A ferry makes {0} trips with {1} cars each. {2} are vans. How many are not?",
)


def _worked_out(groups: int, each: int, gone: int) -> str:
    call = json.dumps({"name": "calculator", "arguments": {"expression": f"{groups} * {each} - {gone}"}})
    answer = groups * each - gone
    return (
        f"<think>There are {groups} times {each} at first, and then {gone} fewer.</think>\n"
        f"<tool_call>\n{call}\n</tool_call>\nuser\n<tool_response>\n{answer}\n</tool_response>\nassistant\n"
        f"That leaves {answer}.\n#### {answer}"
    )


def _mistaken(groups: int, each: int, gone: int, luck: random.Random) -> str:
    product = groups * each
    slip = product - 10
    return luck.choice(
        (
            f"{groups} * {each} = {product}, and {product} + {gone} = {product + gone}.\n#### {product + gone}",
            f"{groups} * {each} is {slip}. Less {gone}, that is {slip - gone}.\n#### {slip - gone}",
            "Let me think step by step. " + "Wait, let me check that again. " * luck.randint(4, 12),
        )
    )


def dump(folder: Path, step: int, mean_reward: float) -> None:
    luck = random.Random(step)
    count = ANSWERS * len(PROBLEMS)
    right = set(luck.sample(range(count), max(0, min(count, round(mean_reward * count)))))
    lines: list[str] = []
    for problem in luck.sample(PROBLEMS, len(PROBLEMS)):
        groups, each, gone = (luck.randint(12, 48) for _ in range(3))
        for _ in range(ANSWERS):
            is_right = len(lines) in right
            row = {
                "input": f"system\n{SYSTEM}\nuser\n{problem.format(groups, each, gone)}\nassistant\n",
                "output": _worked_out(groups, each, gone) if is_right else _mistaken(groups, each, gone, luck),
                "gts": str(groups * each - gone),
                "score": float(is_right),
                "step": step,
            }
            lines.append(json.dumps(row) + "\n")
    folder.mkdir(exist_ok=True)
    (folder / f"{step}.jsonl").write_text("".join(lines))
