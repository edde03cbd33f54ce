"""What rows say of the effects in their mean grows with the square of their discrimination.

The non-centring must follow that. Otherwise the mode lies where one item is taken to measure the effects
without error, which has a high density and next to no probability.
"""

from functools import reduce
from operator import add

import numpy as np

from bayescli.language.stan import code
from bayescli.model.model import Model
from bayescli.model.rows import equal_rows
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.slicing import evenly_spaced
from bayescli.stan.builder import RowData
from bayescli.stan.tuning import RowAverage, coarsest_first
from bayescli.terms.base import Design

_MOST_KINDS = 100


def discrimination_keys(model: Model) -> list[str]:
    """Of the predictors that multiply a mean with effects in it."""
    outcomes = (own.outcome for own in model.by_outcome if own.effects)
    return [each.key(each.family.discrimination) for each in outcomes if each.family.discrimination]


def relative_variance(model: Model, effects: GaussianBlock, point: Blocks) -> RowAverage | None:
    """It is 1 at this point. Terms that the program builds after these effects cannot be followed."""
    keys, order = discrimination_keys(model), coarsest_first(model.effects)
    own = model.outcome_of(effects.predictors[0])
    if (key := own.key(own.family.discrimination or "")) not in keys or key in effects.predictors:
        return None
    later = order[order.index(effects) :]
    whole = model.centred.designs[key]
    design = Design({term: each for term, each in whole.items() if term.gaussian_block() not in later})
    first, kind = equal_rows(design.arrays(), len(model.rows))
    chosen = np.unique(evenly_spaced(min(_MOST_KINDS, len(first)), len(first)))
    design, counts = design.take(first[chosen]), np.bincount(kind)[chosen]
    data = RowData(f"_kinds_{effects.number}")
    summands = [summand for term, each in design.items() for summand in term.stan(key, each, data)]
    if not (predictor := reduce(add, summands, code(0))).per_row:
        return None
    shares = counts / (counts @ np.exp(2 * design.value(key, point)[0]))
    share = data.numbers("share", shares, "only to speed up sampling")
    return RowAverage(f"inv(dot_product({share}, exp({2 * predictor})))", data.fragment(len(chosen)))
