"""What a model's form hides from its chains, however well they mix: fits beyond an order, or past a link."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayescli.families.base import AssumedOrder, Family
from bayescli.fitting.tuning.tuner import tune
from bayescli.model.fitted import Posterior, Problem
from bayescli.model.model import Model
from bayescli.slicing import evenly_spaced

_DRAWS_READ = 40
# A gap's mean, in its own sds. At this, the order cuts off about 1% of a normal posterior.
_CLEAR_GAP = 2.4


def hidden_problems(model: Model, posterior: Posterior, rng: np.random.Generator) -> Iterator[Problem]:
    if model.prior_only:
        return
    some = evenly_spaced(min(_DRAWS_READ, posterior.draws), posterior.draws)
    blocks = {key: block[:, some] for key, block in posterior.blocks.items()}
    for own in model.by_outcome:
        family, sample = own.outcome.family, own.outcome.sample(own.rows.observed, 0.0)
        if doubt := family.doubt(sample, own.values_on(own.rows, blocks)):
            yield Problem(*doubt)
        if (order := family.assumed_order(model.layout)) and (
            found := _against(order, family, model, posterior, rng)
        ):
            yield Problem(f"{order.why}, and {found}", order.advice)


def _against(
    order: AssumedOrder, family: Family, model: Model, posterior: Posterior, rng: np.random.Generator
) -> str:
    places = order.places
    centred = np.linalg.solve(model.b.to_original, posterior.blocks["b"])
    for low, high in pairwise(places):
        if (gap := centred[high] - centred[low]).mean() < _CLEAR_GAP * gap.std():
            return f"only their order keeps {model.b.names[low]} below {model.b.names[high]}"
    others = tuple(each for each in model.b.rising if list(each) != places)
    free = tune(_without_order(model, family, order.free, others), rng)
    if any((np.diff(free.target.point(mode.position)["b"][places, 0]) > 0).all() for mode in free.found):
        return ""
    return "they fit far better if they are not numbered from the lowest to the highest"


def _without_order(model: Model, family: Family, free: Family, rising: tuple[tuple[int, ...], ...]) -> Model:
    parts = tuple(
        replace(part, outcome=replace(part.outcome, family=free)) if part.outcome.family is family else part
        for part in model.joint.parts
    )
    layout = {**model.layout, "b": replace(model.b, rising=rising)}
    return replace(model, joint=replace(model.joint, parts=parts), layout=layout)
