"""How what the rows say of the mean's effects depends on the family's dispersion."""

import numpy as np

from bayescli.fitting.approximation import Approximator
from bayescli.model.predictor import Blocks
from bayescli.stan.tuning import Power

# A row's variance goes as this power of each, or nearly.
_POWERS = {"sigma": 2, "phi": -1, "shape": -1}
_NUDGE = 0.1


def row_variance(approximator: Approximator, point: Blocks) -> dict[Power | None, float]:
    """Shares of a variance that is 1 at this point, as `Placement.variance` holds them."""
    model = approximator.model
    name = next((name for name in _POWERS if name in model.outcome.links), None)
    predictor = model.structure.by_key.get(name or "")
    if name and name in point:
        power, value = Power(name, None, _POWERS[name]), point[name].item()
        nudged = {name: point[name] * np.exp(_NUDGE)}
    elif name and predictor and predictor.has_constant and not predictor.parts:
        power = Power("b", predictor.first, _POWERS[name], of_exp=True)
        value = np.exp(point["b"][predictor.first, 0])
        nudged = {"b": point["b"] + _NUDGE * np.eye(len(point["b"]), 1, -predictor.first)}
    else:
        return {None: 1.0}
    if name == model.outcome.noise and "se" not in model.rows.observed.known:
        return {power: value**-power.exponent}
    before, after = (
        approximator.likelihood.parabolas(at).curvatures["mu", "mu"].sum()
        for at in (point, {**point, **nudged})
    )
    share = (
        float(np.clip(np.log(before / after) / (_NUDGE * power.exponent), 0, 1))
        if before * after > 0
        else 0.0
    )
    return {None: 1 - share, power: share * value**-power.exponent}
