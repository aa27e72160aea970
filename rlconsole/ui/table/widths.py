"""How the table's columns share its width."""

from collections.abc import Sequence

from rlconsole.ui.table.columns import CURVE_WIDTH

NARROWEST = {"run": 17, "note": 24}
SHORTEST_NOTE = 14
CURVE = "curve"
"""Not a column, but the part of `ema` before its number."""
GIVE_UP = ("reward", "left", CURVE, "gate")
"""What a narrow terminal gives up first. A row's mark says most of what its gate does, and nothing says its note."""


def share_out(wanted: dict[str, int], width: int, give_up: Sequence[str] = GIVE_UP) -> dict[str, int]:
    """Each column's width, gap included. The name and the note take what the others leave."""
    gap = 2 if width >= min(116, sum(wanted.values()) + 2 * len(wanted) + NARROWEST["note"] - len("NOTE")) else 1
    widths = {name: (NARROWEST["note"] if name == "note" else size) + gap for name, size in wanted.items()}
    if "run" in wanted:
        widths["run"] = min(wanted["run"], NARROWEST["run"]) + gap
    for name in [*give_up, *reversed(wanted)]:
        breathing_room = 16 if name == "reward" and "note" in widths else 0
        if sum(widths.values()) + breathing_room <= width or name == "run":
            continue
        if name == "note" and (rest := width - sum(widths.values()) + widths[name]) > SHORTEST_NOTE:
            return widths | {"note": rest}
        if name == "note":  # the selected run's note has a line of its own, and the others get their room back
            return share_out({key: size for key, size in wanted.items() if key != "note"}, width, give_up)
        if name == CURVE and "ema" in widths:
            widths["ema"] = max(len("EMA↓"), wanted["ema"] - CURVE_WIDTH) + gap
        widths.pop(name, None)
    spare = max(0, width - sum(widths.values()))
    if "run" in widths:
        grow = min(wanted["run"] + gap - widths["run"], spare * 2 // 3 if "note" in widths else spare)
        widths["run"] += grow
        spare -= grow
    if "note" in widths:
        widths["note"] += spare
    return widths
