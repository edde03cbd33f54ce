"""A model in MathML. Its components bring their own terms and lines."""

from markupsafe import Markup

from bayescli.mathml import SPACE, Line, applied, call, numeral, of_row, operator, symbol, words
from bayescli.model.model import Model
from bayescli.outputs.equation import qualifiers, trials_text
from bayescli.terms.base import Predictor


def model_lines(model: Model) -> list[Line]:
    lines = [_likelihood(model), *model.outcome.family.equations(), *model.likelihood.equations()]
    if nonlinear := model.nonlinear:
        pieces = nonlinear.node.place.marked.replace("*", "×").split()
        lines.append([_linked(model, "mu") + operator("="), *(words(piece) + SPACE for piece in pieces)])
    for key, predictor in model.predictors.items():
        first, *others = [piece for term in model.terms_of(key) for piece in term.mathml(key)] or [numeral(0)]
        lines.append(
            [_left_side(model, predictor) + operator("="), first, *(operator("+") + x for x in others)]
        )
    return lines + [line for term in model.terms for line in term.equations()]


def _likelihood(model: Model) -> Line:
    outcome, given, varying = model.outcome, model.outcome.left.arguments, {"mu", *model.predictors}
    inputs = {name: of_row(symbol(name)) if name in varying else symbol(name) for name in outcome.links}
    if "se" in given:
        known, noise = of_row(words(given["se"].text)), str(outcome.family.noise)
        squares = [Markup("<msup>{}<mn>2</mn></msup>").format(x) for x in (known, inputs.get(noise, known))]
        root = Markup("<msqrt>{}</msqrt>").format(operator("+").join(squares))
        inputs[noise] = root if noise in inputs else known
    arguments = list(outcome.family.mathml_inputs(inputs).values())
    if "trials" in outcome.family.wrappers:
        arguments.insert(0, of_row(words(trials)) if (trials := trials_text(outcome)) else numeral(1))
    response = f"[{outcome.name} = {outcome.event}]" if outcome.event else outcome.left.response.text
    distribution = call(outcome.family.title, arguments)
    return [of_row(words(response)) + operator("∼"), *distribution, *map(words, qualifiers(outcome))]


def _linked(model: Model, key: str) -> Markup:
    return applied(model.outcome.links[key].name, of_row(symbol(key)))


def _left_side(model: Model, predictor: Predictor) -> Markup:
    if predictor.role == "nonlinear":
        return of_row(symbol(predictor.prefix))
    if predictor.role == "mean" and predictor.prefix:
        return of_row(symbol("mu"), predictor.prefix)
    return _linked(model, predictor.key)
