"""One row's distribution, with its wrappers, in plain text and in MathML."""

from collections.abc import Iterable

from markupsafe import Markup

from bayescli.mathml import Line, numeral, of_row, operator, symbol, words
from bayescli.model.outcome import Outcome

_QUALIFIERS = {
    "lb": "truncated below at",
    "ub": "truncated above at",
    "censoring": "censored as coded in",
    "weights": "weighted by",
    "item": "with thresholds for each",
}


def row_text(outcome: Outcome) -> str:
    others = {name: name for name in outcome.links if name not in outcome.family.means}
    if known := outcome.left.arguments.get("se"):
        noise = str(outcome.family.noise)
        others[noise] = f"sqrt(({known.text})^2 + {noise}^2)" if noise in others else known.text
    inputs = [_trials_text(outcome) or "1"] * ("trials" in outcome.family.wrappers)
    inputs += [f"mu[{label}]" if label else "mu" for label in outcome.family.means.values()]
    inputs += others.values()
    inputs += [f"{key}s" for key in [outcome.family.intercept_block] if key]
    link = f", {outcome.family.link.name} link" if outcome.categories else ""
    distribution = outcome.family.text(inputs)
    return f"{outcome.left.response.text} ~ {distribution}{link}{''.join(qualifiers(outcome))}"


def row_mathml(outcome: Outcome, predictors: Iterable[str]) -> Line:
    given, varying = outcome.left.arguments, {"mu", *predictors}
    inputs = {name: of_row(symbol(name)) if name in varying else symbol(name) for name in outcome.links}
    if "se" in given:
        known, noise = of_row(words(given["se"].text)), str(outcome.family.noise)
        squares = [Markup("<msup>{}<mn>2</mn></msup>").format(x) for x in (known, inputs.get(noise, known))]
        root = Markup("<msqrt>{}</msqrt>").format(operator("+").join(squares))
        inputs[noise] = root if noise in inputs else known
    trials = of_row(words(text)) if (text := _trials_text(outcome)) else numeral(1)
    response = f"[{outcome.name} = {outcome.event}]" if outcome.event else outcome.left.response.text
    distribution = outcome.family.mathml([trials] * ("trials" in outcome.family.wrappers), inputs)
    return [of_row(words(response)) + operator("∼"), *distribution, *map(words, qualifiers(outcome))]


def qualifiers(outcome: Outcome) -> list[str]:
    """What follows the distribution, each after a comma."""
    given = outcome.left.arguments
    return [f", {words} {given[key].text}" for key, words in _QUALIFIERS.items() if key in given]


def _trials_text(outcome: Outcome) -> str | None:
    given = outcome.left.arguments
    if "failures" in given:
        return f"({outcome.left.response.text} + {given['failures'].text})"
    return given["trials"].text if "trials" in given else None
