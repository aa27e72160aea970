"""A model's card, and the one section that is added to a card which exists."""

import re

CARD = "README.md"
HEADING = "## Training Traces"
OF_TRIALS = (
    "It has the `last` episode of every trial: "
    "the conversation up to the agent's final step, which is what the policy trained on."
)
OF_DUMPS = "It has every rollout that the trainer dumped, with its step and its reward."
_SECTION = re.compile(rf"(?ms)^{HEADING}[ \t]*\r?$(.*?)(?=^#{{1,2}} |\Z)")


def links_traces(card: str, url: str) -> bool:
    """To exactly this dataset: NAME is not NAME2."""
    return any(re.search(rf"{re.escape(url)}(?![\w/-]|\.\w)", section) for section in _SECTION.findall(card))


def with_traces(card: str, repo: str, url: str, about: str = OF_TRIALS) -> str:
    if links_traces(card, url):
        return card
    newline = "\r\n" if "\r\n" in card else "\n"
    text = f"The rollouts of this run are in [`{repo}`]({url}). {about}{newline}"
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
