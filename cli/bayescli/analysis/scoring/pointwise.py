"""Each held-out row's log predictive density, mean and place in its predictive distribution.

A row is scored given the fitted rows, and never given the other held-out ones. What a draw does not settle,
such as a new group's effect or a series' next steps, is drawn as it is for a prediction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.analysis.loo.psis import log_mean_exp
from bayescli.analysis.loo.row_pass import over_blocks
from bayescli.analysis.questions.context import unfitted
from bayescli.analysis.scoring.records import RowScores
from bayescli.dataset.table import Cases, Table
from bayescli.families.base import Values
from bayescli.families.tails import just_below
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.conditioning import conditioned, given_fitted, row_log_likelihood
from bayescli.model.likelihoods.base import Likelihood
from bayescli.model.model import Model
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import censored_intervals
from bayescli.model.outcome.observed import INTERVAL, LEFT, RIGHT
from bayescli.model.outcome.reading import RowFaults
from bayescli.model.prediction.measure import Point, View
from bayescli.model.prediction.scenario import DrawSource, Scenario
from bayescli.model.rows import Rows
from bayescli.progress import UNNAMED_STAGE, report
from bayescli.slicing import line_blocks

# A row's unsettled parts are drawn again and again, until so many draws have counted.
ENOUGH_DRAWS, MOST_ROUNDS = 400, 50
# Past this many rows times draws, a row gets fewer draws unless its score needs them.
_AFFORDABLE, _LEAST_DRAWS = 100_000_000, 500
_ROWS_AT_ONCE = 10_000


def follow_up_of(models: Sequence[Model]) -> dict[str, float]:
    """For each outcome that some model knows only up to a last follow-up, the earliest such."""
    ends = [(each.last_follow_up, each.name) for own in models for each in own.outcomes if each.is_open_ended]
    return {name: end for end, name in sorted(ends, reverse=True)}


def observing(model: Model, table: Table, follow_up: Mapping[str, float]) -> Model:
    """The model with these rows' outcomes. Their designs, which may be large, are left out."""
    scope = model.scope(table)
    outcomes = tuple(
        _censored_at(part.outcome, part.observe(scope), follow_up.get(part.outcome.name, np.inf), table)
        for part in model.joint.parts
    )
    return replace(
        model, table=table, rows=Rows({}, model.covariates(scope), outcomes, False), population=None
    )


def _censored_at(outcome: Outcome, observed: Observed, end: float, table: Table) -> Observed:
    if end == np.inf:
        return observed
    kind, last = observed.row_censoring, outcome.transform.forward(np.array(end))
    late = observed.modelled > last
    unknown = (late & (kind == LEFT)) | (observed.known.get("lb", np.array(-np.inf)) >= last)
    RowFaults(outcome.family, outcome.left, table).refuse(
        unknown, outcome.left.response, f"says nothing of the time up to {end:g}", "The fit knows no later."
    )
    is_open = late | ((kind == INTERVAL) & (observed.known.get("y2", kind) > last))
    known = {**observed.known, "censoring": np.where(is_open, RIGHT, kind) * 1.0}
    if "y2" in known:
        known["y2"] = np.where(is_open, np.inf, known["y2"])
    return Observed(np.where(late, end, observed.y), np.minimum(observed.modelled, last), known)


def rehearse(model: Model, cases: Cases) -> None:
    """Raises any error in reading these cases, without draws."""
    every = np.arange(len(cases.table))
    for some in line_blocks(len(every), 1, _ROWS_AT_ONCE):
        _scenarios(unfitted(model), cases, every[some])


def score_rows(
    sources: Sequence[DrawSource], cases: Cases, held: Model, interval: float, with_ends: bool = False
) -> RowScores:
    """`held` is `observing` the cases. The imputations' draws are pooled.

    The ends of the intervals are simulated, and so are given only if they are wanted.
    """
    count, draws = len(cases.table), sources[0].posterior.draws
    thin = max(1, draws // max(_AFFORDABLE // count // len(sources), _LEAST_DRAWS // len(sources), 1))
    # By itself, a row of a new group has the very distribution that averages over groups.
    cases = replace(cases, groups="new" if cases.groups == "average" else cases.groups, labelled_by=())
    outcomes, parts = held.rows.weighted(None).outcomes, []
    for some in line_blocks(count, 1, _ROWS_AT_ONCE):
        report("Scoring the rows", some.start / count)
        rows = np.arange(count)[some]
        each = [
            _Rounds(own, cases, outcomes, thin, interval if with_ends else 0).run(rows) for own in sources
        ]
        elpd, *predicted = (np.array(own) for own in zip(*each, strict=True))
        figures = [
            _figures(outcome, observed.take(rows), own.mean(axis=0), interval)
            for outcome, observed, own in zip(held.outcomes, outcomes, predicted, strict=True)
        ]
        parts.append(RowScores(log_mean_exp(elpd.T), held.rows.row_weights[rows], *np.stack(figures, axis=1)))
    report(UNNAMED_STAGE, 0)
    return RowScores.joined(parts)


def _scenarios(source: DrawSource, cases: Cases, rows: Indices) -> list[Scenario]:
    some = replace(cases, table=cases.table.take(rows))
    scenarios = [Scenario(own, some).continued() for own in source.by_outcome]
    for scenario in scenarios:
        scenario.require_every_column()
    return scenarios


@immutable(eq=False)
class _Rounds:
    """One fit's scores. Each round takes every `thin`-th draw, and has random numbers of its own."""

    source: DrawSource
    cases: Cases
    outcomes: Sequence[Observed]
    thin: int
    interval: float

    def run(self, rows: Indices) -> list[Floats]:
        """The log densities, and then what `_predicted` gives of each outcome.

        That comes from the first round alone. A row's outcome decides how many rounds it gets, and would
        otherwise order the rows whose probabilities tie.
        """
        sums, squares = np.full((2, len(rows)), -np.inf)
        rounds, unsettled, predicted = np.zeros(len(rows)), np.arange(len(rows)), list[Floats]()
        for number in range(max(MOST_ROUNDS, self.thin)):
            scenarios = _scenarios(source := self._source(number), self.cases, rows[unsettled])
            draws, task = source.posterior.draws, partial(self._block, scenarios, rows[unsettled], not number)
            blocks = over_blocks(task, len(unsettled), draws)
            first, second, *others = (np.concatenate(each, axis=-1) for each in zip(*blocks, strict=True))
            predicted = predicted or others
            sums[unsettled] = np.logaddexp(sums[unsettled], first)
            squares[unsettled] = np.logaddexp(squares[unsettled], second)
            rounds[unsettled] += 1
            with np.errstate(invalid="ignore"):
                enough = min(ENOUGH_DRAWS, draws / 4)
                unsettled = np.flatnonzero(draws * np.exp(2 * sums - squares) < enough)
            is_random = any(own.new for each in scenarios for own in each.inputs.values())
            if not len(unsettled) or (number + 1 >= self.thin and not is_random):
                break
        return [sums - np.log(rounds), *predicted]

    def _source(self, number: int) -> DrawSource:
        source, kept = self.source, slice(number % self.thin, None, self.thin)
        blocks = {key: np.ascontiguousarray(block) for key, block in source.posterior.at(kept).items()}
        sampler = {"lp__": source.posterior.sampler["lp__"].reshape(1, -1)[:, kept]}
        posterior = replace(source.posterior, blocks=blocks, sampler=sampler)
        return replace(
            source, posterior=posterior, imputation=source.imputation + number * source.imputations
        )

    @np.errstate(all="ignore")
    def _block(
        self, scenarios: Sequence[Scenario], rows: Indices, is_first: bool, block: slice
    ) -> list[Floats]:
        model, source, places = self.source.model, scenarios[0].source, np.arange(*block.indices(len(rows)))
        observed = [each.take(rows[block]) for each in self.outcomes]
        views = [View(each, slice(0, source.posterior.draws), places) for each in scenarios]
        given = given_fitted(model, observed, views[0].blocks)
        values = conditioned(given, [Point(view, {}).values for view in views])
        likelihood = row_log_likelihood(model, observed, values).T
        rng = source.stream("held-out rows", int(rows[places[0]]))
        each = zip(model.joint.parts, observed, values, strict=True) if is_first else ()
        return [
            log_mean_exp(likelihood),
            log_mean_exp(2 * likelihood),
            *(self._predicted(*own, views[0].shape, rng) for own in each),
        ]

    def _predicted(
        self,
        part: Likelihood,
        observed: Observed,
        values: Values,
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> Floats:
        """The probability of each category. Or else the mean, the chances of lying below the outcome and of
        lying no higher, and the ends of the interval. Rows run along the last axis.
        """
        outcome, found = part.outcome, np.full((5, len(observed)), np.nan)
        if outcome.categories:
            return outcome.mean(observed, values).mean(axis=0)
        if outcome.has_mean:
            found[0] = np.broadcast_to(outcome.mean(observed, values), shape).mean(axis=0)
        distribution, high = outcome.distribution(observed, values), observed.modelled
        low = just_below(high, outcome.family.support)
        if observed.censored.any():
            low, high = np.where(observed.censored, censored_intervals(outcome.family, observed), (low, high))
        found[1:3] = np.broadcast_to(distribution.tail(high, False), shape).mean(axis=0)
        if (low != high).any():
            found[1] = np.broadcast_to(distribution.tail(low, False), shape).mean(axis=0)
        if self.interval and outcome.has_mean:
            drawn = part.row_by_row.draw(observed, values, rng, shape)
            found[3:] = np.quantile(
                drawn, 0.5 + self.interval * np.array([-0.5, 0.5]), axis=0, method="nearest"
            )
        return found


@np.errstate(all="ignore")
def _figures(outcome: Outcome, observed: Observed, predicted: Floats, interval: float) -> Floats:
    """The fields of `RowScores` from `y` on."""
    y, nothing = np.where(observed.gaps, np.nan, observed.y), np.full(len(observed), np.nan)
    if outcome.categories:
        happened = np.arange(len(predicted))[:, None] == y
        brier, correct = ((predicted - happened) ** 2).sum(axis=0), predicted.argmax(axis=0) == y
        return np.array([y, *[nothing] * 6, brier, correct])
    mean, below, up_to, lower, upper = predicted
    error = np.where(observed.censored, np.nan, outcome.difference(y, mean))
    trials = nothing
    if outcome.family.discrete and not (outcome.family.takes_columns or observed.censored.any()):
        single = np.ones(len(y)) if outcome.family.bounds == (0, 1) else nothing
        trials = single if observed.trials is None else observed.trials
        trials = nothing if outcome.transform.steps else trials
    chance, share = mean / trials, y / trials
    brier = share * (1 - chance) ** 2 + (1 - share) * chance**2
    covered = np.where(np.isnan(y) | bool(outcome.family.period), np.nan, _inside(below, up_to, interval))
    return np.array([y, mean, error, covered, lower, upper, trials, brier, nothing])


def _inside(below: Floats, up_to: Floats, interval: float) -> Floats:
    """The share of a row's stretch of probability that lies in the central interval.

    Under a right model its mean is `interval`, for counts and censored rows too (Czado and others, 2009).
    """
    first, last = (1 - interval) / 2, (1 + interval) / 2
    share = (up_to.clip(first, last) - below.clip(first, last)) / (up_to - below)
    return np.where(up_to > below, share, (first <= up_to) & (up_to <= last)) + 0 * up_to
