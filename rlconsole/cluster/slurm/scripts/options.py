"""Takes one of sbatch's options out of a list of them."""

import re
from collections.abc import Sequence


def split_off(option: re.Pattern[str], options: Sequence[str]) -> tuple[list[str], str]:
    """The other options, and the last value that this one is given.

    The pattern's group `long` or `short` holds a value that is in the same word. Otherwise it is the next word.
    """
    others = []
    value = ""
    words = iter(options)
    for word in words:
        if match := option.fullmatch(word):
            value = match["long"] or match["short"] or next(words, "")
        else:
            others.append(word)
    return others, value
