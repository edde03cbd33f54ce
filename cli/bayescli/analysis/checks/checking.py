"""Every check of a fit."""

from collections.abc import Mapping

import numpy as np

from bayescli.analysis.checks.hazards import follow_up
from bayescli.analysis.checks.outcome import OutcomeChecks
from bayescli.analysis.checks.predictors import columns_read, predictor_columns
from bayescli.analysis.checks.records import Check, QuantileResiduals
from bayescli.analysis.checks.remedies import Remedies
from bayescli.analysis.checks.residuals import quantile_residuals
from bayescli.analysis.checks.smooths import predictor_smooths, quantiles, time_smooth
from bayescli.analysis.checks.timeline import timelines
from bayescli.analysis.checks.trends import axes_of
from bayescli.dataset.loading import Dataset
from bayescli.dataset.matrices import Matrix
from bayescli.model.fitted import Fitted
from bayescli.spec.records import Spec


@np.errstate(all="ignore")
def check_model(
    spec: Spec, dataset: Dataset, matrices: Mapping[str, Matrix], fit: Fitted
) -> tuple[tuple[Check, ...], tuple[QuantileResiduals | None, ...]]:
    """Also each outcome's residuals, unless it has too few rows.

    Of several imputations, give one. Its rows follow the model if that is right, which the complete rows
    alone need not do.
    """
    if fit.model.prior_only:
        return (), ()
    found = [_of_outcome(Remedies(spec, dataset, matrices, own.model), own) for own in fit.by_outcome]
    checks = [check for own, _ in found for check in own]
    if spec.newdata:
        from bayescli.analysis.checks.extrapolation import extrapolation_checks

        checks += extrapolation_checks(spec, dataset, fit.model)
    return tuple(checks), tuple(each for _, each in found)


def _of_outcome(remedies: Remedies, fit: Fitted) -> tuple[list[Check], QuantileResiduals | None]:
    model = fit.model
    times = timelines(remedies.spec, remedies.dataset, model, columns_read(model))
    residuals = quantile_residuals(fit, times[0].order if times else None)
    if residuals is None or not np.ptp(residuals.values):
        return [], None
    rows, values = residuals.rows, residuals.values
    axes = [
        axis
        for name in predictor_columns(model)
        for axis in axes_of(name, model.table.columns[name].take(rows))
    ]
    own = OutcomeChecks(model, residuals, axes, times, remedies, follow_up(fit, rows))
    checks, along = own.run()
    named = {(check.name, check.about): check for check in checks}
    in_time = [
        time_smooth(values, each, check)
        for each in own.times
        if (check := named.get(("autocorrelation", each.name)))
    ]
    return checks, QuantileResiduals(
        values,
        len(rows) < (~model.rows.observed.gaps).sum(),
        predictor_smooths(residuals, [a for a in axes if a.name not in {t.name for t in in_time}], along),
        tuple(in_time),
        quantiles(values),
        named.get(("distribution", model.outcome.name)),
    )
