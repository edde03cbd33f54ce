"""The line of spec to try after a failed check. Each is read as a model before it is offered."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import yaml

from bayescli.analysis.checks.curves import can_follow, larger_curves, reads_only
from bayescli.analysis.checks.distribution import Fault
from bayescli.analysis.checks.omitted import Omitted
from bayescli.analysis.checks.other_families import other_families
from bayescli.analysis.checks.timeline import Dependence, Timeline
from bayescli.analysis.checks.trends import Axis
from bayescli.dataset.loading import Dataset
from bayescli.dataset.matrices import Matrix
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.families.catalog import family_class, family_names
from bayescli.immutable import immutable
from bayescli.language.nodes import Binary, Call, Constant, Name, Node, Sum
from bayescli.language.parser import parse
from bayescli.language.time_steps import learn_time_step, refuse_repeats
from bayescli.model.build import learn_model
from bayescli.model.formulas import read_formulas, sides_of
from bayescli.model.model import Model
from bayescli.randomness import stream
from bayescli.spec.records import OutcomeSpec, Spec
from bayescli.terms.catalog import term_functions

_TRIAL_ROWS = 1000
_FEW_VALUES = 8
_PLAIN_NAME = re.compile(r"[A-Za-z][\w.]*", re.ASCII)


@immutable
class Remedy:
    """If it `drops` a parameter that a prior or a question names, then that must change with it.

    `in_series` says that the line's model has residuals that are correlated between rows.
    """

    line: str | None = None
    drops: bool = False
    in_series: bool = False


def written(column: str) -> str:
    """As a formula has it. A lag is a column that is named by its call."""
    return column if _PLAIN_NAME.fullmatch(column) or column.startswith("lag(") else f"`{column}`"


@immutable(eq=False)
class Remedies:
    """For a lone outcome, or one of `Model.by_outcome`."""

    spec: Spec
    dataset: Dataset
    matrices: Mapping[str, Matrix]
    model: Model

    def for_shape(self, axis: Axis) -> Remedy:
        x, calls = written(axis.name), [*self._calls("s"), *self._calls("fourier")]
        if curves := [call for call in calls if can_follow(call, axis)]:
            larger = (each for call in curves for each in larger_curves(call))
            return self._first(self._with_argument(call, "k", str(k)) for call, k in larger)
        cycles = {"weekday": f"weekday({x})", "month": f"fourier({x}, period = 365.25, k = 3)"}
        if axis.pattern != "curve":
            return self._first(self._adding(cycles.get(axis.pattern, x)))
        term = f"factor({x})" if len(axis.places) <= _FEW_VALUES else f"s({x})"
        replaced = self._adding(term, lambda part: _is_a_curve_in(part, axis.name))
        return self._first([*replaced, *self._adding(term), *self._adding(f"I({x}^2)")])

    def for_spread(self, axis: Axis, is_steady: bool) -> Remedy:
        """`is_steady` says that the spread only rises, or only falls."""
        x, outcome = written(axis.name), self.model.outcome
        parameters = outcome.parameters(self.model.rows.observed, 0.0)
        names = ["disc"] if outcome.family.ordered else [p.name for p in parameters if p.variance_power]
        if not names:
            return self.for_distribution("wide", 0.0)
        is_bent = axis.pattern == "curve" and (not is_steady or axis.column.kind == "date")
        curve = f"factor({x})" if len(axis.places) <= _FEW_VALUES else f"s({x})"
        terms = [x, curve][::-1] if is_bent else [x, curve]
        return self._first(filter(None, (self._predicting(names, term) for term in terms)))

    def for_distribution(self, fault: Fault, skew: float, in_series: bool = False) -> Remedy:
        """`in_series` says that the residuals are correlated, or will be if another line is taken."""
        observed, found = self.model.rows.observed, []
        if fault == "wide" and not self.model.outcome.left.keeps_sigma:
            found = [self._with_argument(call, "sigma", "TRUE") for call in self._calls("se")]
        names = other_families(self.model.outcome, observed.modelled[~observed.gaps], fault, skew)
        if in_series or not self.model.independent:
            names = (name for name in names if not _scales_a_series(name))
        return self._first([*found, *(replace(self._own, family=Located(name)) for name in names)])

    def for_omitted(self, column: Omitted) -> Remedy:
        x = written(column.name)
        return self._first(self._adding(f"factor({x})" if column.needs_factor else x))

    def for_autocorrelation(self, timeline: Timeline, failed: Dependence, is_lasting: bool) -> Remedy:
        """`is_lasting` says that the correlation does not fade, as when series differ in level."""
        time, series = written(timeline.name), ":".join(map(written, timeline.series_names))
        found = self._adding(f"(1 | {time})") if failed.lag == 0 else []
        if series and is_lasting and not {*timeline.series_names} <= {*self.model.columns}:
            found += self._adding(f"(1 | {series})")
        for call in self._calls("ar"):
            found.append(self._with_argument(call, "p", str(_whole(call, "p", 1) + max(failed.lag, 1))))
        if self._could_be_series(timeline):
            arguments = [time, *[f"gr = {series}"] * bool(series), *["p = 2"] * (failed.lag == 2)]
            found += self._adding(f"ar({', '.join(arguments)})")
        return self._first([*found, *self._adding(f"gp({time})")])

    def _could_be_series(self, timeline: Timeline) -> bool:
        """Of all the rows, since a sample of them could hide a repeat or an odd step."""
        node, series = parse(Located(written(timeline.name))), None
        if timeline.series is not None:
            series = replace(timeline.column, numbers=timeline.series.astype(float), kind="number")
        try:
            steps = learn_time_step(timeline.column, node, series).positions(timeline.column, node, series)
            refuse_repeats(steps, series, node, self.model.table)
        except UserError:
            return False
        return not any(self.dataset.table.columns[name].missing.any() for name in self._imputable)

    @property
    def _imputable(self) -> list[str]:
        imputes = self.spec.dataset.missing.policy == "impute"
        return [name for name in self.model.columns if imputes and name != self.model.outcome.name]

    @cached_property
    def _number(self) -> int:
        """Of its entry in the spec, which mvbind() and cbind() share among several."""
        lefts = [sides_of(each.formulas[0])[0] for each in self.spec.outcomes]
        names = [[name.name for name in _response(left).names()] for left in lefts]
        return next((n for n, own in enumerate(names) if self.model.outcome.name in own), 0)

    @property
    def _own(self) -> OutcomeSpec:
        return self.spec.outcomes[self._number]

    @cached_property
    def _main(self) -> tuple[Node, Node]:
        return sides_of(self._own.formulas[0])

    def _calls(self, function: str) -> list[Call]:
        nodes = (node for side in self._main for node in side.walk())
        return [node for node in nodes if isinstance(node, Call) and node.function == function]

    def _with_main(self, text: str) -> OutcomeSpec:
        return replace(self._own, formulas=(Located(text), *self._own.formulas[1:]))

    def _with_argument(self, call: Call, name: str, value: str) -> OutcomeSpec:
        named = {key: node.place.marked for key, node in call.named} | {name: value}
        parts = [*(node.place.marked for node in call.positional), *(f"{k} = {v}" for k, v in named.items())]
        text = self._own.formulas[0].text
        return self._with_main(text.replace(call.place.marked, f"{call.function}({', '.join(parts)})", 1))

    def _adding(self, term: str, replaces: Callable[[Node], bool] = lambda _: False) -> list[OutcomeSpec]:
        """To the first formula. A nonlinear one takes a predictor only through one of its unknowns."""
        left, right = self._main
        if self.model.outcome.nonlinear and not term.startswith("ar("):
            unknowns = [each.prefix for each in self.model.predictors.values() if each.role == "nonlinear"]
            return [own for name in unknowns if (own := self._predicting([name], term))]
        text = _with_term(right, term, replaces)
        return [self._with_main(f"{left.place.marked} ~ {text}")] if text else []

    def _predicting(self, names: list[str], term: str) -> OutcomeSpec | None:
        """With the term in the formula of each of these parameters."""
        formulas, lacking = [self._own.formulas[0]], list(names)
        column = parse(Located(term)).names()[0].name
        for formula in self._own.formulas[1:]:
            left, right = sides_of(formula)
            if own := {name.name for name in left.names()}.intersection(names):
                lacking = [name for name in lacking if name not in own]
                if not (text := _with_term(right, term, lambda part: _is_a_curve_in(part, column))):
                    return None
                formula = Located(f"{left.place.marked} ~ {text}")
            formulas.append(formula)
        return replace(self._own, formulas=(*formulas, *(Located(f"{name} ~ {term}") for name in lacking)))

    def _first(self, candidates: Iterable[OutcomeSpec]) -> Remedy:
        """One that leaves the priors and questions as they are, or else the first that is a model at all."""
        fallback = Remedy()
        for own in candidates:
            outcomes = tuple(own if each is self._own else each for each in self.spec.outcomes)
            spec = replace(self.spec, outcomes=outcomes)
            line = _line(spec, own.family is not self._own.family)
            if (model := self._learned(spec, self._trial)) and self._asked <= {*model.names}:
                return Remedy(line, in_series=not model.independent)
            if not fallback.line and not model and spec.priors:
                model = self._learned(replace(spec, priors=()), self._trial)
            if not fallback.line and model:
                fallback = Remedy(line, drops=True, in_series=not model.independent)
        return fallback

    @cached_property
    def _asked(self) -> set[str]:
        nodes = (node for question in self.spec.questions for node in parse(question.ask).walk())
        return {node.text for node in nodes} & {*self.model.names}

    @cached_property
    def _trial(self) -> Table:
        """Few rows, unless the model needs all of them."""
        table = self.model.table
        if len(table) <= _TRIAL_ROWS:
            return table
        rows = np.sort(stream(0, "trial rows").choice(len(table), _TRIAL_ROWS, replace=False))
        some = table.take(rows).without_empty_levels()
        model = self._learned(self.spec, some)
        return some if model and self._asked <= {*model.names} else table

    def _learned(self, spec: Spec, table: Table) -> Model | None:
        try:
            formulas = read_formulas(spec, table, self.dataset.bookkeeping)
            return learn_model(spec, formulas, table, self.dataset.contrasts, self.matrices)
        except UserError:
            return None


def _scales_a_series(name: str) -> bool:
    """Such a family's heavy tails widen a whole series of correlated residuals, and excuse no single row."""
    family = family_class(name) if name in family_names() else None
    return bool(family and family.has_residuals and family.tail_parameter)


def _response(left: Node) -> Node:
    return left.left if isinstance(left, Binary) and left.operator == "|" else left


def _whole(call: Call, name: str, default: int) -> int:
    node = dict(call.named).get(name)
    return int(node.value) if isinstance(node, Constant) and isinstance(node.value, float) else default


def _is_a_curve_in(part: Node, column: str) -> bool:
    """Whether a smooth of the column makes this summand needless."""
    kept = ("offset", "fourier", "factor", "month", "quarter", "weekday", "hour", *term_functions())
    calls = [node.function for node in part.walk() if isinstance(node, Call)]
    return isinstance(part, Name | Call) and reads_only(part, column) and not set(calls).intersection(kept)


def _with_term(right: Node, term: str, replaces: Callable[[Node], bool]) -> str | None:
    """The term stands where the first summand that it replaces did. None if it is there already."""
    parts = right.parts if isinstance(right, Sum) else (("+", right),)
    if parse(Located(term)).text in (part.text for _, part in parts):
        return None
    texts = [
        f"+ {term}" if sign == "+" and replaces(part) else f"{sign} {part.place.marked}"
        for sign, part in parts
    ]
    return " ".join(dict.fromkeys([*texts, f"+ {term}"])).removeprefix("+ ")


def _line(spec: Spec, of_family: bool) -> str:
    def entry(own: OutcomeSpec) -> dict[str, str | list[str]]:
        texts = [" ".join(formula.text.split("\n")).strip() for formula in own.formulas]
        found: dict[str, str | list[str]] = {"formula": texts if len(texts) > 1 else texts[0]}
        return found | ({"family": own.family.text} if own.family else {})

    entries, key = list(map(entry, spec.outcomes)), "family" if of_family else "formula"
    is_listed = re.search(r"^outcomes:", spec.merged, re.MULTILINE)
    key, value = ("outcomes", entries) if is_listed else (key, entries[0][key])
    if isinstance(value, str):
        return yaml.safe_dump({key: value}, width=math.inf, allow_unicode=True).strip()
    flow = yaml.safe_dump(value, default_flow_style=True, width=math.inf, allow_unicode=True, sort_keys=False)
    return f"{key}: {flow.strip()}"
