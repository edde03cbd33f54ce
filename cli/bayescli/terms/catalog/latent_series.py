"""`ar()` where there is no residual to correlate: a latent series, with a value for every step."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.stan.builder import RowData
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.naming import tagged
from bayescli.terms.base import Learning, Predictor, PriorContext, TermDesign
from bayescli.terms.gaussian import GaussianTerm
from bayescli.terms.random_parts import CaseContext, RandomPart, standard_normals
from bayescli.terms.series.autoregression import Autoregression
from bayescli.terms.series.normal import Correlated
from bayescli.terms.series.paths import keyed_normals
from bayescli.terms.series.runs import Runs
from bayescli.terms.series.windows import places_of, series_of, within_reach

FUNCTIONS = ("ar", "unstr")


@immutable(eq=False, kw_only=True)
class _SeriesBlock(GaussianBlock):
    process: Autoregression
    steps: Indices

    def unlinked(self, point: Blocks) -> Floats:
        own = point[self.process.key]
        standard = point[self.key("r")] / (point[self.key("sd")] * self.process.spread(own))
        return Correlated(self.process, own, self.steps, standard).innovations[0][:, 0]

    def stan_linked(self, z: str, info: str, score: str) -> str:
        own = f"{self.key('sd')}[1], {self.process.key}_partial, {self.key('earlier')}"
        if not info:
            return f"latent_series({z}, {own})"
        return f"latent_series_{self.process.order}_lp({z}, {own}, {info}, {score})"


@immutable(eq=False)
class LatentSeries(GaussianTerm):
    """`steps` has the key of each step from a series' first row to its last, gaps included."""

    functions = FUNCTIONS
    other_scales = (0.02, 5.0)
    is_noise = True
    stan_kinds = (*GaussianTerm.stan_kinds, "step", "earlier")

    process: Autoregression
    steps: Indices

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["LatentSeries"]:
        for predictor in learning.predictors:
            is_residual = predictor.role == "mean" and predictor.has_residuals
            if not is_residual and (call := only_call(predictor.calls(FUNCTIONS))):
                yield cls._of(call, predictor, learning)

    @classmethod
    def _of(cls, call: Call, predictor: Predictor, learning: Learning) -> "LatentSeries":
        if call.function == "unstr":
            problem = "unstr() correlates residuals, which only the mean of gaussian or student has"
            raise UserError(call.place, problem, "Write (0 + factor(time) | group) for latent ones.")
        number = learning.next_gaussian_block
        process = Autoregression.learn(call, learning.scope, f"ar_of_{number}", predictor)
        process.refuse_repeats(keys := process.keys(learning.scope), learning.scope)
        series = np.split(keys := np.sort(keys), np.flatnonzero(np.diff(series_of(keys))) + 1)
        if (empty := sum(int(own[-1] - own[0]) + 1 for own in series) - len(keys)) > limits.EMPTY_STEPS:
            problem = (
                f"the gaps in {process.time.text} hold {empty:,} steps of {process.step.description}; "
                f"the limit for a latent series is {limits.EMPTY_STEPS:,}"
            )
            raise UserError(call.place, problem, "Use a longer step, or split the series with gr.")
        steps = np.concatenate([np.arange(own[0], own[-1] + 1) for own in series])
        label = f"the steps of {call.text}"
        effects = _SeriesBlock(number, (predictor.key,), len(steps), label, process=process, steps=steps)
        return cls({predictor.key: predictor}, effects, process, steps)

    @property
    def owner(self) -> Predictor:
        [only] = self.predictors.values()
        return only

    @property
    def sd_names(self) -> list[str]:
        return [self.owner.qualified("sderr")]

    def column_names(self) -> list[str]:
        return [self.owner.qualified("err")]

    def open_columns(self) -> tuple[str, ...]:
        return self.process.open_columns()

    def time_columns(self) -> tuple[str, ...]:
        return self.process.time_columns()

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        keys: list[PriorKey] = [(key, "a parameter") for key in self.owner.prior_keys("sderr")]
        size, series = context.scales[self.owner.key].spread, self.process.series
        prior = context.stated.find(self.sd_names[0], keys, ONE_NUMBER) or Prior(
            "student_t", (3.0, 0.0, size)
        )
        [column], labels = (
            self.column_names(),
            [f"{label}," * bool(series.factors) for label in series.labels],
        )
        pairs = zip(series_of(self.steps).tolist(), places_of(self.steps).tolist(), strict=True)
        names = (f"{column}[{labels[own]}{place + 1}]" for own, place in pairs)
        yield self.process.block(context.stated)
        yield from self.scales_and_effects([prior], [size], "latent series", names)

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        design = self._within(self.process.keys(scope))
        if (outside := design.values[:, 0] == 0).any():
            problem = f"some rows lie outside the fitted series of {self.process.call.text}"
            raise UserError(self.process.call.place, problem, "Forecast them with predicted().").in_rows(
                outside
            )
        return design

    def on_cases(self, predictor: str, context: CaseContext) -> tuple[TermDesign, Sequence[RandomPart]]:
        """A mean is over all that the series may do. An outcome carries on from what it did."""
        count, source = len(context.cases.table), self.effects.key("r")
        if not context.continues:
            nowhere = TermDesign(np.zeros((count, 1)), np.zeros(count, dtype=np.intp))
            return nowhere, [_Stationary(source, np.ones((count, 1)), None, self)]
        design = self._within(keys := self.process.keys_of_cases(context.scope, context.cases))
        averaged, parts = self.process.averaged(keys, context.cases), list[RandomPart]()
        if averaged.any():
            parts.append(_Stationary(source, 1.0 * averaged[:, None], None, self))
        if (later := (design.values[:, 0] == 0) & ~averaged).any():
            runs = Runs.of(self.process, keys[later], context.cases.lineage.copies[later])
            steps = np.append(runs.series, runs.path.targets).tobytes().hex()
            salt, seeds = int(context.stream("latent series", source, steps).integers(2**63)), 0 * keys
            seeds[later] = runs.keys
            parts.append(_Onward(source, 1.0 * later[:, None], seeds.view(np.uint64), self, runs, salt))
        return design, parts

    def _within(self, keys: Indices) -> TermDesign:
        index = np.minimum(np.searchsorted(self.steps, keys), len(self.steps) - 1)
        return TermDesign((self.steps[index] == keys).astype(float)[:, None], index)

    def spread(self, blocks: Blocks) -> Floats:
        """The stationary sd in each draw."""
        return blocks[self.effects.key("sd")][0] * self.process.spread(blocks[self.process.key])

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        return blocks[self.effects.key("r")][design.index] * design.values

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield from self.process.stan_parameters(program)
        yield from super().stan_parameters(program)
        series, name = series_of(self.steps), self.effects.key("earlier")
        earlier = np.minimum(np.arange(len(series)) - np.searchsorted(series, series), self.process.order)
        yield render(
            "latent_series",
            {name: earlier + 1},
            name=name,
            size=len(earlier),
            order=self.process.order,
            readable=program.readable,
        )

    def stan_names(self) -> dict[str, str]:
        return super().stan_names() | tagged({self.process.key: "ar"}, self.subject)

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        steps = data.gathered(
            self.effects.key("r"), self.effects.key("step"), design.index, self.effects.label
        )
        yield data.times(steps, self.effects.key("Z"), design.values[:, 0], self.effects.label)

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        return [f"a latent {self.process.text()}"]

    def mathml(self, predictor: str) -> list[Markup]:
        return [mathml.below(self._symbol, mathml.words("t[i]"))]

    def equations(self) -> list[list[Markup]]:
        return self.process.mathml(self._symbol, mathml.words(self.sd_names[0]))

    @property
    def _symbol(self) -> Markup:
        return mathml.symbol("z" + "′" * (self.effects.number - 1))

    def notes(self, table: Table, layout: Layout, noise: str | None) -> list[str]:
        return [*self.process.notes(), self.process.scoring_note()]


def only_call(calls: Sequence[Call]) -> Call | None:
    if len(calls) > 1:
        problem = f"{calls[0].text} and {calls[1].text} are both in one formula"
        raise UserError(calls[1].place, problem, "Keep one of them.")
    return calls[0] if calls else None


@immutable(eq=False)
class _Stationary(RandomPart):
    term: LatentSeries

    def draw(self, blocks: Blocks, draws: Indices) -> Floats:
        assert self.seeds is not None
        return (
            self.term.spread(blocks)[:, None] * self.values.T * standard_normals(self.seeds, draws, 1)[:, 0]
        )

    def covariance(self, other: "_Stationary", blocks: Blocks) -> Floats:
        return self.term.spread(blocks)[:, None] ** 2 * (self.values * other.values).T


@immutable(eq=False)
class _Onward(RandomPart):
    """The series at steps that the fit has no value for. A case's seed is its key in its run."""

    term: LatentSeries
    runs: Runs
    salt: int

    def draw(self, blocks: Blocks, draws: Indices) -> Floats:
        assert self.seeds is not None
        term, own, found = self.term, self.values[:, 0] != 0, np.zeros((len(self.values), len(draws)))
        process, wanted, spread = term.process, self.seeds.view(np.intp)[own], term.spread(blocks)
        if own.any():
            near = within_reach(term.steps, self.runs.around(wanted), process.memory)
            fitted = blocks[term.effects.key("r")][near] / spread
            known = Correlated(process, blocks[process.key], term.steps[near], fitted)
            found[own] = spread * self.runs.draw(wanted, known, lambda k: keyed_normals(k, self.salt, draws))
        return found.T


TERM = LatentSeries
