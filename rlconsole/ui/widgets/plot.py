"""A figure as lines. Call it off the loop."""

from rlconsole.charts.figure import Figure
from rlconsole.ui.widgets.lines import Line

Range = tuple[float, float]


def plot_lines(
    figure: Figure, width: int, height: int, *, span: Range | None = None, log: bool = False, small: bool = False
) -> list[Line]:
    from rlconsole.charts.plot import draw  # noqa: PLC0415 (plotext takes 0.14 s of CPU, before the first row)

    return list(draw(figure, width, height, span=span, log=log, small=small))
