"""Group effects that move against a change in their group's own value.

With many rows in a group, its effect and its value pin each other down, and neither could move alone.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from bayescli.immutable import immutable
from bayescli.imputation.regression import group_sums
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.terms.catalog.groups import Groups


@immutable(eq=False)
class Shifted:
    """The predictors' values and the parameters after the shift, and each row's share of the log prior."""

    linear: Mapping[str, Floats]
    blocks: Blocks
    log_prior: Floats


def shifted(
    model: Model, blocks: Blocks, moving: Sequence[Groups], before: Mapping[str, Floats], cases: Indices
) -> Shifted:
    """The effects take up what they can of each predictor's change from `before`, by least squares.

    Rows with the same number in `cases` are one group's, with one value. The shift keeps volumes, so the
    effects' prior is all that it adds to a value's weight.
    """
    linear, blocks = dict(model.linear(model.rows.designs, blocks)), dict(blocks)
    _, first, cases, sizes = np.unique(cases, return_index=True, return_inverse=True, return_counts=True)
    log_prior = np.zeros(len(first))
    for term in moving:
        effects = term.effects
        shifts = np.zeros((len(first), effects.width))
        for key in term.predictors:
            design = model.rows.designs[key][term]
            z, groups = design.values, np.asarray(design.index)[first]
            products = group_sums((z[:, :, None] * z[:, None]).reshape(len(z), -1), cases)
            wanted = group_sums(z * (before[key] - linear[key]).T, cases)
            inverse = np.linalg.pinv(products.reshape(len(first), z.shape[1], -1))
            shifts[:, effects.columns_in(key)] = shift = np.vecdot(inverse, wanted[:, None])
            linear[key] = linear[key] + np.vecdot(z, shift[cases])
        table = blocks[effects.key("r")].reshape(effects.width, -1).copy()
        table[:, groups] = moved = table[:, groups] + shifts.T
        covariance = effects.covariance(blocks)[0] + np.finfo(float).tiny * np.eye(effects.width)
        log_prior -= (moved * np.linalg.solve(covariance, moved)).sum(axis=0) / 2
        blocks[effects.key("r")] = table.reshape(-1, 1)
    return Shifted(linear, blocks, (log_prior / sizes)[cases])
