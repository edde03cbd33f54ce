"""An answer's quantities, and the data under them, sorted into labels, colours and panels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.analysis.plot_records import ObservedData, Overlay
from bayescli.analysis.results import Answer
from bayescli.errors import Located, UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.outputs.numbers import Style, percentage
from bayescli.outputs.plots.findings import number_on, with_interval
from bayescli.outputs.plots.grouping import Layout, PlotGrouping, grouped_by, ungrouped
from bayescli.outputs.plots.options import MOST_COLOURS, MOST_PANELS, refuse_too_many
from bayescli.outputs.plots.picture import first_given, heading_from
from bayescli.outputs.plots.points import Points
from bayescli.outputs.plots.scales import Format, Scale
from bayescli.outputs.plots.wording import axis_words
from bayescli.spec.records import PlotSpec

ROW = "row"
_SPREAD_FOR_LOGS = 30


@immutable(eq=False)
class Quantities:
    """The categories of an outcome are one more column, under the outcome's name."""

    answer: Answer
    data: ObservedData
    is_log: bool = False
    overlay: Overlay | None = None

    def __len__(self) -> int:
        return len(self.answer.summary.mean)

    @property
    def plot(self) -> PlotSpec:
        return self.answer.question.plot

    @property
    def category(self) -> str | None:
        outcome = self.data.model.outcome
        name = "outcome" if outcome.family.takes_columns else outcome.name
        return name if self.answer.categories else None

    @cached_property
    def rows(self) -> np.ndarray:
        return np.arange(len(self)) // (len(self.answer.categories) or 1)

    @cached_property
    def varying(self) -> list[str]:
        """The columns that tell the quantities apart."""
        names = [name for name, column in self.answer.labels.items() if len(np.unique(column.numbers)) > 1]
        return list(dict.fromkeys([*names, self.category] if self.category else names))

    def column(self, name: str) -> Value:
        if name == self.category:
            categories = self.answer.categories
            return Value(np.arange(len(self), dtype=float) % len(categories), "label", categories, "declared")
        return {**self.answer.columns, **self.answer.labels}[name].in_listing_order().take(self.rows)

    def check_column(self, name: Located) -> None:
        known = [*self.answer.labels, *self.answer.columns, *filter(None, [self.category])]
        if name.text not in known:
            remedy = (
                nearest(name.text, known) or "Ask about a table of several rows, or take this option out."
            )
            raise UserError(name.place, f'the rows of this answer have no column "{name.text}"', remedy)

    def values_in(self, name: str) -> int:
        return len(np.unique(self.column(name).numbers))

    def is_numeric(self, name: str) -> bool:
        return not self.column(name).is_categorical

    def grouped(self, names: Sequence[str]) -> PlotGrouping:
        grouping = grouped_by({name: self.column(name) for name in names}, len(self))
        is_ordinal = [*names] == [self.category] and self.data.model.outcome.family.ordered
        return replace(grouping, ordered=grouping.ordered or is_ordinal)

    def stated(self, label: Located | None = None) -> Layout:
        """As the plot's options say, whether or not that tells all the quantities apart."""
        color, facet = self.plot.color, self.plot.facet
        layout = Layout(
            *(self.grouped([n.text]) if n else ungrouped(len(self)) for n in (label, color, facet))
        )
        for name, grouping, limit, things in (
            (color, layout.colours, MOST_COLOURS, "colours"),
            (facet, layout.panels, MOST_PANELS, "panels"),
        ):
            if name:
                refuse_too_many(name, len(grouping), limit, things)
        return layout

    def unused(self, *also: str) -> list[str]:
        stated = {name.text for name in (self.plot.x, self.plot.y, self.plot.color, self.plot.facet) if name}
        return [name for name in self.varying if name not in stated and name not in also]

    def completed(self, layout: Layout, role: str, names: Sequence[str]) -> Layout:
        """With the columns in this role, and the rows' numbers too if they are needed to tell all apart."""
        if tells_apart(layout):
            return layout
        if tells_apart(named := replace(layout, **{role: self.grouped(names)})):
            return named
        columns = {ROW: Value(self.rows + 1.0), **{name: self.column(name) for name in names}}
        return replace(layout, **{role: replace(grouped_by(columns, len(self)), ordered=False)})

    @property
    def is_probability(self) -> bool:
        """Whether only the mean says something, as every draw is 0 or 1."""
        return self.answer.kind in ("logical", "category")

    @property
    def centre(self) -> Floats:
        return getattr(self.answer.summary, self.centre_name)

    @property
    def centre_name(self) -> str:
        is_median = self.answer.kind == "number" and self.answer.estimate != "mean"
        is_median |= self.answer.question.estimate == "median" and not self.is_probability
        return "median" if is_median or self.answer.summary.heavy_tails.any() else "mean"

    @property
    def null(self) -> float | None:
        """The place on the scale of no difference, if the answer is a comparison."""
        if (null := self.answer.null) is None or self.is_probability:
            return None
        return null if not self.is_log else math.log10(null) if null > 0 else None

    @property
    def style(self) -> Style:
        return "percent" if "percent" in (self.scale.format, self.scale.unit) else self.answer.question.format

    def in_words(self, thing: int) -> str:
        """One quantity's estimate, with its interval."""
        summary, scale = self.answer.summary, self.scale
        figures = np.array([self.centre[thing], summary.lower[thing], summary.upper[thing]])
        centre, lower, upper = 10**figures if self.is_log else figures
        if self.is_probability:
            return number_on(scale, centre)
        return with_interval(centre, lower, upper, self.interval_name, self.style)

    @property
    def interval_name(self) -> str:
        return f"{percentage(self.answer.summary.interval)} interval"

    @cached_property
    def scale(self) -> Scale:
        answer, question = self.answer, self.answer.question
        label: str = axis_words(question) or heading_from(question.name.text)
        style: Format = "whole" if answer.kind == "count" else "number"
        if self.is_probability or (answer.categories and _within_one(answer)):
            is_share = not (self.is_probability or self.data.model.outcome.family.discrete)
            label, style = (
                "Share" if is_share and self.data.model.outcome.family.takes_columns else "Probability",
                "percent",
            )
        elif answer.on_outcome_scale and self.data.is_binary and answer.kind == "number":
            label, style = f"Probability of {self.data.outcome_label}", "percent"
        elif answer.on_outcome_scale:
            verb = answer.question.ask.text.partition("(")[0].strip()
            prefix = (
                f"{verb.capitalize()} " if verb in ("expected", "predicted") and not self.plot.points else ""
            )
            label = prefix + self.data.outcome_label
        return Scale(first_given(question.label, label), question.format or style).as_asked(
            self.plot, self.is_log
        )


def legibly_scaled(quantities: Quantities) -> Quantities:
    """As logarithms, if that is asked for or suits the answer."""
    answer, plot, summary = quantities.answer, quantities.plot, quantities.answer.summary
    if plot.scale == "log":
        least = (
            summary.mean if quantities.is_probability else np.minimum(summary.lower, answer.draws.min(axis=1))
        )
        if least.min() <= 0:
            problem = "this answer reaches 0 or less, which a log scale cannot show"
            raise UserError(plot.place, problem, "Take out `scale`.")
    elif plot.scale or not _suits_logs(quantities):
        return quantities
    with np.errstate(divide="ignore"):  # true or false has only its mean drawn
        logs = {name: np.log10(getattr(summary, name)) for name in ("mean", "median", "lower", "upper")}
        draws = np.log10(answer.draws)
    question = replace(answer.question, plot=replace(plot, split=plot.split and math.log10(plot.split)))
    answer = replace(answer, question=question, draws=draws, summary=replace(summary, **logs))
    return replace(quantities, answer=answer, is_log=True)


def _suits_logs(quantities: Quantities) -> bool:
    """Ratios in a forest plot; and draws over orders of magnitude, as the priors often give."""
    answer, plot, summary = quantities.answer, quantities.plot, quantities.answer.summary
    if answer.draws.min() <= 0 or (plot.limits and plot.limits[0] <= 0) or plot.split is not None:
        return False
    if plot.kind == "forest" and quantities.null == 1:
        return True
    if plot.kind == "bars" or answer.question.format or (plot.bins and plot.kind != "histogram"):
        return False
    return bool(summary.upper.max() > 1 and (summary.upper > _SPREAD_FOR_LOGS * summary.median).any())


def tells_apart(layout: Layout) -> bool:
    return len(np.unique(codes := layout.cell_codes())) == len(codes)


def free_role(plot: PlotSpec) -> str:
    """For the columns that no option names."""
    for role, option in (("colours", plot.color), ("panels", plot.facet)):
        if not option:
            return role
    problem = "this answer has several values for one place, colour and panel"
    raise UserError(plot.place, problem, "Take out `color` or `facet`, or ask about fewer rows.")


def _within_one(answer: Answer) -> bool:
    return bool(answer.summary.lower.min() >= 0 and answer.summary.upper.max() <= 1)


def data_points(quantities: Quantities, layout: Layout, x: str | None) -> Points:
    """With `x`, the option `y` may name the column to draw. Rows that the answer does not cover are left out.

    For categories there is a point for each row and category, which is 1 for the row's own.
    """
    data, answer, plot = quantities.data, quantities.answer, quantities.plot
    y = _values(quantities, x is not None)
    rows, category = np.divmod(np.arange(len(y) * (depth := len(answer.categories) or 1)), depth)
    y = (y[rows] == category) + 0 * y[rows] if answer.categories else y

    def matched(grouping: PlotGrouping) -> PlotGrouping:
        return replace(grouping, codes=_codes(quantities, grouping, rows, category))

    own = Layout(*map(matched, layout.groupings))
    across = _in_answers_terms(quantities, x)[rows] if x else np.zeros(len(rows))
    kept = np.isfinite(across) & np.isfinite(y) & (own.panels.codes >= 0)
    if not (x and own.colours.ordered):
        kept &= own.colours.codes >= 0
    if not x:
        kept &= own.labels.codes >= 0
    for name, column in answer.labels.items():
        if name not in quantities.varying and column.is_categorical and name in data.table:
            kept &= _in_answers_terms(quantities, name)[rows] == column.numbers[0]
    if not kept.any():
        raise UserError(plot.place, "no row of the data matches this answer", "Take out `points` and `bins`.")
    if quantities.is_log:
        kept &= y > 0
        y = np.log10(np.where(kept, y, 1))
    censored = data.censored[rows][kept] & (not (x and plot.y))
    return Points(across[kept], y[kept], own.take(kept), censored)


def _values(quantities: Quantities, along_x: bool) -> Floats:
    data, answer, plot = quantities.data, quantities.answer, quantities.plot
    if answer.categories:
        if (along_x and (plot.points or plot.y)) or answer.categories != data.model.outcome.categories:
            problem = "probabilities of categories have no points to show"
            raise UserError(plot.place, problem, "Use `bins` alone, with `x`, for the data's shares.")
        return data.y
    if plot.y and along_x:
        if (column := data.table.column(plot.y.text, plot.y.place)).kind == "label":
            raise UserError(
                plot.y.place, f'"{plot.y.text}" holds labels', "Name a numeric or logical column."
            )
        return column.numbers
    if not answer.on_outcome_scale:
        remedy = "Take out `points` and `bins`" + ", or name the data's column with `y`" * along_x + "."
        raise UserError(
            plot.place, "this answer is not on the outcome's scale, so the data do not fit on it", remedy
        )
    return data.y_like(answer.columns, answer.rows)


def _in_answers_terms(quantities: Quantities, name: str) -> Floats:
    asked, column = quantities.column(name), quantities.data.table.column(name, quantities.plot.place)
    return column.relevelled(asked.levels).numbers if asked.kind == "label" else column.numbers


def _codes(quantities: Quantities, grouping: PlotGrouping, rows: Indices, category: Indices) -> Indices:
    """The group of each point, or -1."""
    both = np.zeros(len(quantities) + len(rows), dtype=np.intp)
    for name in grouping.columns:
        if name == ROW and name not in quantities.answer.columns:
            problem = "no column tells this answer's rows apart, so the data cannot be matched to them"
            raise UserError(quantities.plot.place, problem, "Take out `points`.")
        data = category if name == quantities.category else _in_answers_terms(quantities, name)[rows]
        together = np.concatenate([quantities.column(name).numbers, data])
        distinct, place = np.unique(together, return_inverse=True)
        both = np.unique(both * len(distinct) + place, return_inverse=True)[1]
    lookup = np.full(both.max() + 1, -1)
    lookup[both[: len(quantities)]] = grouping.codes
    return lookup[both[len(quantities) :]]
