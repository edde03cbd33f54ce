"""Parameters declared with their priors' bounds, or fixed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bayescli.language.stan import number
from bayescli.model.priors.prior import Prior
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import selection


def scalar(name: str, prior: Prior, start: float) -> Fragment:
    if prior.name == "constant":
        return render("scalar", {}, name=name, value=number(start))
    return render("scalar", {}, {name: start}, name=name, value=None, bounds=_bounds(prior))


def vector(
    name: str,
    labels: Sequence[str],
    priors: Sequence[Prior],
    start: Sequence[float],
    computed: Mapping[str, Sequence[int]],
) -> Fragment:
    """`computed` gives the Stan expression for some of its elements; the rest are declared or fixed here."""
    size, taken = len(priors), {position for positions in computed.values() for position in positions}
    fixed = [n for n in range(size) if priors[n].name == "constant"]
    by_bounds: dict[str, list[int]] = {}
    for position in sorted(set(range(size)) - taken - set(fixed)):
        by_bounds.setdefault(_bounds(priors[position]), []).append(position)
    pieces, declared, starts = dict(computed), [], {}
    for count, (bounds, positions) in enumerate(by_bounds.items(), 1):
        piece = name if len(positions) == size else f"{name}_part_{count}"
        declared.append((piece, bounds, len(positions)))
        starts[piece] = np.asarray(start)[positions]
        if piece != name:
            pieces[piece] = positions
    if fixed:
        pieces["[" + ", ".join(number(start[n]) for n in fixed) + "]'"] = fixed
    assigned = [(selection(positions, size), expression) for expression, positions in pieces.items()]
    return render("vector", {}, starts, name=name, labels=labels, declared=declared, assigned=assigned)


def _bounds(prior: Prior) -> str:
    ends = {"lower": prior.lower, "upper": prior.upper}
    stated = ", ".join(f"{end}={number(value)}" for end, value in ends.items() if math.isfinite(value))
    return f"<{stated}>" if stated else ""
