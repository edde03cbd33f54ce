"""An answer's quantities as rows of a table, and which column goes to lanes, colours and panels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescli.analysis.evidence import Evidence
from bayescli.analysis.results import Answer
from bayescli.errors import Located, UserError, nearest
from bayescli.language.values import Floats, Value
from bayescli.outputs.numbers import percentage
from bayescli.outputs.plots.grouping import Layout, PlotGrouping, grouped_by, ungrouped
from bayescli.outputs.plots.options import MOST_COLOURS, MOST_PANELS, refuse_too_many
from bayescli.outputs.plots.picture import heading_from
from bayescli.outputs.plots.scales import Format, Scale
from bayescli.spec.records import PlotSpec

ROW = "row"
_SPREAD_FOR_LOGS = 30


@dataclass(frozen=True, eq=False)
class Quantities:
    """The categories of an outcome are one more column, under the outcome's name."""

    answer: Answer
    evidence: Evidence
    is_log: bool = False

    def __len__(self) -> int:
        return len(self.answer.summary.mean)

    @property
    def plot(self) -> PlotSpec:
        return self.answer.question.plot

    @property
    def category(self) -> str | None:
        return self.evidence.model.outcome.name if self.answer.categories else None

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
        is_ordinal = [*names] == [self.category] and self.evidence.model.outcome.family.ordered
        return replace(grouping, ordered=grouping.ordered or is_ordinal)

    def stated(self, lane: Located | None = None) -> Layout:
        """As the plot's options say, whether or not that tells all the quantities apart."""
        color, facet = self.plot.color, self.plot.facet
        layout = Layout(
            *(self.grouped([n.text]) if n else ungrouped(len(self)) for n in (lane, color, facet))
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
        return "median" if self.answer.kind == "number" or self.answer.summary.heavy_tails.any() else "mean"

    @property
    def interval_name(self) -> str:
        return f"{percentage(self.answer.summary.interval)} interval"

    @property
    def scale(self) -> Scale:
        answer, question = self.answer, self.answer.question
        label: str = heading_from(question.name.text)
        style: Format = "whole" if answer.kind == "count" else "number"
        if self.is_probability or (answer.categories and _within_one(answer)):
            label, style = "Probability", "percent"
        elif answer.on_outcome_scale and self.evidence.is_binary and answer.kind == "number":
            label, style = f"Probability of {self.evidence.outcome_label}", "percent"
        elif answer.on_outcome_scale:
            verb = answer.question.ask.text.partition("(")[0].strip()
            prefix = (
                f"{verb.capitalize()} " if verb in ("expected", "predicted") and not self.plot.points else ""
            )
            label = prefix + self.evidence.outcome_label
        if self.is_log:
            return Scale(f"{question.label or label} (log scale)", "log")
        return Scale(question.label or label, question.format or style)


def legibly_scaled(quantities: Quantities) -> Quantities:
    """As logarithms if the draws spread over orders of magnitude, as they often do under the priors."""
    answer, plot, summary = quantities.answer, quantities.plot, quantities.answer.summary
    plain = plot.kind != "bars" and plot.split is None and not answer.question.format
    plain &= not (plot.bins and plot.kind != "histogram")
    if not (plain and summary.upper.max() > 1 and answer.draws.min() > 0):
        return quantities
    if not (summary.upper > _SPREAD_FOR_LOGS * summary.median).any():
        return quantities
    logs = {name: np.log10(getattr(summary, name)) for name in ("mean", "median", "lower", "upper")}
    answer = replace(answer, draws=np.log10(answer.draws), summary=replace(summary, **logs))
    return Quantities(answer, quantities.evidence, is_log=True)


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
