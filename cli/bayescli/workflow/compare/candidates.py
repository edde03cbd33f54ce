"""A model's fit to all its rows, and its held-out scores, to its entry in a comparison."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.comparison.records import Candidate
from bayescli.analysis.loo.metrics import fit_metrics, residuals, rmse
from bayescli.analysis.results import Scores
from bayescli.analysis.scoring.measures import measures_of
from bayescli.analysis.scoring.records import RowScores
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.fitted import Fitted, Problem
from bayescli.model.model import Model
from bayescli.workflow.compare.fits import HeldOut
from bayescli.workflow.prepare import Prepared


@immutable(eq=False)
class Whole:
    """What is kept of a model's fit to all the rows. `doubtful` are the rows with a high Pareto k."""

    prepared: Prepared
    fitted_as: Model
    scores: Scores
    doubtful: Indices
    problems: tuple[Problem, ...]


def whole_of(prepared: Prepared, fits: Sequence[Fitted], scored: Mask | None) -> Whole:
    scores = fit_metrics(fits, scored, prepared.spec.report).scores
    problems = tuple(problem for fit in fits for problem in fit.problems)
    return Whole(prepared, fits[0].model, scores, np.flatnonzero(scores.pareto_k > scores.k_limit), problems)


def cross_validated_candidate(
    whole: Whole,
    held_out: HeldOut,
    problems: tuple[Problem, ...],
    scored: Mask,
    unscaled: Sequence[str],
    refits: int,
) -> Candidate:
    model, scores, is_exact = whole.prepared.model, whole.scores, ~np.isnan(held_out.elpd)
    predicted = np.where(is_exact, held_out.predicted, scores.predicted)
    elpd = np.where(is_exact, held_out.elpd, scores.elpd)
    outcome, observed = model.outcomes[0], model.rows.outcomes[0]  # several have no one mean, and so no RMSE
    return Candidate(
        spec=whole.prepared.spec,
        model=model,
        elpd=(elpd - _jacobian(model, unscaled))[scored],
        p_loo=float(scores.weights[scored] @ (scores.elpd + scores.p_loo - elpd)[scored]),
        rmse=rmse(residuals(outcome, observed, predicted, scored), observed, scored),
        pareto_k=np.where(is_exact, np.nan, scores.pareto_k)[scored],
        k_limit=scores.k_limit,
        refits=refits,
        problems=whole.problems + problems,
    )


def held_out_candidate(
    whole: Whole,
    held: Model,
    scored: Mask,
    scores: RowScores,
    unscaled: Sequence[str],
    problems: tuple[Problem, ...] = (),
) -> Candidate:
    """`scores` are of the rows of `held` that are `scored`. The p_loo is that of the fit to all the rows."""
    measures = measures_of(held.outcomes, scores)
    return Candidate(
        spec=whole.prepared.spec,
        model=whole.prepared.model,
        elpd=scores.elpd - _jacobian(held, unscaled)[scored],
        p_loo=float(np.nansum(whole.scores.weights * whole.scores.p_loo)),
        rmse=measures[0].rmse if len(measures) == 1 else None,
        pareto_k=np.full(len(scores.elpd), np.nan),
        k_limit=whole.scores.k_limit,
        refits=0,
        problems=whole.problems + problems,
        measures=measures,
        scores=scores,
    )


def _jacobian(model: Model, unscaled: Sequence[str]) -> Floats:
    """The `unscaled` outcomes lack a density in some row, so all their scores go to the transformed scale."""
    pairs = zip(model.outcomes, model.rows.outcomes, strict=True)
    found = (outcome.log_jacobian(observed) for outcome, observed in pairs if outcome.name in unscaled)
    return sum(found, np.zeros(len(model.rows)))
