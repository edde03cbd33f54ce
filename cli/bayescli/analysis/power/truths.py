"""The parameters from which studies are simulated: draws of the priors or of a fit, and what is assumed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.errors import Located, Place, UserError, listing, nearest
from bayescli.immutable import immutable
from bayescli.language.evaluator import constant
from bayescli.language.nodes import Call
from bayescli.language.parser import parse
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks, GaussianBlock, ParameterBlock, correlation_matrices
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import Prior, read_prior
from bayescli.spec.records import PriorSpec

_ASSUME = Place(key="--assume")
# Each takes a generator, a count, and the arguments in Stan's order.
_DRAWS: dict[str, Callable[..., Floats]] = {
    "constant": lambda _, n, value: np.full(n, value),
    "normal": lambda rng, n, mu, sigma: rng.normal(mu, sigma, n),
    "student_t": lambda rng, n, nu, mu, sigma: mu + sigma * rng.standard_t(nu, n),
    "lognormal": lambda rng, n, mu, sigma: rng.lognormal(mu, sigma, n),
    "uniform": lambda rng, n, lower, upper: rng.uniform(lower, upper, n),
    "beta": lambda rng, n, a, b: rng.beta(a, b, n),
    "gamma": lambda rng, n, shape, rate: rng.gamma(shape, 1 / rate, n),
    "exponential": lambda rng, n, rate: rng.exponential(1 / rate, n),
}


@immutable
class Assumption:
    """Of the parameter at `place` in the block `key`, as it is reported."""

    name: str
    key: str
    place: int
    prior: Prior


def read_assumptions(texts: Sequence[str], model: Model) -> list[Assumption]:
    places = {
        "".join(name.split()): (block, place)
        for block in model.layout.values()
        if block.main
        for place, name in enumerate(block.names)
    }
    found: dict[str, Assumption] = {}
    for text in texts:
        written, _, value = (part.strip() for part in text.rpartition("="))
        if not (written and value):
            remedy = 'Write it as in --assume sigma=2, or --assume "dose=normal(0.5, 0.1)".'
            raise UserError(_ASSUME, f'"{text}" does not give a parameter and its value', remedy)
        if "".join(written.split()) not in places:
            raise UserError(_ASSUME, f'the model has no parameter "{written}"', nearest(written, places))
        block, place = places["".join(written.split())]
        if (name := block.names[place]) in found:
            raise UserError(_ASSUME, f"{name} is assumed twice", "Keep one.")
        found[name] = Assumption(name, block.key, place, _distribution(name, value))
        _refuse_impossible(found[name], block, model)
    return list(found.values())


def _distribution(name: str, text: str) -> Prior:
    node = parse(value := Located(text, _ASSUME))
    if not (isinstance(node, Call) and node.function in (*DISTRIBUTIONS, "constant")):
        if not np.isfinite(number := constant(node)):
            raise UserError(node.place, f"{name} cannot be {number:g}", "Give a finite number.")
        return Prior("constant", (number,))
    if node.function not in _DRAWS:
        remedy = f"Give a number, or one of {listing(list(_DRAWS)[1:], '')}."
        raise UserError(node.place, f"{node.function}() cannot be assumed", remedy)
    return read_prior(PriorSpec(Located(name, _ASSUME), value))


def _refuse_impossible(assumed: Assumption, block: ParameterBlock, model: Model) -> None:
    name, prior = assumed.name, assumed.prior
    if block.key not in _settable(model) or any(each.name == "dirichlet" for each in block.priors):
        problem = f"{name} cannot be set by itself, as other parameters follow from it"
        raise UserError(_ASSUME, problem, "State its prior in the spec, or use --from fit.")
    own = block.priors[min(assumed.place, len(block.priors) - 1)]
    with np.errstate(all="ignore"):
        link = model.links.get(block.key)
        lower, upper = np.sort(link.inverse(np.array([-np.inf, np.inf]))) if link else (block.least, np.inf)
    if block.is_correlation:
        lower, upper = -1, 1
    elif not own.key:  # a default's bounds are the parameter's own
        lower, upper = max(lower, own.lower), min(upper, own.upper)
    least, most = prior.arguments * 2 if prior.name == "constant" else (prior.lower, prior.upper)
    if least < lower or most > upper or most == lower or least == upper:
        remedy = "Give a number in that range, or a distribution that stays in it."
        raise UserError(_ASSUME, f"{name} must be above {lower:g} and below {upper:g}", remedy)


def _settable(model: Model) -> set[str]:
    """The blocks that rows read directly, and the scales of the effects that each study draws anew."""
    keys = {"b", *(each.effects.key(kind) for each in model.groups for kind in ("sd", "cor"))}

    def noted(key: str) -> Floats:
        keys.add(key)
        return model.start[key]

    model.each_values({}, Lazy(model.layout, noted))
    return keys


def refuse_default_priors(model: Model, assumptions: Sequence[Assumption], place: Place) -> None:
    """They are wide so as to say little, and so would simulate effects that any study detects."""
    assumed, names = {each.name for each in assumptions}, []
    for block in model.layout.values():
        priors = block.priors * len(block.names) if len(block.priors) == 1 else block.priors
        unstated = (
            name
            for name, own in zip(block.names, priors, strict=False)
            if not own.key and own.name != "constant"
        )
        names += [name for name in unstated if name not in assumed]
    if names:
        problem = (
            f"nothing says what to simulate for {listing(names, '')}: a default or flat prior is no belief"
        )
        remedy = (
            f'Give each a value, as in --assume "{names[-1]}=0.5", or state its prior. '
            "To take them from the dataset's own outcomes, use --from fit."
        )
        raise UserError(place, problem, remedy)


def truths_of(
    model: Model, posterior: Posterior, assumptions: Sequence[Assumption], rng: np.random.Generator
) -> Posterior:
    """The draws with what is assumed put in, and with new effects for every group."""
    blocks = {key: block.copy() for key, block in posterior.blocks.items()}
    values = {
        each: _DRAWS[each.prior.name](rng, posterior.draws, *each.prior.arguments) for each in assumptions
    }
    _move_coefficients(model, blocks, {each.place: x for each, x in values.items() if each.key == "b"})
    for each, x in values.items():
        blocks[each.key][each.place] = x
    for key in {each.key for each in assumptions}:
        _refuse_inconsistent(model.layout[key], blocks[key])
    for effects in (each.effects for each in model.groups):
        blocks[effects.key("r")] = new_effects(effects, blocks, rng)
    return replace(posterior, blocks=blocks)


def _move_coefficients(model: Model, blocks: dict[str, Floats], wanted: Mapping[int, Floats]) -> None:
    """The others keep their values for centred predictors, so a new slope leaves the mean outcome alone."""
    if not wanted:
        return
    places, to_original = list(wanted), model.b.to_original
    moves = np.zeros_like(blocks["b"])
    gaps = np.array(list(wanted.values())) - blocks["b"][places]
    moves[places] = np.linalg.solve(to_original[np.ix_(places, places)], gaps)
    blocks["b"] += to_original @ moves
    for key, predictor in model.predictors.items():
        if predictor.intercept_block:
            own = model.coefficients.places[key]
            blocks[predictor.intercept_block][list(predictor.absorbed_by) or slice(None)] += (
                model.b.shift[own] @ moves[own]
            )


def _refuse_inconsistent(block: ParameterBlock, values: Floats) -> None:
    if block.is_correlation:
        width = round((1 + (1 + 8 * len(values)) ** 0.5) / 2)
        if np.linalg.eigvalsh(correlation_matrices(values, width)).min() <= 0:
            problem = f"{listing(block.names, '')} would not always make a correlation matrix"
            raise UserError(_ASSUME, problem, "Assume all of them, with values that can hold together.")
    for places in block.rising:
        centred = values if block.to_original is None else np.linalg.solve(block.to_original, values)
        if (np.diff(centred[list(places)], axis=0) <= 0).any():
            problem = f"{listing([block.names[n] for n in places], '')} would not always be in rising order"
            raise UserError(_ASSUME, problem, "Assume all of them, from the lowest to the highest.")


def new_effects(effects: GaussianBlock, blocks: Blocks, rng: np.random.Generator) -> Floats:
    variances, axes = np.linalg.eigh(effects.covariance(blocks))
    root = axes * np.sqrt(np.maximum(variances, 0))[:, None]
    drawn = root @ rng.standard_normal((len(root), effects.width, effects.levels))
    return (drawn.transpose(1, 2, 0) * effects.level_scales(blocks)).reshape(effects.size, -1)
