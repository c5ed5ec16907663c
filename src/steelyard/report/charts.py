"""A plot as SVG, drawn by pygal and coloured by the page's own style sheet."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import ceil, floor, log10
from typing import Any
from xml.etree import ElementTree

from steelyard.core.wording import shortened
from steelyard.engine.derived import packed, unpacked
from steelyard.report.blocks import Axis, Plot, Point, Series
from steelyard.report.text import cell_text, duration, number

_WIDTH, _HEIGHT, _ROW_HEIGHT = 560, 320, 22
_FONT_SIZE = 12
_STEPS = (1, 2, 5)


def as_svg(plot: Plot, *, with_links: bool) -> str:
    return _drawn(packed(plot), with_links)


@lru_cache(256)
def _drawn(encoded: bytes, with_links: bool) -> str:
    import pygal
    from pygal.etree import etree
    from pygal.style import Style

    etree.to_etree()  # it would take lxml where that is installed
    plot = unpacked(encoded, Plot)
    points = [point for series in plot.series for point in series.points]
    heights = (y for point in points for y in (point.y, *(point.interval or ())))
    x_ticks, x_range = _scale(plot.x, (point.x for point in points))
    y_ticks, y_range = _scale(plot.y, heights)
    sizes = ("label", "major_label", "title", "value", "value_label")
    chart = pygal.XY(
        width=_WIDTH,
        height=70 + _ROW_HEIGHT * (len(y_ticks) + 1) if plot.y.ticks else _HEIGHT,
        style=Style(**{f"{name}_font_size": _FONT_SIZE for name in sizes}),
        css=[],
        js=[],
        margin=6,
        margin_right=24,
        show_legend=False,
        print_labels=True,
        truncate_label=-1,
        x_title=cell_text(plot.x.title) or None,
        y_title=cell_text(plot.y.title) or None,
        x_labels=x_ticks,
        y_labels=y_ticks,
        xrange=x_range,
        range=y_range,
    )
    for series in plot.series:
        values = [_value(point, plot, with_links) for point in series.points]
        chart.add("", values, stroke=series.joined, dots_size=3 if len(values) > 40 else 4)
    for series in plot.series:  # pygal's own intervals do not work on this kind of chart
        chart.add("", list(_whiskers(series, plot)), show_dots=False, allow_interruptions=True)
    root = chart.render_tree()
    for n in range(len(plot.series)):
        for group in root.iterfind(".//g[@class]"):
            if f"serie-{len(plot.series) + n}" in group.get("class").split():
                group.set("class", f"serie-{n} interval")
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if not _is_for_scripts(child)]
    root.remove(root.find("title"))
    _spread(root.findall(".//text[@class='label']"))
    root.attrib = {
        "viewBox": root.get("viewBox"),
        "role": "group",
        "aria-label": cell_text(plot.title),
    }
    return ElementTree.tostring(root, encoding="unicode")


def _is_for_scripts(element: Any) -> bool:
    """pygal's script, styles and tooltips, which the viewer's security policy would refuse."""
    return element.tag in ("defs", "desc") or "tooltip-overlay" in element.get("class", "")


def _whiskers(series: Series, plot: Plot) -> Iterator[tuple[float, float | None]]:
    for point in series.points:
        if point.interval:
            x = _placed(plot.x, point.x)
            yield from (*((x, _placed(plot.y, y)) for y in point.interval), (x, None))


def _spread(labels: list[Any]) -> None:
    """Turns labels away from the right edge, and moves each below any that it would cover."""
    taken: list[tuple[float, float, float]] = []
    for label in sorted(labels, key=lambda each: float(each.get("y"))):
        left, y = float(label.get("x")) - 4, float(label.get("y")) - 2 * _FONT_SIZE
        width = 0.55 * _FONT_SIZE * len(label.text)
        if left + width > _WIDTH - 6 * _FONT_SIZE:
            left -= width + 16
        for start, end, other in taken:
            if left < end and start < left + width and abs(y - other) < _FONT_SIZE:
                y = other + 2 * _FONT_SIZE
        taken.append((left, left + width, y))
        label.attrib |= {"x": f"{left:.0f}", "y": f"{y:.0f}"}


def _value(point: Point, plot: Plot, with_links: bool) -> dict[str, Any]:
    value: dict[str, Any] = {
        "value": (_placed(plot.x, point.x), _placed(plot.y, point.y)),
        "label": shortened(cell_text(point.label), 28),
        "tooltip": cell_text(point.tip) or f"{number(point.x)}, {number(point.y)}",
    }
    if point.tone != "plain":
        value["node"] = {"class": f"dot {point.tone}", "r": 6.5}
    if point.to and with_links:
        value["xlink"] = {"href": point.to, "tabindex": "-1"}
    return value


def _placed(axis: Axis, value: float) -> float:
    """pygal can make only both axes logarithmic, or neither."""
    return log10(max(value, 1e-300)) if axis.logarithmic else value


def _scale(axis: Axis, values: Iterable[float]) -> tuple[list[dict[str, Any]], tuple[float, float]]:
    seen = [*values, *(value for value, _ in axis.ticks)]
    low, high = min(seen), max(seen)
    written = duration if axis.is_seconds else number
    ticks = axis.ticks or [(each, written(each)) for each in _round_numbers(axis, low, high)]
    placed = [_placed(axis, each) for each in (low, high, *(value for value, _ in ticks))]
    room = 0.5 if axis.ticks and not axis.logarithmic else 0.03 * (max(placed) - min(placed)) or 0.5
    labels = [{"value": _placed(axis, v), "label": shortened(cell_text(t), 34)} for v, t in ticks]
    return labels, (min(placed) - room, max(placed) + room)


def _round_numbers(axis: Axis, low: float, high: float) -> Sequence[float]:
    if axis.logarithmic and high > 5 * low > 0:
        powers = range(floor(log10(low)), ceil(log10(high)) + 1)
        steps = _STEPS if high < 100 * low else (1,)
        ticks = [step * 10.0**power for power in powers for step in steps]
        ticks = [each for each in ticks if low / 2.5 <= each <= high * 2.5]
        return ticks[:: ceil(len(ticks) / 7)]
    # Ticks that were any closer would be written alike.
    least = (0.05 if axis.is_seconds else 0.005) * max(abs(low), abs(high))
    span = max(high - low, least) or 1
    scale = 10.0 ** floor(log10(span / 5))
    step = next(each * scale for each in (*_STEPS, 10) if span / (each * scale) <= 5)
    ticks = [n * step for n in range(floor(low / step), ceil(high / step) + 1)]
    return [each for each in ticks if each > 0 or not axis.logarithmic]
