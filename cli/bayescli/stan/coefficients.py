"""The one vector of all predictors' coefficients, `b`, and the steps of monotonic terms."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayescli.language.stan import number
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks, Predictor
from bayescli.model.priors.resolve import steps_name
from bayescli.stan import declarations
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import LogPriors
from bayescli.stan.shrinkage import shrunk
from bayescli.stan.tuning import Tuning


def coefficients(model: Model, tuning: Tuning | None, log_priors: LogPriors) -> Iterator[Fragment]:
    own = model.priors.coefficients
    if not own.priors:
        return
    computed: dict[str, Sequence[int]] = {}
    free = [position for position, prior in enumerate(own.priors) if prior.free]
    if tuning and free:
        yield _whitening(tuning, free)
        computed[f"b_centre + b_factor * {'(spread_b .* z_b)' if tuning.widening else 'z_b'}"] = free
    for predictor in model.predictors:
        _add_priors(model, predictor, log_priors)
        for positions in _shrunk_together(model, predictor):
            fragments, expression = shrunk(model, predictor, positions, tuning, log_priors)
            yield from fragments
            computed[expression] = positions
        yield from _steps(model, predictor, log_priors)
    yield declarations.vector("b", model.blocks["b"].names, own.priors, computed)
    if not np.array_equal(own.to_original, np.eye(len(own.priors))):
        yield render("uncentring", {"b_to_original": own.to_original}, size=len(own.priors))


def _whitening(tuning: Tuning, free: list[int]) -> Fragment:
    data, size, sds = {"b_centre": tuning.centre, "b_factor": tuning.factor}, len(tuning.centre), []
    if widening := tuning.widening:
        data |= {"b_prior_precision": widening.prior, "b_variances": widening.variances}
        sds = [f"{effects.key('sd')}[{n + 1}]" for effects in widening.terms for n in range(effects.width)]

    def whitened(point: Blocks) -> Floats:
        z = np.linalg.solve(tuning.factor, point["b"][free, 0] - tuning.centre)
        return z / widening.spreads(point) if widening else z

    return render("whitening", data, {"z_b": whitened}, size=size, sds=sds)


def boundary(model: Model, softness: float, observation_model: list[Fragment]) -> Fragment:
    """Keeps the mean's predictor where the link is valid, so that the sampler meets no wall."""
    constant = np.zeros_like(model.priors.coefficients.constant)
    own = model.structure.by_key["mu"].coefficients
    constant[own] = model.priors.coefficients.constant[own]
    predictor = next(text for f in observation_model if " eta = " in (text := f.blocks.get("model", "")))
    lower, upper = (end if np.isfinite(end) else None for end in model.outcome.family.predictor_range)
    mean, per_row = model.structure.by_key["mu"], predictor.startswith("vector")
    # Scaling the coefficients scales the predictor only if it is made of nothing else.
    alone = not (mean.parts or mean.offsets) and all(p.free for p in model.priors.coefficients.priors[own])
    scaled = len(mean.columns) * (alone and per_row and None not in (lower, upper))
    return render(
        "boundary", {"b_constant": constant, "softness": softness}, size=len(constant), lower=lower,
        upper=upper, predictor=predictor, per_row=per_row, scaled=scaled,
    )  # fmt: skip


def _add_priors(model: Model, predictor: Predictor, log_priors: LogPriors) -> None:
    priors = model.priors.coefficients.priors
    for name, wanted in (("Intercept", False), ("slopes", True)):
        numbered = enumerate(predictor.columns, predictor.first)
        chosen = {
            position: priors[position] for position, (term, _) in numbered if bool(term.factors) == wanted
        }
        log_priors.add_each(predictor.qualified(name), "b", len(priors), chosen)


def _shrunk_together(model: Model, predictor: Predictor) -> list[list[int]]:
    by_key: dict[str, list[int]] = {}
    for position, prior in enumerate(
        model.priors.coefficients.priors[predictor.coefficients], predictor.first
    ):
        if prior.shrinks:
            by_key.setdefault(prior.key, []).append(position)
    return list(by_key.values())


def _steps(model: Model, predictor: Predictor, log_priors: LogPriors) -> Iterator[Fragment]:
    for steps in predictor.steps:
        size, label = len(steps.levels) - 1, predictor.qualified(steps_name(predictor, steps))
        weights = ", ".join(map(number, np.broadcast_to(model.priors.steps[steps.block].arguments, size)))
        log_priors.add_term(label, f"dirichlet_lpdf({steps.block} | [{weights}]')")
        yield render(
            "steps",
            {},
            {steps.block: declarations.part_of(steps.block)},
            name=steps.block,
            size=size,
            label=label,
        )
