"""`make pictures`: the manual's pictures, taken from the demo in a real terminal."""

import re

from tests.support import RLCONSOLE, ROOT, until
from tests.support.driving.picture import save_png
from tests.support.driving.recording import record
from tests.support.driving.tmux import Pane


def take(pane, name, *texts):
    pane.see(*texts)
    save_png(pane.text(colours=True), ROOT / "docs" / f"{name}.png")


with Pane([*RLCONSOLE, "demo"], size=(150, 44), COLORTERM="truecolor") as pane:
    take(pane, "console", "stale", "verified", "OutOfMemoryError")
    pane.press("/")
    pane.type("rl__")
    pane.press("End", "]", "Enter")
    take(pane, "chart", "best: step")
    pane.press("Escape", "Escape", "/", "C-u")
    pane.type("gsm8k")
    pane.press("p")
    pane.see("Gradient norm")
    pane.press(*["Left"] * 12)
    until(lambda: re.search(r"Step 1[01]\d", pane.text()), describe=pane.text)  # the cursor has reached the dip
    take(pane, "vitals", "Gradient norm")
    pane.press("F")
    take(pane, "rollouts", "mean reward")
    pane.press("s", "Enter")
    pane.see("reward↓")
    pane.press("Tab")
    take(pane, "rollouts-pair", "Worst:")
    pane.press("Escape")
    pane.see("mean reward")
    pane.press("Escape")
    pane.see("Gradient norm")
    pane.press("Escape")
    pane.see("need you")
    pane.press("q")
    pane.see("exited 0")

with Pane([*RLCONSOLE, "demo"], size=(100, 28), COLORTERM="truecolor") as pane:
    pane.see("rlconsole")
    pane.press("/")
    pane.type("lr_sweep")
    pane.see("06 seed=2")
    pane.press("W")
    pane.see("fold seeds")
    pane.press("f")
    take(pane, "sweep", "range over seeds", "░░░░")
    pane.press("Escape")
    pane.see("need you")
    pane.press("q")
    pane.see("exited 0")

with Pane([*RLCONSOLE, "demo"], size=(100, 26), COLORTERM="truecolor") as pane:
    pane.see("rlconsole")
    pane.press("/")
    pane.type("tb_8b")
    pane.see("not published")
    pane.press("c")
    take(pane, "wizard-checks", "enter review")
    pane.press("Enter")
    take(pane, "wizard-review", "p publish")
    pane.press("p")
    pane.see("n  No")
    pane.press("y")
    take(pane, "wizard-secret", "redacted")
    pane.press("y")
    take(pane, "wizard-proof", "enter delete")
    pane.press("Enter")
    pane.type("rl__tb_8b")
    pane.see("deleted")
    pane.press("Escape")
    pane.see("cleaned")
    pane.press("q")
    pane.see("exited 0")

with Pane([*RLCONSOLE, "demo", "--user", "me,teammate"], size=(150, 30), COLORTERM="truecolor") as pane:
    pane.see("rlconsole")
    pane.press("/")
    pane.type("math")
    pane.see("rl__math_14b", "expected in")
    until(lambda: "reading the log" not in pane.text())
    pane.press("Home", "]")
    pane.press("Down", "Down")
    until(lambda: "Drawing" not in pane.text() and "EMA" in pane.text().partition("Health")[2])
    pane.press("x")
    take(pane, "team", "belongs to teammate")
    pane.press("q")
    pane.see("exited 0")

record()
