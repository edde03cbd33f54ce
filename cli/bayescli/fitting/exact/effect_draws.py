"""Where samplers keep their draws of a term's effects, which they make for centred inputs."""

import numpy as np

from bayescli.language.values import Floats
from bayescli.model.large_blocks import new_block, precision_for
from bayescli.parameters.blocks import GaussianBlock, Layout

# The least sd of thousands is far too low by chance if each is from fewer draws. Then a low one stands in.
_ENOUGH_FOR_AN_SD, _LOW = 8, 0.01


def as_reported(layout: Layout, effects: GaussianBlock, values: Floats) -> Floats:
    """For the inputs as given. The term's columns run slowest in `values`."""
    if (to_original := layout[effects.key("sd")].to_original) is None:
        return values
    return (to_original @ values.reshape(effects.width, -1)).reshape(values.shape)


def block_for(layout: Layout, effects: GaussianBlock, few: Floats, draws: int) -> Floats:
    """For reported draws, and not yet filled. A `few` draws, along the last axis, show the digits needed.

    Far from an input's 0, a reported intercept and slope cancel, so what is left of them must be fine too.
    """
    few = few.reshape(effects.width, effects.levels, -1)
    reported, share = as_reported(layout, effects, few), _LOW * (few.shape[2] < _ENOUGH_FOR_AN_SD)
    columns = list(zip(reported, reported, strict=True))
    if (to_original := layout[effects.key("sd")].to_original) is not None:
        cancelling = np.tensordot(np.abs(np.linalg.inv(to_original)), np.abs(reported), 1)
        columns += zip(cancelling, few, strict=True)
    precisions = (
        precision_for(effects.size, draws, np.abs(sizes).max(), float(np.quantile(own.std(axis=1), share)))
        for sizes, own in columns
    )
    return new_block(effects.size, draws, np.result_type(*precisions))
