"""A model as lines of plain text: with its coefficients' names, or with their estimates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bayescli.model.model import Model
from bayescli.outputs.numbers import estimate
from bayescli.terms.base import Predictor

Estimates = Mapping[str, Mapping[str, Any]]

_WIDTH = 96


def equation_lines(model: Model, estimates: Estimates | None = None) -> list[str]:
    """`estimates` has each parameter's cell of results.json."""
    lines, indent = [], "  " * (len(model.outcomes) > 1)
    for own in model.by_namespace:
        first, *others = _of_outcome(own, estimates)
        lines += [first, *(indent + line for line in others)]
    return lines + model.joint.text()


def _of_outcome(model: Model, estimates: Estimates | None) -> list[str]:
    lines = [model.likelihood.text()]
    if nonlinear := model.outcome.nonlinear:
        lines.append(f"{LeftSide.linked('mu', model).text} = {' '.join(nonlinear.node.place.marked.split())}")
    for predictor in model.predictors.values():
        lines += _wrapped(f"{LeftSide.of(predictor, model).text} =", _terms(predictor.key, model, estimates))
    if estimates:
        names = (name for block in model.family_layout.values() for name in block.names)
        prefix = model.outcome.namespace.qualified("")
        names = (name for name in names if name not in model.outcome.namespace.shared)
        lines += [f"{name.removeprefix(prefix)} = {_estimate(estimates[name])}" for name in names]
    return lines


class LeftSide(NamedTuple):
    """What a formula gives: a symbol, the category that it is for, and its link."""

    symbol: str
    category: str = ""
    link: str = "identity"

    @classmethod
    def of(cls, predictor: Predictor, model: Model) -> "LeftSide":
        if predictor.role == "nonlinear":
            return cls(predictor.prefix)
        if predictor.role == "mean" and predictor.prefix not in ("", predictor.parameter):
            return cls("mu", predictor.prefix)
        return cls.linked(predictor.parameter, model)

    @classmethod
    def linked(cls, name: str, model: Model) -> "LeftSide":
        return cls(name, link=model.outcome.links[name].name)

    @property
    def text(self) -> str:
        name = self.symbol + f"[{self.category}]" * bool(self.category)
        return name if self.link == "identity" else f"{self.link}({name})"


def _terms(key: str, model: Model, estimates: Estimates | None) -> list[str]:
    """Each with its sign."""
    estimated = (lambda name: _estimate(estimates[name])) if estimates else None
    texts = [text for term in model.terms_of(key) for text in term.text(key, estimated)]
    return [f"- {text[1:]}" if text.startswith("-") else f"+ {text}" for text in texts or ["0"]]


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
