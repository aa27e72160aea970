"""The model card."""

import re

from rlconsole.cleanup.plan import CleanupPlan

CARD = "README.md"
HEADING = "## Training Traces"
_SECTION = re.compile(rf"(?ms)^{HEADING}[ \t]*\r?$(.*?)(?=^#{{1,2}} |\Z)")


def new_card(plan: CleanupPlan, trainer: str, title: str) -> str:
    """`title` is the trainer's name in a sentence."""
    datasets = "".join(f'- "{name}"\n' for name in plan.datasets)
    tags = f"- reinforcement-learning\n- {trainer}\n"
    return (
        f'---\nbase_model: "{plan.base_model}"\ndatasets:\n{datasets}tags:\n{tags}---\n\n'
        f"# `{plan.model_repo}`\n\n`{plan.base_model}` after {plan.step} steps of reinforcement learning with {title}. "
        "The run's logs and metrics are in `training_logs/`.\n"
    )


def links_traces(card: str, url: str) -> bool:
    """To exactly this dataset: NAME is not NAME2."""
    return any(re.search(rf"{re.escape(url)}(?![\w/-]|\.\w)", section) for section in _SECTION.findall(card))


def with_traces(card: str, repo: str, url: str) -> str:
    if links_traces(card, url):
        return card
    newline = "\r\n" if "\r\n" in card else "\n"
    text = (
        f"The rollouts of this run are in [`{repo}`]({url}). It has the `last` episode of every trial: "
        f"the conversation up to the agent's final step, which is what the policy trained on.{newline}"
    )
    if section := _SECTION.search(card):
        before = card[: section.end()]
        after = card[section.end() :]
        if after:
            text += newline
    else:
        before = card
        after = ""
        text = f"{HEADING}{newline * 2}{text}"
    gap = 0 if before.endswith(newline * 2) or not before else 1 if before.endswith("\n") else 2
    return before + newline * gap + text + after
