"""A model as lines of plain text: with its coefficients' names, or with their estimates."""

from collections.abc import Mapping
from typing import Any

from bayescli.model.model import Model
from bayescli.model.outcome import Outcome
from bayescli.model.predictor import Predictor
from bayescli.outputs.numbers import estimate

Estimates = Mapping[str, Mapping[str, Any]]

_MOST_TERMS = 24
_WIDTH = 96
_QUALIFIERS = {
    "lb": "truncated below at",
    "ub": "truncated above at",
    "censoring": "censored as coded in",
    "weights": "weighted by",
}


def equation_lines(model: Model, estimates: Estimates | None = None) -> list[str]:
    """`estimates` has each parameter's cell of results.json."""
    lines = [_likelihood(model.outcome)]
    if model.nonlinear:
        lines.append(f"{_linked('mu', model)} = {' '.join(model.nonlinear.node.place.marked.split())}")
    for predictor in model.predictors:
        lines += _wrapped(f"{_left_side(predictor, model)} =", _terms(predictor, estimates))
    if estimates:
        lines += [f"{name} = {_estimate(estimates[name])}" for name in model.priors.family]
    return lines


def qualifiers(outcome: Outcome) -> list[str]:
    """What follows the distribution, each after a comma."""
    given = outcome.left.arguments
    return [f", {words} {given[key].text}" for key, words in _QUALIFIERS.items() if key in given]


def trials_text(outcome: Outcome) -> str | None:
    given = outcome.left.arguments
    if "failures" in given:
        return f"({outcome.left.response.text} + {given['failures'].text})"
    return given["trials"].text if "trials" in given else None


def _likelihood(outcome: Outcome) -> str:
    others = {name: name for name in outcome.links if name not in outcome.means}
    if known := outcome.left.arguments.get("se"):
        others["sigma"] = f"sqrt(({known.text})^2 + sigma^2)" if "sigma" in others else known.text
    inputs = [trials_text(outcome) or "1"] * ("trials" in outcome.family.wrappers)
    inputs += [*(f"mu[{label}]" if label else "mu" for label in outcome.means.values()), *others.values()]
    inputs += ["thresholds"] * bool(outcome.thresholds)
    link = f", {outcome.family.link.name} link" if outcome.categories else ""
    distribution = f"{outcome.family.name}({', '.join(inputs)})"
    return f"{outcome.left.response.text} ~ {distribution}{link}{''.join(qualifiers(outcome))}"


def _left_side(predictor: Predictor, model: Model) -> str:
    if predictor.role == "nonlinear":
        return predictor.prefix
    if predictor.role == "mean" and predictor.prefix:
        return f"mu[{predictor.prefix}]"
    return _linked(predictor.key, model)


def _linked(name: str, model: Model) -> str:
    link = model.outcome.links[name].name
    return name if link == "identity" else f"{link}({name})"


def _terms(predictor: Predictor, estimates: Estimates | None) -> list[str]:
    """Each with its sign."""
    terms = []
    for number, (term, name) in enumerate(predictor.columns[:_MOST_TERMS], predictor.first + 1):
        coefficient = _estimate(estimates[predictor.qualified(name)]) if estimates else f"b{number}"
        signed = f"- {coefficient[1:]}" if coefficient.startswith("-") else f"+ {coefficient}"
        terms.append(f"{signed} * {name}" if term.factors else signed)
    if len(predictor.columns) > _MOST_TERMS:
        terms.append(f"+ ({len(predictor.columns) - _MOST_TERMS:,} more)")
    terms += [f"+ offset({node.text})" for node in predictor.offsets]
    for part in predictor.parts:
        names = " + ".join(column.name for column in part.effects.columns[part.columns])
        grouping = part.effects.grouping
        terms.append(f"+ ({names} | {grouping.name})" if grouping else f"+ {names}")
    return terms or ["+ 0"]


def _estimate(cell: Mapping[str, Any]) -> str:
    if "withheld" in cell:
        return f"{estimate(cell['median'], cell['mad_sd'])} (its median)"
    return estimate(cell["mean"], cell["sd"])


def _wrapped(left: str, terms: list[str]) -> list[str]:
    lines = [f"{left} {terms[0][2:] if terms[0].startswith('+') else '-' + terms[0][2:]}"]
    for term in terms[1:]:
        if len(lines[-1]) + len(term) >= _WIDTH:
            lines.append(" " * (len(left) - 2))
        lines[-1] += f" {term}"
    return lines
