"""A model in MathML. Each function gives pieces, between which a line may break."""

from collections.abc import Iterable

from markupsafe import Markup

from bayescli.model.effects import Effects
from bayescli.model.model import Model
from bayescli.model.predictor import Predictor
from bayescli.outputs.equation import qualifiers, trials_text

Line = list[Markup]

_MOST_TERMS = 24
_GREEK = {"mu": "μ", "sigma": "σ", "nu": "ν", "phi": "φ", "alpha": "α"}
_FAMILIES = {"gaussian": "Normal", "student": "StudentT", "negbinomial": "NegBinomial"}
# What each ordinal family models at threshold k, and whether a higher predictor lowers it.
_ORDINAL = {
    "cumulative": ("≤ k", True),
    "sratio": ("= k | ≥ k", True),
    "acat": ("= k + 1 | k or k + 1", False),
}


def model_lines(model: Model) -> list[Line]:
    lines = [_likelihood(model)]
    if model.outcome.family.name in _ORDINAL:
        lines.append(_ordinal(model))
    if nonlinear := model.nonlinear:
        words = nonlinear.node.place.marked.replace("*", "×").split()
        lines.append([_linked(model, "mu") + _operator("="), *(_column(word) + _SPACE for word in words)])
    lines += [[_left_side(model, p) + _operator("="), *_terms(p)] for p in model.predictors]
    return lines + [_population(effects) for effects in model.effects if effects.grouping]


_SPACE = Markup('<mspace width="0.2em"></mspace>')


def _name(text: str) -> Markup:
    return Markup("<mi>{}</mi>").format(_GREEK.get(text, text))


def _column(text: str) -> Markup:
    return Markup("<mtext>{}</mtext>").format(text)


def _operator(sign: str) -> Markup:
    return Markup('<mo form="infix">{}</mo>').format(sign)


def _number(number: int) -> Markup:
    return Markup("<mn>{}</mn>").format(number)


def _below(base: Markup, index: Markup) -> Markup:
    return Markup("<msub><mrow>{}</mrow><mrow>{}</mrow></msub>").format(base, index)


def _of_row(base: Markup) -> Markup:
    return _below(base, _name("i"))


def _call(function: str, arguments: Iterable[Markup]) -> Line:
    *first, last = arguments
    pieces = [
        *(argument + _operator(",") for argument in first),
        last + Markup('<mo stretchy="false">)</mo>'),
    ]
    return [_name(function) + Markup('<mo stretchy="false">(</mo>') + pieces[0], *pieces[1:]]


def _applied(function: str, argument: Markup) -> Markup:
    return argument if function == "identity" else _call(function, [argument])[0]


def _likelihood(model: Model) -> Line:
    outcome, given = model.outcome, model.outcome.left.arguments
    varying = {"mu", *(predictor.key for predictor in model.predictors)}
    inputs = {name: _of_row(_name(name)) if name in varying else _name(name) for name in outcome.links}
    if outcome.thresholds:
        inputs["threshold"] = _name("τ")
    elif outcome.categories:
        scores = _call("softmax", [_number(0), *(_score(label) for label in outcome.means.values())])
        inputs = {"probabilities": Markup().join(scores)}
    if "se" in given:
        known = _of_row(_column(given["se"].text))
        squares = [Markup("<msup>{}<mn>2</mn></msup>").format(x) for x in (known, inputs.get("sigma", known))]
        inputs["sigma"] = (
            Markup("<msqrt>{}</msqrt>").format(_operator("+").join(squares)) if "sigma" in inputs else known
        )
    trials = trials_text(outcome)
    arguments = [*([_of_row(_column(trials))] if trials else []), *inputs.values()]
    if not trials and "trials" in outcome.family.wrappers:
        arguments.insert(0, _number(1))
    family = "".join(_FAMILIES.get(word, word.capitalize()) for word in outcome.family.name.split("_"))
    response = f"[{outcome.name} = {outcome.event}]" if outcome.event else outcome.left.response.text
    wrappers = map(_column, qualifiers(outcome))
    return [_of_row(_column(response)) + _operator("∼"), *_call(family, arguments), *wrappers]


def _score(label: str) -> Markup:
    return _below(_name("mu"), _column(label) + _operator(",") + _name("i"))


def _ordinal(model: Model) -> Line:
    event, falls = _ORDINAL[model.outcome.family.name]
    sides = [_below(_name("τ"), _name("k")), _of_row(_name("mu"))]
    probability = _applied("Pr", _of_row(_column(model.outcome.name)) + _SPACE + _column(event))
    difference = _operator("−").join(sides if falls else reversed(sides))
    return [_applied(model.outcome.family.link.name, probability) + _operator("="), difference]


def _linked(model: Model, key: str) -> Markup:
    return _applied(model.outcome.links[key].name, _of_row(_name(key)))


def _left_side(model: Model, predictor: Predictor) -> Markup:
    if predictor.role == "nonlinear":
        return _of_row(_name(predictor.prefix))
    return (
        _score(predictor.prefix)
        if predictor.role == "mean" and predictor.prefix
        else _linked(model, predictor.key)
    )


def _times(coefficient: Markup, column: str) -> Markup:
    return coefficient if column == "Intercept" else coefficient + _SPACE + _of_row(_column(column))


def _terms(predictor: Predictor) -> Line:
    columns = enumerate(predictor.columns[:_MOST_TERMS], predictor.first + 1)
    terms = [_times(_below(_name("β"), _number(number)), name) for number, (_, name) in columns]
    terms += [_operator("⋯")] * (len(predictor.columns) > _MOST_TERMS)
    terms += [_of_row(_column(node.text)) for node in predictor.offsets]
    for part in predictor.parts:
        effects = part.effects
        for number, column in list(enumerate(effects.columns))[part.columns]:
            if effects.grouping:
                terms.append(_times(_effect(effects, number, f"{effects.grouping.name}[i]"), column.name))
            else:
                terms.append(_of_row(_column(f"wiggles of {column.name}")))
    return [terms[0], *(_operator("+") + term for term in terms[1:])] if terms else [_number(0)]


def _effect(effects: Effects, column: int, group: str) -> Markup:
    """Each group term has a letter of its own."""
    primes, letter = divmod(effects.number - 1, 3)
    which = _number(column + 1) + _operator(",") if effects.width > 1 else Markup()
    return _below(_name("uvw"[letter] + "′" * primes), which + _column(group))


def _population(effects: Effects) -> Line:
    assert effects.grouping is not None
    factor = effects.grouping.name
    own = [_effect(effects, column, factor) for column in range(effects.width)]
    if effects.width == 1:
        return [own[0] + _operator("∼"), *_call("Normal", [_number(0), _column(effects.sd_names()[0])])]
    covariance = _below(_name("Σ"), _column(factor))
    diagonal = [] if effects.correlated else [_column(", uncorrelated")]
    return [*_call("", own), _operator("∼"), *_call("MVNormal", [_number(0), covariance]), *diagonal]
