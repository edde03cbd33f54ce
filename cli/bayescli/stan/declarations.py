"""Parameters declared with their priors' bounds, or fixed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bayescli.language.stan import number
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.stan.context import selection
from bayescli.stan.fragment import Fragment, Start, render
from bayescli.stan.tuning import Folding


def scalar(name: str, prior: Prior, computed: str | None = None) -> Fragment:
    if value := number(prior.start()) if prior.name == "constant" else computed:
        return render("scalar", {}, name=name, value=value)
    start = {name: lambda point: point[name].item()}
    return render("scalar", {}, start, name=name, value=None, bounds=_bounds(prior))


def folded(name: str, folding: Folding) -> tuple[Fragment, str]:
    """Also the Stan expression for the scales, as a vector."""
    start = {f"{name}_signed": lambda point: np.arcsinh(point[name][:, 0] / folding.unit)}
    fragment = render("folded", {f"{name}_unit": folding.unit}, start, name=name, size=len(folding.unit))
    return fragment, f"{name}_unit .* abs(sinh({name}_signed))"


def part_of(name: str, positions: Sequence[int] | slice = slice(None)) -> Start:
    return lambda point: point[name][positions, 0]


def vector(block: ParameterBlock, computed: Mapping[str, Sequence[int]]) -> Fragment:
    """`computed` gives the Stan expression for some of its elements; the rest are declared or fixed here."""
    name, priors = block.key, block.priors
    size, taken = len(priors), {position for positions in computed.values() for position in positions}
    fixed = [n for n in range(size) if priors[n].name == "constant"]
    by_bounds: dict[str, list[int]] = {}
    for position in sorted(set(range(size)) - taken - set(fixed)):
        by_bounds.setdefault(_bounds(priors[position]), []).append(position)
    pieces, declared, starts = dict(computed), [], {}
    for count, (bounds, positions) in enumerate(by_bounds.items(), 1):
        piece = name if len(positions) == size else f"{name}_part_{count}"
        declared.append((piece, bounds, len(positions)))
        starts[piece] = part_of(name, positions)
        if piece != name:
            pieces[piece] = positions
    if fixed:
        pieces["[" + ", ".join(number(priors[n].start()) for n in fixed) + "]'"] = fixed
    assigned = [(selection(positions, size), expression) for expression, positions in pieces.items()]
    return render("vector", {}, starts, name=name, labels=block.names, declared=declared, assigned=assigned)


def _bounds(prior: Prior) -> str:
    ends = {"lower": prior.lower, "upper": prior.upper}
    stated = ", ".join(f"{end}={number(value)}" for end, value in ends.items() if math.isfinite(value))
    return f"<{stated}>" if stated else ""
