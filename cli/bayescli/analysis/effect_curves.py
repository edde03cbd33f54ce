"""Each predictor's effect on the expected outcome, with the others held at typical values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescli.analysis.effect_axes import Axis, read_axes
from bayescli.analysis.questions.answers import answer
from bayescli.analysis.questions.outcomes import expected_outcome
from bayescli.analysis.questions.subject import sources_of
from bayescli.analysis.results import Answer
from bayescli.dataset.cases import Cases
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.model.fitted import Fitted, Posterior
from bayescli.model.model import Model
from bayescli.model.prediction.scenario import DrawSource, TypicalScenario
from bayescli.spec.records import PlotSpec, QuestionSpec, Spec

_MOST_CURVES = 12
_MOST_NAMED = 4
_DRAWS = 2_000


def effect_curves(spec: Spec, dataset: Dataset, fits: Sequence[Fitted]) -> tuple[Answer, ...]:
    """Each answer's question is named after its column."""
    model = fits[0].model
    if not model.outcome.has_mean:
        return ()
    axes = read_axes(model, dataset)
    step = max(1, sum(fit.posterior.draws for fit in fits) // _DRAWS)
    sources = [_thinned(source, step) for source in sources_of(fits, spec.sampling.seed)]
    curves = []
    for axis in [axis for axis in axes if axis.grid is not None][:_MOST_CURVES]:
        # Nobody asked for this picture, so a made-up case that the model cannot take only leaves it out.
        with suppress(UserError):
            cases = _along(axis, axes, dataset)
            parts = [expected_outcome(TypicalScenario(source, cases)) for source in sources]
            curves.append(answer(_question(axis, axes, model), parts, sources, spec.report))
    return tuple(curves)


def _thinned(source: DrawSource, step: int) -> DrawSource:
    posterior = source.posterior
    sampler = {"lp__": posterior.sampler["lp__"].reshape(1, -1)[:, ::step]}
    return replace(
        source, posterior=Posterior(posterior.layout, posterior.at(slice(0, None, step)), {}, sampler)
    )


def _along(axis: Axis, axes: Sequence[Axis], dataset: Dataset) -> Cases:
    assert axis.grid is not None
    rows = np.arange(len(axis.grid.numbers))
    given = {other.name: other.held.take(0 * rows) for other in axes} | {axis.name: axis.grid}
    table = dataset.rederive(Table("the typical case", {}, rows + 1), given)
    return Cases(table, labelled_by=(axis.name,), is_grid=True)


def _question(axis: Axis, axes: Sequence[Axis], model: Model) -> QuestionSpec:
    outcome = model.outcome
    held = [other.held_text for other in axes if other is not axis]
    if len(held) > _MOST_NAMED:
        held = ["the other predictors at their means or commonest values"]
    held += ["a typical group"] * bool(model.groups)
    held += ["one trial"] * bool({"trials", "failures"} & set(outcome.left.arguments))
    is_probability = outcome.labels or outcome.family.counts_successes
    label = f"Probability of {outcome.subject}" if is_probability else f"Expected {outcome.subject}"
    return QuestionSpec(
        name=Located(axis.name),
        ask=Located(f"expected({axis.name})"),
        title=f"{label} by {axis.name}",
        subtitle=f"With {', '.join(held)}" if held else None,
        label=label,
        plot=PlotSpec(x=Located(axis.name)),
    )
