"""The layout of a line chart with error bars. template/macros.html draws it as SVG."""

# This does not use matplotlib, whose import takes 0.48 s of the 1.17 s that the stage's imports
# took with it, before any chart is drawn.

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

PLOT_LEFT = 52
PLOT_RIGHT = 348
PLOT_TOP = 10
PLOT_BOTTOM = 186
PLOT_PADDING = 14
SERIES_OFFSET = 5  # pixels between the error bars of two series at the same x
MAX_TICK_INTERVAL_COUNT = 5


@dataclass(frozen=True)
class Series:
    """One line. `points` has rows of (x, y, low, high), with NaN for what is unknown."""

    name: str
    css_class: str
    points: np.ndarray


@dataclass(frozen=True)
class Chart:
    """A chart. `x_format` and `y_format` are "count", "percent" or "number"."""

    title: str
    caption: str
    series: list[Series]
    x_label: str = "generation"
    x_format: str = "count"
    y_format: str = "percent"
    reference: Series | None = None  # a dashed line

    @cached_property
    def x_ticks(self) -> np.ndarray:
        values = self._stack_points()[:, 0]
        return compute_ticks(values.min(), values.max(), min_step=self.x_format == "count")

    @cached_property
    def y_ticks(self) -> np.ndarray:
        values = self._stack_points()[:, 1:]
        is_count = self.y_format == "count"
        low = 0 if is_count else max(np.nanmin(values), 0)
        high = np.nanmax(values) if is_count else min(np.nanmax(values), 1)
        return compute_ticks(low, high, min_step=is_count)

    def scale_x(self, value: float) -> float:
        pixel_range = (PLOT_LEFT + PLOT_PADDING, PLOT_RIGHT - PLOT_PADDING)
        return round(float(np.interp(value, self.x_ticks[[0, -1]], pixel_range)), 1)

    def scale_y(self, value: float) -> float:
        return round(float(np.interp(value, self.y_ticks[[0, -1]], (PLOT_BOTTOM, PLOT_TOP))), 1)

    def scale_points(self, series: Series, series_index: int = 0) -> list[tuple[float, ...]]:
        """Return (x, y, low, high) in pixels. A point without an interval has low = high = y."""
        x_offset = SERIES_OFFSET * series_index if self.x_format == "count" else 0
        return [
            (
                self.scale_x(x) + x_offset,
                *(self.scale_y(y if np.isnan(value) else value) for value in (y, low, high)),
            )
            for x, y, low, high in series.points
            if not np.isnan(y)
        ]

    def _stack_points(self) -> np.ndarray:
        lines = [*self.series, *([self.reference] if self.reference else [])]
        points = np.concatenate([line.points for line in lines])
        return points[~np.isnan(points[:, 1])]


def compute_ticks(low: float, high: float, *, min_step: float = 0) -> np.ndarray:
    """Return at least two ticks that cover [low, high], at multiples of 1, 2 or 5 times 10**k."""
    min_step = max(min_step, (high - low) / MAX_TICK_INTERVAL_COUNT, 1e-3)
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_step)
    last_index = max(math.ceil(round(high / step, 9)), 1)
    first_index = min(math.floor(round(low / step, 9)), last_index - 1)
    return step * np.arange(first_index, last_index + 1)


def format_tick(value: float, tick_format: str) -> str:
    if tick_format == "percent":
        return f"{round(100 * value, 4):g}%"
    for divisor, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= divisor:
            return f"{value / divisor:g}{suffix}"
    return f"{round(value, 6):g}"
