"""Residuals that are correlated within series, by `ar()` or `unstr()`.

A series' residuals, each over its own sigma, are multivariate normal. Under student they are multivariate t:
the whole series is scaled by one draw of sqrt(nu / chi-square).
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from bayescli import limits, mathml
from bayescli.dataset.table import Cases
from bayescli.errors import Place, UserError
from bayescli.families.base import Shape, Values
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call, Sum
from bayescli.language.values import Floats, Indices
from bayescli.mathml import Line
from bayescli.model.likelihoods.base import Forecast, Informed, Likelihood, StanPredictors
from bayescli.model.likelihoods.conditional import Conditional
from bayescli.model.likelihoods.exported import Exported, Exporting
from bayescli.model.likelihoods.independent import IndependentRows, stan_inputs
from bayescli.model.likelihoods.series_given import joined, keys_in, telling_rows, with_keys
from bayescli.model.likelihoods.series_stan import exported_series, stan_series
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import NOISE_FACTOR
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment
from bayescli.terms.base import Learning, PriorContext
from bayescli.terms.catalog.latent_series import FUNCTIONS, only_call
from bayescli.terms.series.autoregression import Autoregression
from bayescli.terms.series.normal import Correlated
from bayescli.terms.series.paths import keyed_normals
from bayescli.terms.series.runs import Runs
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.unstructured import Unstructured
from bayescli.terms.series.windows import chain, keys_of, places_of, series_of, within_reach

_FEW_SERIES = 10


@immutable(eq=False)
class SeriesResiduals(Likelihood):
    independent = False

    structure: Structure

    @classmethod
    def learn(cls, outcome: Outcome, learning: Learning) -> "SeriesResiduals | None":
        outcome, call = _without_call(outcome, learning)
        if call is None:
            return None
        _refuse_what_has_no_meaning(outcome, call, learning)
        scope, namespace = learning.scope, outcome.namespace
        structure = (
            Autoregression.learn(call, scope, outcome.key("ar"), namespace)
            if call.function == "ar"
            else Unstructured.learn(call, scope, namespace)
        )
        structure.refuse_repeats(keys := structure.keys(scope), scope)
        _refuse_broken_stretch(structure, keys, call.place)
        return cls(outcome, structure)

    @property
    def is_student(self) -> bool:
        return "nu" in self.outcome.links

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        yield self.structure.block(context.stated)

    def stan_parameters(self, program: ProgramContext) -> Iterable[Fragment]:
        return self.structure.stan_parameters(program)

    def at_point(self, variables: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return self.structure.at_point(variables)

    def open_columns(self) -> tuple[str, ...]:
        return self.structure.open_columns()

    def time_columns(self) -> tuple[str, ...]:
        return self.structure.time_columns()

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        own = blocks[self.structure.key]
        return {"correlation": own.T[..., None], NOISE_FACTOR: self.structure.spread(own)[:, None]}

    def observe(self, scope: ColumnScope) -> Observed:
        self.structure.refuse_repeats(keys := self.structure.keys(scope), scope)
        return with_keys(self.outcome.observe(scope), keys)

    def located(self, conditions: Observed, scope: ColumnScope, cases: Cases) -> Observed:
        keys = self.structure.keys_of_cases(scope, cases)
        copies = np.where(self.structure.averaged(keys, cases), np.arange(len(keys)), cases.lineage.copies)
        return with_keys(replace(conditions, known={**conditions.known, "copy": 1.0 * copies}), keys)

    def rests_on_fitted_rows(self, asked: Observed) -> bool:
        return bool((asked.known["series"] < max(1, len(self.structure.series.groups))).any())

    def informed(
        self,
        fitted: Observed,
        reported: Observed,
        kinds: Callable[[], Indices],
        scope: ColumnScope,
        cases: Cases,
    ) -> Informed | None:
        structure, keys = self.structure, keys_in(reported)
        alone = structure.averaged(keys, cases) & structure.unnamed(scope)
        if not len(rows := telling_rows(structure, reported, alone, kinds, cases)):
            return None
        found = joined(fitted, reported, rows)
        _refuse_broken_stretch(structure, keys_in(found.known), cases.place)
        return found

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        rows = rows.take(np.argsort(keys_in(rows.observed)))
        fragments, linear = predictors(rows, self.outcome.namespace.suffix)
        inputs = stan_inputs(self.outcome, linear)
        own = stan_series(
            self.outcome, self.structure, keys_in(rows.observed), rows.observed.modelled, *inputs
        )
        return [*fragments, own]

    def exported(self, observed: Observed, export: Exporting) -> Exported:
        return exported_series(self.outcome, self.structure, keys_in(observed), observed, export)

    @np.errstate(all="ignore")
    def log_likelihood(self, observed: Observed, values: Values) -> Floats:
        return self.row_by_row.log_likelihood(observed, self.given_earlier(observed, values).of(values))

    @np.errstate(all="ignore")
    def given_earlier(self, observed: Observed, values: Values) -> Conditional:
        residuals, rank = self.residuals(observed, values)
        standard, log_sds = residuals.innovations
        squares = counts = None
        if self.is_student:
            series = series_of(residuals.keys)
            first, before = np.searchsorted(series, series), np.cumsum(standard**2, axis=0) - standard**2
            squares, counts = np.maximum(before - before[first], 0), (np.arange(len(first)) - first)[:, None]
        sds = np.exp(log_sds)
        return self._conditional(values, residuals.values - sds * standard, sds, counts, squares).take(rank)

    @property
    def row_by_row(self) -> Likelihood:
        return IndependentRows(self.outcome)

    def neighbours(self, known: Observed, asked: Observed) -> Indices:
        return self.bearing_on(known, keys_in(asked))

    def bearing_on(self, known: Observed, keys: Indices) -> Indices:
        """Under student every row of a series tells of its scale."""
        return within_reach(keys_in(known), keys, None if self.is_student else self.structure.memory)

    @np.errstate(all="ignore")
    def given_others(self, observed: Observed, values: Values) -> Conditional:
        residuals, rank = self.residuals(observed, values)
        (means, sds), counts, squares = residuals.given_others(), None, None
        if self.is_student:
            counts, squares = residuals.squares(residuals.keys)
            counts, squares = counts - 1, np.maximum(squares - ((residuals.values - means) / sds) ** 2, 0)
        return self._conditional(values, means, sds, counts, squares).take(rank)

    @np.errstate(all="ignore")
    def given_rows(self, known: Observed, values: Values, asked: Observed) -> Conditional:
        residuals, keys = self.residuals(known, values)[0], _afresh(keys_in(asked), keys_in(known))
        counts, squares = residuals.squares(keys) if self.is_student else (None, None)
        return self._conditional(values, *residuals.at(keys), counts, squares)

    def coupling(self, observed: Observed, values: Values) -> Any:
        residuals, rank = self.residuals(observed, values)
        precision = scipy.sparse.csr_array(residuals.precision())[rank][:, rank]
        scales = precision.diagonal() ** -0.5
        return precision * scales * scales[:, None]

    @np.errstate(all="ignore")
    def draw(self, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """Whole series afresh."""
        nobody = np.empty(0, dtype=np.intp)
        forecast = self.forecast(observed.take(nobody), observed, rng)
        return forecast.draw(np.arange(shape[1]), np.arange(shape[0]), values, None)

    def forecast(self, fitted: Observed, asked: Observed, rng: np.random.Generator) -> "_Continuation":
        keys = _afresh(keys_in(asked), keys_in(fitted))
        runs = Runs.of(self.structure, keys, asked.known.get("copy", 0 * keys))
        return _Continuation(self, fitted, runs, int(rng.integers(2**62)))

    def residuals(self, observed: Observed, values: Values) -> tuple[Correlated, Indices]:
        """Standardised, and in the order of their keys; and each row's place in that order."""
        order = np.argsort(keys := keys_in(observed))
        standard = (observed.modelled - values["mu"]) / (values["sigma"] * values[NOISE_FACTOR])
        found = Correlated(self.structure, _parameters(values, len(standard)), keys[order], standard.T[order])
        return found, np.argsort(order)

    def _conditional(
        self, values: Values, means: Floats, sds: Floats, counts: Any, squares: Floats | None
    ) -> Conditional:
        """From the normal one, and the number and squared distance of the rows that are given."""
        factor = values[NOISE_FACTOR]
        if squares is None:
            return Conditional(factor * means.T, factor * sds.T)
        widening = np.sqrt((values["nu"] + squares.T) / (values["nu"] + counts.T))
        return Conditional(
            factor * means.T, factor * sds.T * widening, np.broadcast_to(counts.T, widening.shape)
        )

    def text(self) -> str:
        return f"{super().text()}, with residuals {self.structure.text()}"

    def mathml(self, predictors: Iterable[str]) -> Line:
        sigma = mathml.of_row(mathml.symbol("sigma")) if "sigma" in predictors else mathml.symbol("sigma")
        series = mathml.words(f"{self.structure.series.name}[i]" * bool(self.structure.series.factors))
        own = [
            sigma,
            *[mathml.below(mathml.symbol("λ"), series)] * self.is_student,
            mathml.of_row(mathml.symbol("e")),
        ]
        left = mathml.of_row(mathml.words(self.outcome.left.response.text)) + mathml.operator("=")
        return [left, mathml.of_row(mathml.symbol("mu")), mathml.operator("+") + mathml.SPACE.join(own)]

    def equations(self) -> list[Line]:
        nu, squared = mathml.symbol("nu"), mathml.symbol("λ²") + mathml.operator("∼")
        mixing = [
            squared,
            *mathml.call("ScaledInvChiSquare", [nu, mathml.numeral(1)]),
            mathml.words(", for each series"),
        ]
        return [*self.structure.mathml(mathml.symbol("e"), mathml.numeral(1)), *[mixing] * self.is_student]

    def notes(self) -> list[str]:
        few = (
            f"Under student, {self.structure.call.text} lets a whole series be unusually variable, and not a "
            f"single row. With under {_FEW_SERIES} series the data say little of nu, and so less of sigma."
        )
        return [
            *self.structure.notes(),
            *[few] * (self.is_student and len(self.structure.series.groups) < _FEW_SERIES),
        ]

    def scoring_notes(self) -> list[str]:
        return [self.structure.scoring_note()]


@immutable(eq=False)
class _Continuation(Forecast):
    likelihood: SeriesResiduals
    fitted: Observed
    runs: Runs
    salt: int

    def neighbours(self, rows: Indices) -> Indices:
        return self.likelihood.bearing_on(self.fitted, self.runs.around(self.runs.keys[rows]))

    def draw(self, rows: Indices, draws: Indices, values: Values, fitted: Values | None) -> Floats:
        likelihood, wanted = self.likelihood, self.runs.keys[rows]
        if fitted is None:
            parameters = _parameters(values, len(draws))
            known = Correlated(likelihood.structure, parameters, wanted[:0], np.empty((0, len(draws))))
        else:
            known = likelihood.residuals(self.fitted.take(self.neighbours(rows)), fitted)[0]

        def noise(keys: Indices) -> Floats:
            standard = keyed_normals(keys, self.salt, draws)
            return standard * self._scales(keys, draws, known, values) if likelihood.is_student else standard

        residuals = values["sigma"] * values[NOISE_FACTOR] * self.runs.draw(wanted, known, noise).T
        return likelihood.outcome.transform.inverse(values["mu"] + residuals)

    def _scales(self, keys: Indices, draws: Indices, known: Correlated, values: Values) -> Floats:
        """Each run's own, given the fitted rows of its series."""
        series, first, own = np.unique(series_of(keys), return_index=True, return_inverse=True)
        (counts, squares), nu = known.squares(self.runs.in_series(keys[first])), values["nu"].T
        shares = scipy.special.ndtr(keyed_normals(series, 2**62 + self.salt, draws))
        return np.sqrt((nu + squares) / (2 * scipy.special.gammaincinv((nu + counts) / 2, shares)))[own]


def _afresh(keys: Indices, known: Indices) -> Indices:
    """A case at a known time would only repeat that row. It goes to another run of its series instead."""
    return np.where(np.isin(keys, known), keys_of(-1 - series_of(keys), places_of(keys)), keys)


def _parameters(values: Values, draws: int) -> Floats:
    own = values["correlation"][..., 0].T
    return np.broadcast_to(own, (len(own), draws))


def _without_call(outcome: Outcome, learning: Learning) -> tuple[Outcome, Call | None]:
    """In a nonlinear formula the call is a summand, which is no part of the mean."""
    has_residuals, formula = outcome.family.has_residuals, outcome.nonlinear
    if formula is None:
        means = [each for each in learning.predictors if each.key == outcome.key("mu") and has_residuals]
        return outcome, only_call([call for each in means for call in each.calls(FUNCTIONS)])
    node = formula.node
    if not (call := only_call([n for n in node.walk() if isinstance(n, Call) and n.function in FUNCTIONS])):
        return outcome, None
    if not has_residuals:
        problem = f"the {outcome.family.name} family has no residuals for {call.text} to correlate"
        raise UserError(call.place, problem, "For a latent series, put it in a parameter's own formula.")
    if not (isinstance(node, Sum) and node.parts[-1] == ("+", call) and node.place.span and call.place.span):
        raise UserError(
            call.place, f"{call.text} is no part of the mean", "Add it at the formula's end with +."
        )
    start = node.place.span[0]
    place = node.place.marking(start, start + len(node.place.text[start : call.place.span[0]].rstrip("+ \n")))
    return replace(outcome, nonlinear=replace(formula, node=Sum(place, node.parts[:-1]))), call


def _refuse_broken_stretch(structure: Structure, keys: Indices, place: Place) -> None:
    longest = max(len(windows.places) for windows in chain(np.sort(keys), structure.memory))
    if longest > limits.BROKEN_STRETCH:
        problem = (
            f"{structure.time.text} goes for {longest:,} rows without {structure.memory} steps in a run; "
            f"the limit is {limits.BROKEN_STRETCH}"
        )
        raise UserError(place, problem, "Lower p, or number the times so that they have fewer gaps.")


def _refuse_what_has_no_meaning(outcome: Outcome, call: Call, learning: Learning) -> None:
    for name, wrapper in outcome.left.calls.items():
        problem = f"{name}() treats each row by itself, but {call.text} ties the rows together"
        raise UserError(
            wrapper.place, problem, "Take one of them out. A group term can stand in for the series."
        )
    for predictor in (each for each in learning.predictors if each.key == outcome.key("nu")):
        problem = f"with {call.text} a whole series has one nu, so nu cannot have a formula"
        raise UserError(predictor.place, problem, "Take this formula out.")


LIKELIHOOD = SeriesResiduals
