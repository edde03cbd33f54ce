"""Statistics over rows, which run along the last axis. Data columns and posterior draws share them."""

from dataclasses import replace

import numpy as np

from bayescli.errors import UserError
from bayescli.language.arguments import bind
from bayescli.language.evaluator import constant
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats

STATISTICS = ("mean", "sd", "median", "min", "max", "sum", "quantile")


def bind_statistic(call: Call) -> tuple[dict[str, Node], float]:
    """The call's arguments, and the probability if it is a quantile."""
    if call.function != "quantile":
        if len(call.positional) > 1:
            remedy = "Name the others, as in by = g. For the larger or smaller of two, use pmax or pmin."
            raise UserError(call.place, f"{call.function}() takes one value", remedy)
        return bind(call, "x", "by weights na.rm"), 0.5
    bound = bind_quantile(call)
    return bound, checked_probability(constant(bound["p"]), bound["p"])


def checked_probability(probability: float, node: Node) -> float:
    if not 0 <= probability <= 1:
        raise UserError(node.place, "a quantile is between 0 and 1", "Write 0.9 for the 90th percentile.")
    return probability


def bind_quantile(call: Call) -> dict[str, Node]:
    named = tuple(("p" if name == "probs" else name, node) for name, node in call.named)
    return bind(replace(call, named=named), "x p", "by weights na.rm")


def statistic(name: str, x: Floats, weights: Floats | None = None, probability: float = 0.5) -> Floats:
    """Weights are relative, except in a sum, and must not be negative."""
    if weights is not None:
        return _weighted(name, x[..., weights > 0], weights[weights > 0], probability)
    if x.shape[-1] < 1 + (name == "sd"):
        return np.full(x.shape[:-1], 0.0 if name == "sum" else np.nan)
    if name in ("median", "quantile"):
        return np.quantile(x, probability, axis=-1)
    return np.std(x, axis=-1, ddof=1) if name == "sd" else getattr(np, name)(x, axis=-1)


def _weighted(name: str, x: Floats, weights: Floats, probability: float) -> Floats:
    if name == "sum":
        return x @ weights
    if name in ("min", "max") or not weights.size:
        return statistic(name, x)
    shares = weights / weights.sum()
    if name == "mean":
        return x @ shares
    if name == "sd":
        return np.sqrt((x - (x @ shares)[..., None]) ** 2 @ shares)
    return np.quantile(x, probability, axis=-1, weights=weights, method="inverted_cdf")
