"""Several specs to a comparison of how well they predict, and its output folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bayescli.analysis.comparison.comparable import caveats
from bayescli.analysis.comparison.cross_validation import FOLDS, deal_groups, deal_rows, single_rows
from bayescli.analysis.comparison.records import Candidate, Comparison, Method
from bayescli.analysis.comparison.standings import standings
from bayescli.analysis.loo.metrics import fit_metrics, outcome_values, residuals, rmse, without_density
from bayescli.analysis.results import Scores
from bayescli.language.values import Indices, Mask
from bayescli.model.fitted import Fitted, Problem
from bayescli.model.model import Model
from bayescli.outputs.bayes_factors import bayes_factors_csv
from bayescli.outputs.comparison import loo_compare_csv, pointwise_csv
from bayescli.randomness import stream
from bayescli.spec.records import Spec
from bayescli.workflow.bayes_factors import bayes_factors, refuse_without_evidence
from bayescli.workflow.compare.fits import HeldOut, start_refits, start_whole
from bayescli.workflow.compare.rows import SharedRows, groups_of
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.stored.cache import record_of
from bayescli.workflow.stored.folder import Folder, digest, picture_files

# With more rows to refit than this, k-fold cross-validation takes fewer fits.
MOST_REFITS = FOLDS
_LONGEST_NAME = 200  # bytes; most disks allow 255


@dataclass(frozen=True, eq=False)
class _Whole:
    """What is kept of a model's fit to all the rows. `doubtful` are the rows with a high Pareto k."""

    prepared: Prepared
    fitted_as: Model
    scores: Scores
    doubtful: Indices
    problems: tuple[Problem, ...]


def compare_models(
    shared: SharedRows, method: Method, out: Path, pool: Pool, bayes_factor: bool = False
) -> Comparison:
    if bayes_factor:
        refuse_without_evidence(shared.prepared)
    scored, first, notes = shared.scored, shared.prepared[0], list(shared.notes)
    groups = groups_of(shared, method.column) if method.kind == "group" else None
    fitting = [start_whole(each, out, pool) for each in shared.prepared]
    wholes = [_whole(each, fitting.pop(0)(), scored) for each in shared.prepared]
    worst = max(wholes, key=lambda whole: len(whole.doubtful))
    if method.kind == "loo" and len(worst.doubtful) > MOST_REFITS:
        method = Method("kfold")
        notes.append(
            f"In {worst.prepared.spec.name}, {len(worst.doubtful):,} rows have a Pareto k above "
            f"{worst.scores.k_limit:.2g}. At most {MOST_REFITS} are refitted one by one, so every model was "
            f"scored by {FOLDS}-fold cross-validation instead."
        )
    # The folds do not depend on the order in which the specs are named.
    seed = min(each.spec.sampling.seed for each in shared.prepared)
    weights, rng = first.model.rows.row_weights * scored, stream(seed, "folds")
    folds = []
    if method.kind != "loo":
        folds = deal_rows(weights, rng) if groups is None else deal_groups(groups, weights, rng)
    refitting = [
        start_refits(each.prepared, folds or single_rows(each.doubtful, weights), out, pool)
        for each in wholes
    ]
    margins = (own for each in shared.prepared for own in each.model.by_outcome)
    unscaled = [own.outcome.name for own in margins if without_density(own)[scored].any()]
    candidates = [
        _candidate(whole, wait(), scored, method, unscaled)
        for whole, wait in zip(wholes, refitting, strict=True)
    ]
    method = replace(method, folds=len(folds))
    rows, weights = first.model.table.source_rows[scored], weights[scored]
    units = None if groups is None else np.unique(groups[scored], return_inverse=True)[1]
    return Comparison(
        method,
        standings(candidates, rows, weights, units),
        rows,
        weights,
        {own.outcome.name: outcome_values(own, scored).take(scored) for own in first.model.by_outcome},
        (*notes, *caveats(candidates, method, weights, units, unscaled)),
        bayes_factors([(each.prepared, each.fitted_as) for each in wholes], pool) if bayes_factor else (),
    )


def _whole(prepared: Prepared, fits: Sequence[Fitted], scored: Mask) -> _Whole:
    scores = fit_metrics(fits, scored, prepared.spec.report).scores
    problems = tuple(problem for fit in fits for problem in fit.problems)
    return _Whole(prepared, fits[0].model, scores, np.flatnonzero(scores.pareto_k > scores.k_limit), problems)


def _candidate(
    whole: _Whole, held_out: HeldOut, scored: Mask, method: Method, unscaled: Sequence[str]
) -> Candidate:
    """The `unscaled` outcomes lack a density in some row, so all their scores go to the transformed scale."""
    model, scores, is_exact = whole.prepared.model, whole.scores, ~np.isnan(held_out.elpd)
    predicted = np.where(is_exact, held_out.predicted, scores.predicted)
    pairs = list(zip(model.outcomes, model.rows.outcomes, strict=True))
    jacobian = sum(outcome.log_jacobian(observed) for outcome, observed in pairs if outcome.name in unscaled)
    outcome, observed = pairs[0]  # several have no one mean, and so no RMSE
    return Candidate(
        spec=whole.prepared.spec,
        model=model,
        elpd=(np.where(is_exact, held_out.elpd, scores.elpd) - jacobian)[scored],
        within=(scores.elpd + scores.p_loo - jacobian)[scored],
        rmse=rmse(residuals(outcome, observed, predicted, scored), observed, scored),
        pareto_k=np.where(is_exact, np.nan, scores.pareto_k)[scored],
        k_limit=scores.k_limit,
        refits=len(whole.doubtful) if method.kind == "loo" else 0,
        problems=whole.problems + held_out.problems,
    )


def compare_folder(out: Path, specs: Sequence[Spec]) -> Folder:
    name = "_vs_".join(spec.name for spec in specs)
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 4]}-{digest(os.fsencode(name))[:8]}"
    return Folder(out / "compare" / name, [spec.path for spec in specs])


def comparison_files(comparison: Comparison, prepared: Sequence[Prepared], plots: bool) -> dict[str, bytes]:
    files = {"loo_compare.csv": loo_compare_csv(comparison), "pointwise.csv": pointwise_csv(comparison)}
    if comparison.evidence:
        files["bayes_factors.csv"] = bayes_factors_csv(comparison.evidence)
    if plots:
        from bayescli.outputs.plots.comparison import comparison_pictures
        from bayescli.outputs.report.comparison import comparison_report

        pictures, image = comparison_pictures(comparison), prepared[0].spec.report.image
        records = {each.spec.name: record_of(each) for each in prepared}
        files |= picture_files(pictures, image)
        report = comparison_report(comparison, pictures, image, records)
        files["report.html"] = report.encode(errors="replace")
    return files
