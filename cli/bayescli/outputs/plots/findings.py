"""What a picture shows, in sentences with numbers, for a reader who cannot see it."""

from collections.abc import Callable, Sequence

import numpy as np

from bayescli.language.values import Floats, Value
from bayescli.outputs.numbers import ColumnFormat, Style, estimate
from bayescli.outputs.plots.grouping import Layout, grouped_by
from bayescli.outputs.plots.scales import Scale

_MOST_LISTED, _MOST_CURVES = 8, 4

# The words for one thing, by its number.
Words = Callable[[int], str]


def number_on(scale: Scale, value: float) -> str:
    """`value` is in its own units, even if the axis has its logarithm."""
    if scale.format == "date" and np.isfinite(value):
        return str(Value(np.array([round(value)], dtype=float), "date").texts()[0])
    style = scale.unit if scale.format == "log" else scale.format
    if style not in ("percent", "dollar"):
        return estimate(value, 0 if float(value).is_integer() else None)
    return estimate(value, None, "percent" if style == "percent" else "dollar")


def with_interval(centre: float, lower: float, upper: float, interval: str, style: Style = None) -> str:
    if lower == upper:
        return estimate(centre, 0, style)
    write = ColumnFormat.of([centre], [(upper - lower) / 2], style).write
    return f"{write(centre)} ({interval} {write(lower)} to {write(upper)})"


def names_in(layout: Layout) -> Words:
    """Each thing's label, colour and panel."""
    groupings = {each.title: each for each in layout.groupings if any(each.names)}.values()
    headings = [[name.replace(": ", " ") for name in each.headings()] for each in groupings]
    return lambda thing: ", ".join(own[g.codes[thing]] for own, g in zip(headings, groupings, strict=True))


def of_values(centres: Floats, name: Words, value: Words) -> str:
    """All of a few things, or the highest and lowest of many."""

    def told(thing: int) -> str:
        return ": ".join(filter(None, [name(thing), value(thing)]))

    if len(centres) <= _MOST_LISTED:
        return "; ".join(map(told, range(len(centres)))) + "."
    high, low = int(np.nanargmax(centres)), int(np.nanargmin(centres))
    return f"Of {len(centres):,} values, the highest is {told(high)}, and the lowest is {told(low)}."


def of_curves(centres: Floats, layout: Layout, x_name: str, x: Value, value: Words) -> str:
    """Each curve's ends, and any peak or trough between them."""
    name, members = names_in(layout), layout.cells()[1]

    def at(thing: int) -> str:
        return f"{value(thing)} at {x_name} {_rounded(x, thing)}"

    sentences = []
    for rows in members[:_MOST_CURVES]:
        rows = rows[np.argsort(x.numbers[rows], kind="stable")]
        own, whose = centres[rows], f"For {name(rows[0])}, it" if name(rows[0]) else "It"
        turns = [
            f", with a {turn} of {at(rows[np.argmax(sign * own)])}"
            for turn, sign in (("peak", 1), ("trough", -1))
            if (sign * own).max() > (sign * own)[[0, -1]].max() + 0.1 * np.ptp(own)
        ]
        midway = f", through {at(rows[len(rows) // 2])}," * (len(rows) > 2 and not turns)
        sentences.append(f"{whose} goes from {at(rows[0])}{midway} to {at(rows[-1])}{''.join(turns)}.")
    return " ".join(sentences + [f"There are {len(members):,} curves."] * (len(members) > _MOST_CURVES))


def of_samples(samples: Sequence[Floats], layout: Layout, scale: Scale) -> str:
    """Rows of data, as they are drawn on this scale."""
    figures = np.array([np.quantile(sample, [0.025, 0.5, 0.975]) for sample in samples])
    figures = 10**figures if scale.format == "log" else figures

    def value(thing: int) -> str:
        low, middle, high = (number_on(scale, number) for number in figures[thing])
        return f"median {scale.name} {middle}, with 95% of rows from {low} to {high}"

    return of_values(figures[:, 1], names_in(layout), value)


def places_in(columns: dict[str, Value]) -> Words:
    """Each thing's value in each column."""
    return lambda thing: ", ".join(f"{name} {_rounded(column, thing)}" for name, column in columns.items())


def _rounded(column: Value, thing: int) -> str:
    if column.is_categorical:
        return grouped_by({"": column.take([thing])}, 1).names[0]
    scale = Scale(format="date" if column.kind == "date" else "number")
    number = float(column.numbers[thing])
    return f"{number:.0f}" if number.is_integer() and column.kind == "number" else number_on(scale, number)
