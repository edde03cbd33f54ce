"""A model in MathML. Its components bring their own terms and lines."""

from markupsafe import Markup

from bayescli.mathml import SPACE, Line, applied, below, numeral, of_row, operator, symbol, words
from bayescli.model.model import Model
from bayescli.outputs.equation import LeftSide


def model_lines(model: Model) -> list[Line]:
    lines = [_marked(line, own) for own in model.by_namespace for line in _of_outcome(own)]
    return [*lines, *model.joint.equations(), *(line for term in model.terms for line in term.equations())]


def _marked(line: Line, model: Model) -> Line:
    """Several outcomes each have a μ of their own, so their symbols bear their names."""
    outcome = model.outcome
    if not (label := outcome.namespace.label):
        return line
    names = ["mu", *outcome.links, *filter(None, [outcome.family.intercept_block])]
    names += [each.prefix for each in model.predictors.values() if each.role == "nonlinear"]
    for plain in {symbol(name) for name in names if name not in outcome.namespace.shared}:
        marked = below(plain, words(label))
        # A symbol that has an index already takes the name into it.
        opening = Markup("<msub><mrow>{}</mrow><mrow>")
        doubled, joined = opening.format(marked), opening.format(plain) + words(label) + operator(",")
        line = [piece.replace(plain, marked).replace(doubled, joined) for piece in line]
    return line


def _of_outcome(model: Model) -> list[Line]:
    lines = [
        model.likelihood.mathml(predictor.parameter for predictor in model.predictors.values()),
        *model.outcome.family.equations(),
        *model.likelihood.equations(),
    ]
    if nonlinear := model.outcome.nonlinear:
        pieces = nonlinear.node.place.marked.replace("*", "×").split()
        lines.append([_equated(LeftSide.linked("mu", model)), *(words(piece) + SPACE for piece in pieces)])
    for key, predictor in model.predictors.items():
        first, *others = [piece for term in model.terms_of(key) for piece in term.mathml(key)] or [numeral(0)]
        lines.append([_equated(LeftSide.of(predictor, model)), first, *(operator("+") + x for x in others)])
    return lines


def _equated(side: LeftSide) -> Markup:
    return applied(side.link, of_row(symbol(side.symbol), side.category)) + operator("=")
