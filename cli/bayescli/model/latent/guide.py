"""An outcome as a normal reading of its predictor. It only guides sampling and integration."""

import numpy as np

from bayescli.families.links import IDENTITY, LOG
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.outcome import Observed, Outcome


@immutable(eq=False)
class Guide:
    """A row reads `reading`, with the variance `fixed + factor * dispersion ** power`, if it is `used`."""

    reading: Floats
    fixed: Floats
    factor: Floats
    dispersion: str | None
    power: int
    used: Floats


@np.errstate(all="ignore")
def guide_of(outcome: Outcome, observed: Observed) -> Guide | None:
    """None where one row says little of its predictor, as a category does."""
    family, y, own = outcome.family, observed.modelled, outcome.dispersion
    if outcome.nonlinear or list(family.means) != ["mu"] or outcome.labels:
        return None
    fixed, factor = observed.known.get("se", 0 * y) ** 2, np.ones(len(y))
    if family.noise and family.link is IDENTITY:
        reading = np.log(y) if family.exponentiates else y
    elif family.link is LOG and not family.noise:
        reading, fixed = np.log(y), 1 / y if family.discrete else factor * (own is None)
    elif family.link.name == "logit" and (observed.trials is not None or not family.discrete):
        share = y if observed.trials is None else y / observed.trials
        reading, factor = family.link.forward(share), 1 / (share * (1 - share))
        fixed = fixed if observed.trials is None else factor / observed.trials
    else:
        return None
    used = np.isfinite(reading + fixed + factor) & ~observed.censored & ~observed.gaps
    arrays = np.where(used, reading, 0), np.where(used, fixed, 1), np.where(used, factor, 1)
    return (
        Guide(*arrays, own.name if own else None, own.variance_power if own else 0, 1.0 * used)
        if used.any()
        else None
    )
