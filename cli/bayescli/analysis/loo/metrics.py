"""A fit beside its own rows: fitted values, residuals, RMSE, Bayesian R² and leave-one-out scores."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.loo.pointwise import pointwise_loo
from bayescli.analysis.loo.psis import k_limit
from bayescli.analysis.results import FitMetrics, LooTotals, ParetoCounts, Scores
from bayescli.analysis.summaries import pooled, summarise
from bayescli.errors import counted
from bayescli.language.values import Floats, Mask, Value, number_text
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.outcome import Observed, Outcome
from bayescli.spec.records import Report


def fit_metrics(
    fits: Sequence[Fitted], scored: Mask | None, report: Report, has_outcome: Mask | None = None
) -> FitMetrics:
    """Each imputation is scored by itself. For either mask, None means every row."""
    model = fits[0].model
    outcome, observed, y = model.outcomes[0], model.rows.outcomes[0], model.rows.outcomes[0].y
    margins = zip(*(fit.by_outcome for fit in fits), strict=True) if len(model.outcomes) > 1 else ()
    everywhere = np.ones(len(observed), dtype=bool)
    given, unseen = scored, np.all([each.gaps for each in model.rows.outcomes], axis=0)
    scored = ~unseen if given is None else given & ~unseen
    weights = observed.row_weights * scored
    parts = [pointwise_loo(fit, weights, len(fits)) for fit in fits]

    def each(field: str) -> Floats:
        return np.array([getattr(one, field) for one in parts])

    fitted = each("fitted").mean(axis=0)
    counts, elpd = weights > 0, each("elpd").mean(axis=0)
    scores = Scores(
        weights,
        np.where(counts, elpd, np.nan),
        np.where(counts, each("p_loo").mean(axis=0), np.nan),
        np.where(counts, np.fmax.reduce(each("pareto_k")), np.nan),
        k_limit(fits[0].posterior.draws),
        np.where(counts & (not outcome.categories), each("predicted").mean(axis=0), np.nan),
        why_no_total(model, elpd, counts),
    )
    residual = residuals(outcome, observed, fitted, scored)
    error, r_squared = rmse(residual, observed, scored), pooled([one.r_squared for one in parts])
    has_variance = error is not None and not outcome.family.period
    has_r_squared = has_variance and np.isfinite(r_squared).all()
    spread = rmse(y - np.average(y, weights=weights), observed, scored) if has_variance else None
    return FitMetrics(
        outcome_values(model, everywhere if has_outcome is None else has_outcome),
        scored,
        fitted,
        residual,
        np.where(without_density(model), np.nan, weights * scores.elpd),
        error,
        spread,
        summarise(r_squared[None], report.interval, report.kind) if has_r_squared else None,
        scores,
        _totals(scores),
        each("log_likelihood"),
        tuple(fit_metrics(own, given, report, has_outcome) for own in margins),
    )


def scoring_notes(scored: Mask) -> list[str]:
    """An imputed predictor is drawn to suit its row's outcome, so that row can never be held out."""
    note = (
        f"Values were imputed in {counted(int((~scored).sum()), 'row')}, with the outcome in view. That "
        f"would flatter the scores, so elpd, RMSE and R² are of the other {int(scored.sum()):,}."
    )
    return [note] if scored.any() and not scored.all() else []


def without_density(model: Model) -> Mask:
    """The rows where the transform's slope is 0 or infinite, as that of sqrt(y) is at 0.

    The raw outcome has no density there. Their scores stay on the transformed scale, and so change with the
    outcome's unit by another amount than the other rows' do.
    """
    pairs = zip(model.outcomes, model.rows.outcomes, strict=True)
    with np.errstate(all="ignore"):
        return np.any(
            [o.is_density(seen) & ~np.isfinite(o.transform.log_jacobian(seen.y)) for o, seen in pairs], axis=0
        )


def no_density_reason(model: Model, rows: Mask) -> str:
    model = next(own for own in model.by_outcome if (rows & without_density(own)).any())
    rows = rows & without_density(model)
    name, value = model.outcome.name, number_text(model.rows.observed.y[rows][0])
    where = f"where {name} is {value} ({model.table.name_rows(rows)})"
    return f"{model.outcome.text} gives {name} no density {where}, as its slope there is zero or infinite"


def why_no_total(model: Model, elpd: Floats, scored: Mask) -> str | None:
    if not scored.any():
        return "every row has an imputed value, which was drawn with the outcome in view"
    if (rows := scored & without_density(model)).any():
        return no_density_reason(model, rows)
    if (rows := scored & ~np.isfinite(elpd)).any():
        return f"in some draws the model gives no finite log density to {model.table.name_rows(rows)}"
    return None


def outcome_values(model: Model, scored: Mask) -> Value:
    """Of the first outcome."""
    labels = model.outcomes[0].labels
    return Value(
        np.where(scored & ~model.rows.outcomes[0].gaps, model.rows.outcomes[0].y, np.nan),
        "label" if labels else "number",
        labels,
    )


def residuals(outcome: Outcome, observed: Observed, means: Floats, scored: Mask) -> Floats:
    """NaN for a category, and for an outcome that was censored or imputed."""
    return np.where(
        scored & ~observed.censored & (not outcome.categories), outcome.difference(observed.y, means), np.nan
    )


def rmse(residual: Floats, observed: Observed, scored: Mask) -> float | None:
    """None unless every scored row has a residual: the uncensored rows alone are not a fair sample."""
    scored = scored & (observed.row_weights > 0)
    weights = observed.row_weights[scored]
    if not (weights.any() and np.isfinite(residual[scored]).all()):
        return None
    return float(np.sqrt(np.average(residual[scored] ** 2, weights=weights)))


def _totals(scores: Scores) -> LooTotals:
    k, weights = scores.pareto_k, scores.weights
    rows, above, far_above = (rows_counted(weights, x) for x in (weights > 0, k > scores.k_limit, k > 1))
    counts = ParetoCounts(scores.k_limit, rows - above, above - far_above, far_above)
    elpd, se = (np.nan, np.nan) if scores.withheld else total(scores.elpd, weights)
    return LooTotals(elpd, se, total(scores.p_loo, weights)[0], -2 * elpd, rows, counts, scores.withheld)


def rows_counted(weights: Floats, chosen: Mask) -> int:
    """A frequency table is counted as the rows that it stands for. Rows with other weights count once."""
    return int(chosen.sum() if (weights % 1).any() else weights[chosen].sum())


def total(pointwise: Floats, weights: Floats) -> tuple[float, float]:
    """The sum and its standard error, if each value stood `weights` times. One value alone has no error."""
    values, weights = pointwise[weights > 0], weights[weights > 0]
    with np.errstate(invalid="ignore"):
        count, found = weights.sum(), weights @ values
        squares = weights @ (values - found / count) ** 2
        return float(found), float(np.sqrt(squares * count / (count - 1))) if count > 1 else np.nan
