"""What `predict` asks of every case: the mean outcome and a new one, each with its interval."""

from collections.abc import Sequence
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
from bayescli.language.values import Floats, Indices, numbers
from bayescli.model.fitted import Fitted
from bayescli.model.prediction.checks import check_cases
from bayescli.model.prediction.measure import Measure, Point, View, mean_forecast, mean_outcome
from bayescli.model.prediction.scenario import DrawSource, Scenario
from bayescli.model.prediction.simulation import Simulation
from bayescli.model.rows import equal_rows
from bayescli.progress import tracked
from bayescli.slicing import line_blocks, on_threads
from bayescli.spec.records import QuestionSpec, Report, Spec

_BLOCK_VALUES = 2**18
_SHARE_IN_A_TAIL = 1 / 32  # what `has_heavy_tails` looks at
_MOST_NOISE = 1e-6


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

    def in_full(parts: list[Quantity] | None) -> Summary | None:
        return answer(question, parts, sources, report).summary if parts else None

    if is_told or scenarios[0].drawn.columns:
        drawn = None if model.outcome.categories else [predicted_outcome(each, "") for each in scenarios]
        mean, predicted = in_full(expected), in_full(drawn)
    else:
        mean, predicted = _row_by_row(question, scenarios, expected, report)
    forecast = list(map(_forecast_mean, onward, expected)) if expected and is_told else None
    told = [model.outcome.name] * bool(given.own) + [names[number] for number in given.others]
    return Predictions(
        model.outcome.categories,
        mean,
        predicted and within_follow_up(predicted, model.outcome),
        model.joint.label,
        in_full(forecast),
        tuple(told),
    )


def _forecast_mean(scenario: Scenario, expected: Quantity) -> Quantity:
    mean = measured(Measure(mean_forecast, scenario), scenario, expected.categories)
    return replace(mean, tail_limits=expected.tail_limits)


def _row_by_row(
    question: QuestionSpec, scenarios: Sequence[Scenario], expected: list[Quantity] | None, report: Report
) -> tuple[Summary | None, Summary | None]:
    """The mean and a new outcome of cases that say nothing of each other. Threads change no figure."""
    scenario, outcome = scenarios[0], scenarios[0].model.outcome
    draws, depth = scenario.source.posterior.draws, len(outcome.categories) or 1
    simulations = [] if outcome.categories else [Simulation(each, "") for each in scenarios]
    inputs = list(expected[0].inputs or ()) if expected else []
    if simulations:
        inputs = [array for each in simulations[0].scenario.inputs.values() for array in each.arrays()]
        inputs += [*scenario.covariates.values(), *scenario.conditions.arrays()]
    (first, copy_of), layout = equal_rows(inputs, len(scenario)), layout_of(scenario.cases)
    limits = tail_limits_of(expected[0], scenario.model) if expected else np.full(len(scenario), NO_LIMIT)
    # Unless groups are averaged over, both come from the same parameters, which are then worked out once.
    is_shared = bool(simulations) and not any(each.averaged for each in scenario.inputs.values())

    def block(rows: Indices, values: Floats) -> Floats:
        """Shaped (quantities, draws), and checked as an answer's are."""
        known = Quantity(lambda *_: numbers(with_depth(values)), layout, outcome.categories)
        return draws_of(question, known, draws, rows)

    @np.errstate(all="ignore")
    def figures(some: slice) -> list[Floats]:
        rows, found = first[some], []
        points = [Point(View(each, slice(0, draws), rows), {}) if is_shared else None for each in scenarios]
        if expected:
            means = [
                block(rows, mean_outcome(point)) if point else draws_of(question, part, draws, rows)
                for part, point in zip(expected, points, strict=True)
            ]
            found.append(_figures(pooled(means), report, np.repeat(limits[rows], depth)))
        if simulations:
            new = [
                block(rows, each.alike(rows, point)) for each, point in zip(simulations, points, strict=True)
            ]
            found.append(_figures(pooled(new), report, None))
        return found

    # The first block fills what the others share.
    start, *rest = line_blocks(len(first), draws * len(scenarios) * depth, _BLOCK_VALUES)
    summaries, places = [], (copy_of[:, None] * depth + np.arange(depth)).ravel()
    found = [figures(start)]
    found += (
        own for _, own in zip(tracked("Answering predict", rest), on_threads(figures, rest), strict=True)
    )
    for parts in zip(*found, strict=True):
        mean, median, lower, upper = np.hstack(parts)[:, places]
        unknown = np.full(len(mean), np.nan)
        summaries.append(Summary(report.interval, mean, unknown, median, unknown, lower, upper, {}))
    return summaries[0] if expected else None, summaries[-1] if simulations else None


@np.errstate(all="ignore")
def _figures(values: Floats, report: Report, limits: Floats | None) -> Floats:
    """The mean, median and interval that `summarise` gives, with only the middle and the tails in order.

    Without `limits` on the tails, the mean is not wanted.
    """

    def in_full(rows: slice | np.ndarray) -> Floats:
        found = summarise(
            values[rows], report.interval, report.kind, (), NO_LIMIT if limits is None else limits[rows]
        )
        return np.array([found.mean, found.median, found.lower, found.upper])

    count, outside = values.shape[1], (1 - report.interval) / 2
    middle, end = count // 2, int(max(outside, _SHARE_IN_A_TAIL) * count) + 2
    if report.kind == "hdi" or 4 * end > count:
        return in_full(slice(None))
    ordered, below = _in_order(values, end)
    median = 1.0 * ordered[:, middle] if count % 2 else below / 2 + ordered[:, middle] / 2
    bounds = []
    for place, share in (divmod(p * (count - 1), 1) for p in (outside, (1 + report.interval) / 2)):
        low, high = ordered[:, int(place)], ordered[:, int(place) + (share > 0)]
        bounds.append(np.where(low == high, low, low * (1 - share) + high * share))
    found = np.array([np.nan * median, median, *bounds])
    if limits is None:
        return found
    deviations = np.subtract(ordered, median[:, None], out=ordered if ordered.dtype == float else None)
    found[0], width = median + deviations.mean(axis=1), deviations[:, -1] - deviations[:, 0]
    if (limits < NO_LIMIT).any():
        found[0, has_heavy_tails(deviations, limits)] = np.nan
    if (is_narrow := (width > 0) & (width < _MOST_NOISE * np.maximum(1, np.abs(median)))).any():
        found[:, is_narrow] = in_full(is_narrow)  # which tells a constant with rounding noise
    return found


def _in_order(values: Floats, end: int) -> tuple[np.ndarray, Floats]:
    """With the middle draw, and so many at each end, in their places; and the draw below the middle."""
    middle = values.shape[1] // 2
    if not (values[:, :end:8] % 1).any() and np.array_equal(counts := values.astype(np.uint8), values):
        counts.sort(axis=1, kind="stable")  # by counting; ties make partitions slow
        return counts, 1.0 * counts[:, middle - 1]
    ordered = np.array(values, dtype=float, order="C")
    ordered.partition(middle, axis=1)
    low, high = ordered[:, :middle], ordered[:, middle + 1 :]
    low.partition(end, axis=1)
    high.partition(high.shape[1] - end, axis=1)
    ordered[:, :end].sort(axis=1)
    ordered[:, -end:].sort(axis=1)
    return ordered, low[:, end:].max(axis=1)
