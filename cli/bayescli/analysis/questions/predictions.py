"""What `predict` asks of every case: the mean outcome and a new one, each with its interval."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT, has_heavy_tails
from bayescli.analysis.questions.answers import answer, draws_of, tail_limits_of
from bayescli.analysis.questions.context import sources_of
from bayescli.analysis.questions.follow_up import within_follow_up
from bayescli.analysis.questions.outcomes import expected_outcome, measured, predicted_outcome
from bayescli.analysis.questions.quantity import Quantity, layout_of, with_depth
from bayescli.analysis.results import Predictions, Summary
from bayescli.analysis.summaries import pooled, summarise
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Cases
from bayescli.errors import Located, UserError
from bayescli.language.values import Floats, numbers
from bayescli.model.fitted import Fitted
from bayescli.model.prediction.checks import check_cases
from bayescli.model.prediction.measure import Measure, mean_forecast
from bayescli.model.prediction.scenario import DrawSource, Scenario
from bayescli.model.prediction.simulation import Simulation
from bayescli.model.rows import equal_rows
from bayescli.slicing import line_blocks
from bayescli.spec.records import QuestionSpec, Report, Spec

_BLOCK_VALUES = 2**18
_MOST_THREADS = 4
_SHARE_IN_A_TAIL = 1 / 32  # what `has_heavy_tails` looks at
_MOST_NOISE = 1e-6

Summarised = Callable[[list[Quantity]], Summary]


def predict_cases(spec: Spec, dataset: Dataset, fits: Sequence[Fitted], cases: Cases) -> list[Predictions]:
    """Of each outcome. Their summaries may lack an sd."""
    check_cases(cases, fits[0].model, dataset)
    if not len(cases.table):
        raise UserError(cases.place, f"{cases.table.name} has no rows", "Give at least one case.")
    margins = zip(*(source.by_outcome for source in sources_of(fits, spec.sampling.seed)), strict=True)
    return [_predictions(sources, cases, replace(spec.report, quantiles=())) for sources in margins]


def _predictions(sources: Sequence[DrawSource], cases: Cases, report: Report) -> Predictions:
    scenarios, model = [Scenario(source, cases) for source in sources], sources[0].model
    question = QuestionSpec(Located("predict"), Located("predict", cases.place))
    expected = [expected_outcome(each) for each in scenarios] if model.outcome.has_mean else None
    onward = [each.continued() for each in scenarios]
    given, names = onward[0].given, list(onward[0].dependence.reads)
    is_told = onward[0].continues or bool(given.others)

    def in_full(parts: list[Quantity]) -> Summary:
        return answer(question, parts, sources, report).summary

    summary: Summarised = in_full
    if is_told or scenarios[0].drawn.columns:
        predicted = None if model.outcome.categories else [predicted_outcome(each, "") for each in scenarios]
    else:
        predicted = None if model.outcome.categories else list(map(_drawn_alike, scenarios))
        summary = _row_by_row(question, scenarios, report)
    forecast = list(map(_forecast_mean, onward, expected)) if expected and is_told else None
    told = [model.outcome.name] * bool(given.own) + [names[number] for number in given.others]
    return Predictions(
        model.outcome.categories,
        summary(expected) if expected else None,
        within_follow_up(summary(predicted), model.outcome) if predicted else None,
        model.joint.label,
        summary(forecast) if forecast else None,
        tuple(told),
    )


def _forecast_mean(scenario: Scenario, expected: Quantity) -> Quantity:
    mean = measured(Measure(mean_forecast, scenario), scenario, expected.categories)
    return replace(mean, tail_limits=expected.tail_limits)


def _drawn_alike(scenario: Scenario) -> Quantity:
    """Only each case's own distribution is right. Only quantiles are taken, so any tails will do."""
    simulation = Simulation(scenario, "")
    own = [array for each in simulation.scenario.inputs.values() for array in each.arrays()]
    return Quantity(
        lambda _, rows: numbers(with_depth(simulation.alike(rows))),
        layout_of(scenario.cases),
        inputs=[*own, *scenario.covariates.values(), *scenario.conditions.arrays()],
        tail_limits=lambda: NO_LIMIT,
    )


def _row_by_row(question: QuestionSpec, scenarios: Sequence[Scenario], report: Report) -> Summarised:
    """For cases that say nothing of each other. Threads share the blocks, which changes no figure."""
    draws, count = scenarios[0].source.posterior.draws, len(scenarios[0])

    def summary(parts: list[Quantity]) -> Summary:
        first, copy_of = equal_rows(list(parts[0].inputs or ()), count)
        depth = parts[0].depth
        limits = tail_limits_of(parts[0], scenarios[0].model)[first]

        def figures(some: slice) -> Floats:
            values = pooled([draws_of(question, part, draws, first[some]) for part in parts])
            return _figures(values, report, np.repeat(limits[some], depth))

        # The first block fills what the others share.
        start, *rest = line_blocks(len(first), draws * len(parts) * depth, _BLOCK_VALUES)
        found = [figures(start)]
        threads = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
        try:
            found += threads.map(figures, rest)
        finally:
            threads.shutdown(cancel_futures=True)
        mean, median, lower, upper = np.hstack(found)[
            :, (copy_of[:, None] * depth + np.arange(depth)).ravel()
        ]
        unknown = np.full(len(mean), np.nan)
        return Summary(report.interval, mean, unknown, median, unknown, lower, upper, {})

    return summary


@np.errstate(all="ignore")
def _figures(values: Floats, report: Report, limits: Floats) -> Floats:
    """The mean, median and interval that `summarise` gives, with only the middle and the tails in order."""

    def in_full(rows: slice | np.ndarray) -> Floats:
        found = summarise(values[rows], report.interval, report.kind, (), limits[rows])
        return np.array([found.mean, found.median, found.lower, found.upper])

    count, outside = values.shape[1], (1 - report.interval) / 2
    middle, end = count // 2, int(max(outside, _SHARE_IN_A_TAIL) * count) + 2
    if report.kind == "hdi" or 4 * end > count:
        return in_full(slice(None))
    ordered = np.array(values, dtype=float, order="C")
    ordered.partition(middle, axis=1)
    if not count % 2:
        below = ordered[:, :middle].max(axis=1)
    ordered[:, :middle].partition(end, axis=1)
    ordered[:, middle + 1 :].partition(count - middle - 1 - end, axis=1)
    ordered[:, :end].sort(axis=1)
    ordered[:, -end:].sort(axis=1)
    median = ordered[:, middle].copy() if count % 2 else below / 2 + ordered[:, middle] / 2
    bounds = []
    for place, share in (divmod(p * (count - 1), 1) for p in (outside, (1 + report.interval) / 2)):
        low, high = ordered[:, int(place)], ordered[:, int(place) + (share > 0)]
        bounds.append(np.where(low == high, low, low * (1 - share) + high * share))
    width = ordered[:, -1] - ordered[:, 0]
    ordered -= median[:, None]
    mean = median + ordered.mean(axis=1)
    if (limits < NO_LIMIT).any():
        mean[has_heavy_tails(ordered, limits)] = np.nan
    found = np.array([mean, median, *bounds])
    if (is_narrow := (width > 0) & (width < _MOST_NOISE * np.maximum(1, np.abs(median)))).any():
        found[:, is_narrow] = in_full(is_narrow)  # which tells a constant with rounding noise
    return found
