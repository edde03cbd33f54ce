"""Where a stated prior of a coefficient is at odds with the data, one mode may follow each."""

from dataclasses import replace

import numpy as np

from bayescli.fitting.tuning.approximation import Approximation, Approximator
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.parameters.prior import Prior

_HEAVY = "student_t", "cauchy"


def contestable(model: Model) -> list[int]:
    """The places of those coefficients. A bounded one counts if the data could pull it far into a tail."""
    return [
        n
        for n, prior in enumerate(model.b.priors)
        if prior.key and (prior.free or (prior.name in _HEAVY and not model.nonlinear))
    ]


def by_the_data_alone(model: Model, point: Blocks) -> Approximation:
    """Its point is brought back within any bounds. With any weight, a narrow prior could hide it."""
    priors, places = model.b.priors, contestable(model)
    freed = tuple(Prior("flat") if n in places else prior for n, prior in enumerate(priors))
    unbounded = replace(model, layout={**model.layout, "b": replace(model.b, priors=freed)})
    found = Approximator(unbounded, prior_weight=0).near(point)
    b = np.reshape([p.start(x) for p, x in zip(priors, found.point["b"][:, 0], strict=True)], (-1, 1))
    return replace(found, point={**found.point, "b": b})
