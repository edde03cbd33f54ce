"""The parameters of the family that have no formula, and an ordinal model's thresholds."""

from collections.abc import Iterator

from bayescli.model.model import Model
from bayescli.stan import declarations
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import LogPriors
from bayescli.stan.tuning import Tuning


def family_parameters(model: Model, tuning: Tuning | None, log_priors: LogPriors) -> Iterator[Fragment]:
    for name, (prior, _) in model.priors.family.items():
        log_priors.add(name, name, [prior])
        if tuning and name in tuning.foldings:
            fragment, computed = declarations.folded(name, tuning.foldings[name])
            yield from (fragment, declarations.scalar(name, prior, f"({computed})[1]"))
        else:
            yield declarations.scalar(name, prior)
    if size := model.outcome.thresholds:
        log_priors.add_each("threshold", "threshold", size, dict(enumerate(model.priors.thresholds)))
        shift = model.priors.coefficients.threshold_shift
        yield render(
            "thresholds",
            {"threshold_shift": shift} if shift.any() else {},
            {"threshold": declarations.part_of("threshold")},
            size=size,
            ordered=model.outcome.ordered_thresholds,
            shifts=len(shift) * bool(shift.any()),
        )
