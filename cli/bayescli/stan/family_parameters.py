"""The parameters of the family that have no formula, and an ordinal model's thresholds."""

from collections.abc import Iterator

from bayescli.model.model import Model
from bayescli.stan import declarations
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import LogPriors


def family_parameters(model: Model, log_priors: LogPriors) -> Iterator[Fragment]:
    for name, (prior, start) in model.priors.family.items():
        log_priors.add(name, name, [prior])
        yield declarations.scalar(name, prior, start)
    if size := model.outcome.thresholds:
        log_priors.add_each("threshold", "threshold", size, dict(enumerate(model.priors.thresholds)))
        shift = model.priors.coefficients.threshold_shift
        yield render(
            "thresholds",
            {"threshold_shift": shift} if shift.any() else {},
            {"threshold": model.start["threshold"][:, 0]},
            size=size,
            ordered=model.outcome.ordered_thresholds,
            shifts=len(shift) * bool(shift.any()),
        )
