"""Parameters declared with their priors' bounds, or fixed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bayescli.language.stan import number
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.stan.context import ProgramContext, selection
from bayescli.stan.fragment import Fragment, Start, render
from bayescli.stan.tuning import Folding, Sharing


def scalar(
    name: str, prior: Prior, computed: str | None = None, above: str = "", affine: str = ""
) -> Fragment:
    """`above` names a parameter that is its lower bound. With no bounds it gets `affine`."""
    if value := number(prior.start()) if prior.name == "constant" else computed:
        return render("scalar", {}, name=name, value=value)
    start = {name: lambda point: point[name].item()}
    return render(
        "scalar",
        {},
        start,
        name=name,
        value=None,
        bounds=_bounds(prior, above) or f"<{affine}>" * bool(affine),
    )


def folded(name: str, folding: Folding | Sharing) -> tuple[Fragment, str]:
    """Also the Stan expression for the scales, as a vector."""
    if isinstance(folding, Sharing):
        return _shared(name, folding)
    start = {f"{name}_signed": lambda point: np.arcsinh(point[name][:, 0] / folding.unit)}
    fragment = render("folded", {f"{name}_unit": folding.unit}, start, name=name, size=len(folding.unit))
    return fragment, f"{name}_unit .* abs(sinh({name}_signed))"


def _shared(name: str, sharing: Sharing) -> tuple[Fragment, str]:
    """The noise brings both parameters, and the sd only reads them."""
    total, ratio, variances = f"{sharing.noise}_log_total", f"{sharing.sd}_log_ratio", f"{sharing.sd}_adds"
    log_noise = f"{total} - sum(log1p(exp(2 * {ratio}[1]) * {variances})) / {2 * sharing.rows}"
    if name == sharing.sd:
        return Fragment(), f"{sharing.noise} * exp({ratio})"
    start = {total: sharing.log_total, ratio: sharing.log_ratio}
    names = {"total": total, "ratio": ratio, "variances": variances, "sharing": sharing}
    return render("shared", {variances: sharing.variances}, start, **names), f"exp({log_noise})"


def part_of(name: str, positions: Sequence[int] | slice = slice(None)) -> Start:
    return lambda point: point[name][positions, 0]


def simplex(block: ParameterBlock, program: ProgramContext) -> Fragment:
    """With its Dirichlet prior."""
    weights = ", ".join(map(number, np.broadcast_to(block.priors[0].arguments, len(block.names))))
    program.add_log_prior(block.shared_name, f"dirichlet_lpdf({block.key} | [{weights}]')")
    return render("simplex", {}, {block.key: part_of(block.key)}, block=block)


def vector(
    block: ParameterBlock, computed: Mapping[str, Sequence[int]], affine: Mapping[str, str] | None = None
) -> Fragment:
    """`computed` gives the Stan expression for some of its elements; the rest are declared or fixed here.

    `affine` names the vectors that hold the offset or the multiplier of those with no bounds.
    """
    name, priors = block.key, block.priors
    size, taken = len(priors), {position for positions in computed.values() for position in positions}
    fixed = [n for n in range(size) if priors[n].name == "constant"]
    rising = [list(positions) for positions in block.rising if not taken & set(positions)]
    by_bounds: dict[str, list[int]] = {}
    for position in sorted(set(range(size)).difference(taken, fixed, *rising)):
        by_bounds.setdefault(f"vector{_bounds(priors[position])}", []).append(position)
    pieces, declared, starts = dict(computed), [], {}
    for count, (kind, positions) in enumerate([*by_bounds.items(), *(("ordered", x) for x in rising)], 1):
        piece = name if len(positions) == size else f"{name}_part_{count}"
        if affine and kind == "vector":
            kind += f"<{', '.join(f'{k}={v}{selection(positions, size)}' for k, v in affine.items())}>"
        declared.append((piece, kind, len(positions)))
        starts[piece] = part_of(name, positions)
        if piece != name:
            pieces[piece] = positions
    if fixed:
        pieces["[" + ", ".join(number(priors[n].start()) for n in fixed) + "]'"] = fixed
    assigned = [(selection(positions, size), expression) for expression, positions in pieces.items()]
    return render("vector", {}, starts, name=name, labels=block.names, declared=declared, assigned=assigned)


def _bounds(prior: Prior, above: str = "") -> str:
    ends = {end: number(x) for end, x in (("lower", prior.lower), ("upper", prior.upper)) if math.isfinite(x)}
    ends |= {"lower": above} if above else {}
    stated = ", ".join(f"{end}={value}" for end, value in sorted(ends.items()))
    return f"<{stated}>" if stated else ""
