"""Pieces of MathML. A line is a list of pieces, between which it may break."""

from collections.abc import Iterable

from markupsafe import Markup

Line = list[Markup]

SPACE = Markup('<mspace width="0.2em"></mspace>')
_GREEK = {"mu": "μ", "sigma": "σ", "nu": "ν", "phi": "φ", "alpha": "α", "threshold": "τ"}
_GREEK |= {"theta": "θ", "kappa": "κ"}


def symbol(name: str) -> Markup:
    if (stem := name.rstrip("0123456789")) != name and stem in _GREEK:
        return below(symbol(stem), Markup("<mn>{}</mn>").format(name.removeprefix(stem)))
    return Markup("<mi>{}</mi>").format(_GREEK.get(name, name))


def words(text: str) -> Markup:
    return Markup("<mtext>{}</mtext>").format(text)


def operator(sign: str) -> Markup:
    return Markup('<mo form="infix">{}</mo>').format(sign)


def numeral(number: int) -> Markup:
    return Markup("<mn>{}</mn>").format(number)


def below(base: Markup, index: Markup) -> Markup:
    return Markup("<msub><mrow>{}</mrow><mrow>{}</mrow></msub>").format(base, index)


def of_row(base: Markup, label: str = "") -> Markup:
    return below(base, (words(label) + operator(",") if label else Markup()) + symbol("i"))


def times(coefficient: Markup, column: str) -> Markup:
    return coefficient if column == "Intercept" else coefficient + SPACE + of_row(words(column))


def call(function: str, arguments: Iterable[Markup]) -> Line:
    *first, last = arguments
    pieces = [*(argument + operator(",") for argument in first), last + Markup('<mo stretchy="false">)</mo>')]
    return [symbol(function) + Markup('<mo stretchy="false">(</mo>') + pieces[0], *pieces[1:]]


def applied(function: str, argument: Markup) -> Markup:
    return argument if function == "identity" else call(function, [argument])[0]
