"""Whether a question's rows lie well outside the data that the model was fitted to."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import yaml

from bayescli.analysis.checks.predictors import predictor_columns
from bayescli.analysis.checks.records import Check
from bayescli.analysis.checks.remedies import written
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import build_cases
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.factored_matrix import column_values
from bayescli.immutable import immutable
from bayescli.language.nodes import Name
from bayescli.language.parser import parse
from bayescli.language.values import Floats, Value
from bayescli.model.model import Model
from bayescli.slicing import evenly_spaced
from bayescli.spec.records import Spec

# As shares of the data's range. Times may go further, as a forecast has to, and always a few steps.
_REACH, _REACH_IN_TIME, _FEW_STEPS = 1 / 3, 1 / 2, 3
_PROBES, _SLACK = 20, 0.25
_LONGEST_LINE = 400


@immutable(eq=False)
class _Excess:
    """How far the `furthest` value in a table lies outside the data, as a share of their range."""

    table: str
    name: str
    column: Value
    ends: tuple[float, float]
    furthest: float
    distance: float
    allowed: float

    def text(self, number: float) -> str:
        is_rounded = self.column.kind == "number" and number % 1
        return (
            f"{number:.4g}"
            if is_rounded
            else str(replace(self.column, numbers=np.array([number])).texts()[0])
        )


def extrapolation_checks(spec: Spec, dataset: Dataset, model: Model) -> Iterator[Check]:
    """One for each question that reads a table of newdata, by itself or through an earlier question."""
    used: dict[str, dict[str, None]] = {}
    for question in spec.questions:
        names = [node.name for node in parse(question.ask).walk() if isinstance(node, Name)]
        own = (table for name in names for table in used.get(name, ()))
        used[question.name.text] = dict.fromkeys([*(name for name in names if name in spec.newdata), *own])
    if not (needed := {table for own in used.values() for table in own}):
        return
    cases = build_cases(spec.newdata, dataset, model.population or model.table)
    by_table = {name: list(_excesses(name, cases[name].table, spec, model)) for name in needed}
    for question in (each for each in spec.questions if used[each.name.text] and not each.hide):
        name = question.name.text
        found = [excess for table in used[name] for excess in by_table[table]]
        worst = max(found, key=lambda each: each.distance / each.allowed, default=None)
        figures = {"distance": worst.distance, "allowed": worst.allowed} if worst else {"distance": 0.0}
        if worst is None or worst.distance <= worst.allowed:
            yield Check("extrapolation", name, figures)
            continue
        low, high = map(worst.text, worst.ends)
        finding = (
            f"The question {name} asks about {worst.name} = {worst.text(worst.furthest)}, but the data "
            f"run only from {low} to {high}, so its answer rests on the model's form and not on evidence."
        )
        yield Check("extrapolation", name, figures, finding, _narrower(spec, worst))


def _excesses(title: str, table: Table, spec: Spec, model: Model) -> Iterator[_Excess]:
    """An offset is no part of it, as its effect is known and not learned."""
    readers = {name: own for own in model.by_outcome for name in predictor_columns(own, with_offsets=False)}
    for name, own in readers.items():
        column, fitted = table.sound_columns.get(name), model.table.columns[name]
        if column is None or column.is_categorical or column.kind != fitted.kind:
            continue
        asked, seen = (each.numbers[np.isfinite(each.numbers)] for each in (column, fitted))
        if not (len(asked) and len(seen) and (width := float(np.ptp(seen)))):
            continue
        low, high = float(seen.min()), float(seen.max())
        outside = np.maximum(low - asked, asked - high) / width
        if (distance := float(outside.max())) > 0:
            furthest = float(asked[outside.argmax()])
            if _leaves_the_design(own, name, furthest):
                is_time = fitted.kind == "date" or bool(spec.checks.time and spec.checks.time.text == name)
                yield _Excess(
                    title, name, column, (low, high), furthest, distance, _allowed(seen, is_time, own)
                )


def _allowed(seen: Floats, is_time: bool, model: Model) -> float:
    """Evenly spaced numbers are taken for times if each has one row, or the rows form series."""
    steps = np.diff(np.unique(seen))
    is_regular = len(steps) > _FEW_STEPS and np.ptp(steps) < 0.05 * steps.min()
    is_series = len(steps) + 1 == len(seen) or not model.independent or any(t.is_noise for t in model.terms)
    if not (is_time or (is_regular and is_series)):
        return _REACH
    return max(_REACH_IN_TIME, float(_FEW_STEPS * np.median(steps) / steps.sum()) * 1.05)


def _leaves_the_design(model: Model, name: str, number: float) -> bool:
    """Not if the model reads the column only through a cycle, or as the time of its residuals."""
    covariates = (node for formula in model.nonlinear.values() for node in formula.covariates.values())
    if any(each.name == name for node in covariates for each in node.names()):
        return True
    probes = model.table.take(evenly_spaced(_PROBES, len(model.table)))
    moved = replace(probes.columns[name], numbers=np.full(_PROBES, number))
    scope = model.scope(probes.with_columns({name: moved}))
    for key, design in model.rows.designs.items():
        for term in (term for term in design if not term.is_noise):
            try:
                asked, fitted = term.design(key, scope).values, design[term].values
            except UserError:
                return True
            low, high = np.reshape([(own.min(), own.max()) for own in column_values(fitted)], (-1, 2)).T
            if (np.maximum(low - asked, asked - high) > _SLACK * (high - low) + 1e-9).any():
                return True
    return False


def _narrower(spec: Spec, excess: _Excess) -> str | None:
    """The spec's newdata with a filter that keeps this table near the data, if any rows would be left."""
    own, (low, high) = spec.newdata[excess.table], excess.ends
    asked = excess.column.numbers
    if own.set or own.cross or own.filters or not ((asked >= low) & (asked <= high)).any():
        return None
    if any(each.file for each in spec.newdata.values()):  # its path is not written as the spec has it
        return None
    reach = excess.allowed * (high - low)
    near = asked[(asked >= low - reach) & (asked <= high + reach)]
    ends = replace(excess.column, numbers=np.array([near.min(), near.max()]))
    if ends.kind == "number":  # outwards, so that rounding drops no row
        unit = 10.0 ** math.floor(math.log10(high - low) - 3)
        ends = replace(
            ends, numbers=unit * np.array([np.floor(near.min() / unit), np.ceil(near.max() / unit)])
        )
    least, most = (f'"{text}"' if ends.kind == "date" else text for text in ends.texts())
    x = written(excess.name)
    tables = _entries(yaml.compose(spec.merged))["newdata"]
    texts = ("filter", f"{x} >= {least} & {x} <= {most}")
    _entries(tables)[excess.table].value.append(
        tuple(yaml.ScalarNode("tag:yaml.org,2002:str", t) for t in texts)
    )
    tables.flow_style = True
    line = f"newdata: {yaml.serialize(tables, width=math.inf, allow_unicode=True).strip()}"
    return line if len(line) <= _LONGEST_LINE and "\n" not in line else None


def _entries(node: yaml.Node | None) -> Mapping[str, yaml.MappingNode]:
    assert node is not None
    return {key.value: value for key, value in node.value}
