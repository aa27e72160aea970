"""reward_plot.png."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlconsole.text import number
from rlconsole.verdicts.learning.ema import ema

BLUE = "#1f5fbf"
PALE = "#9db8dd"
ORANGE = "#e07b00"
GREY = "#555b66"
RED = "#c62828"
LARGEST = 1e100  # matplotlib overflows while it looks for an axis's ticks
DOTS_UP_TO = 150


def _draw(axes: Axes, rewards: Sequence[tuple[int, float]], saves: Sequence[int], chosen_step: int) -> None:
    steps = [step for step, _ in rewards]
    raw = [reward for _, reward in rewards]
    values, averages = ([value if abs(value) < LARGEST else math.nan for value in column] for column in (raw, ema(raw)))
    if all(map(math.isnan, values)):
        axes.text(0.5, 0.6, "The logs hold no reward", transform=axes.transAxes, ha="center", color=GREY, size=13)
        axes.set_yticks([])
    else:
        axes.plot(
            steps, values, color=PALE, lw=1.2, marker="o" if len(steps) <= DOTS_UP_TO else "", ms=3, label="Reward"
        )
        axes.plot(steps, averages, color=BLUE, lw=2.2, label="EMA (5 periods)")
    broken = [step for step, value in zip(steps, values, strict=True) if math.isnan(value)]
    for marked, height, mark, color, label in (
        (saves, 0.02, "^", GREY, "Saved"),
        (broken, 0.97, "x", RED, "Not finite"),
    ):
        if marked:
            edge = axes.get_xaxis_transform()
            axes.plot(marked, [height] * len(marked), mark, color=color, ms=6, transform=edge, label=label)
    average = dict(zip(steps, averages, strict=True)).get(chosen_step, math.nan)
    label = f"Chosen: step {chosen_step}" + ("" if math.isnan(average) else f", EMA {number(average)}")
    axes.axvline(chosen_step, color=ORANGE, lw=1.3, ls="--", label=label)
    axes.plot([chosen_step], [average], "*", color=ORANGE, ms=16, mec="white", zorder=5)


def write_plot(
    path: Path, job: str, rewards: Sequence[tuple[int, float]], saves: Sequence[int], chosen_step: int
) -> None:
    # The default style, so that a user's matplotlibrc changes no byte.
    with style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(10, 5.2), dpi=150, layout="constrained")
        FigureCanvasAgg(figure)
        axes = figure.add_subplot()
        _draw(axes, rewards, saves, chosen_step)
        title = job if len(job) <= 80 else f"{job[:50]}…{job[-29:]}"
        axes.set_title(title, loc="left", size=13, weight="bold", pad=12, parse_math=False)
        axes.set(xlabel="Training step", ylabel="Average raw reward", axisbelow=True)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.margins(x=0.02, y=0.1)
        axes.grid(color="#e6e8ec")
        axes.tick_params(colors=GREY, length=0, pad=6)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.spines["bottom"].set_color(GREY)
        figure.legend(loc="outside lower center", ncols=5, frameon=False)
        figure.savefig(path, format="png", metadata={"Software": None})
