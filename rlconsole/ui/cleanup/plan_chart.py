"""The reward of a run that is to be published, with its checkpoints."""

from textual import work
from textual.strip import Strip

from rlconsole.charts.figure import Figure
from rlconsole.charts.series import Series
from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.ui.widgets.canvas import Canvas
from rlconsole.ui.widgets.lines import Line
from rlconsole.ui.widgets.plot import plot_lines
from rlconsole.verdicts.learning.ema import ema

LEGEND = [(" ━ reward", "muted"), ("  ━ EMA", "primary"), ("  ▴ candidate", "accent"), ("  ★ chosen", "success")]


def _plot(plan: CleanupPlan, width: int, height: int) -> list[Line]:
    steps = list(map(float, plan.rewards))
    rewards = list(plan.rewards.values())
    chosen = next((candidate for candidate in plan.candidates if candidate.step == plan.step), None)
    figure = Figure(
        lines=[(Series(steps, rewards), "muted"), (Series(steps, ema(rewards)), "primary")],
        saves=[candidate.step for candidate in plan.candidates if candidate.passed_over is None],
        best=(chosen.step, chosen.ema) if chosen and chosen.ema is not None else None,
    )
    return plot_lines(figure, width, height)


class PlanChart(Canvas):
    """Draws a plan's curve in whatever room it is given."""

    def __init__(self) -> None:
        super().__init__()
        self._plan: CleanupPlan | None = None
        self._lines: list[Line] = []

    def show(self, plan: CleanupPlan) -> None:
        self._plan = plan
        self._paint()

    def on_resize(self) -> None:
        self._paint()

    @work(exclusive=True)
    async def _paint(self) -> None:
        if self._plan and self.size.area:
            plot = await self.app.off_loop(_plot, self._plan, self.size.width - 1, self.size.height - 2)
            self._lines = [LEGEND, *plot] if plot else []
            self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self.colours.strip(line, width) for line in self._lines[:height]]
