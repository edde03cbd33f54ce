"""The numeric functions and operators, each with its NumPy form and its Stan form."""

from collections.abc import Callable

import numpy as np
import scipy

from bayescli.immutable import immutable
from bayescli.language.values import Floats


@immutable
class Function:
    compute: Callable[..., Floats]
    stan: str | None  # its name there; None if it is not smooth, and so cannot apply to a parameter
    parameters: str = "x"


def inv_logit(x: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def logit(p: Floats) -> Floats:
    return np.log(p) - np.log1p(-p)


def pnorm(x: Floats) -> Floats:
    return scipy.special.ndtr(x)


def rounded(x: Floats, digits: int) -> Floats:
    """As R: the nearer candidate, and the even one in a tie. np.round makes 0.15, a shade under, 0.2."""
    scaled = x * 10.0**digits
    down, up = (
        end / 10.0**digits if digits >= 0 else end * 10.0**-digits
        for end in (np.floor(scaled), np.ceil(scaled))
    )
    goes_down = (x - down < up - x) | ((x - down == up - x) & (np.floor(scaled) % 2 == 0))
    return np.where(np.abs(scaled) < 2**53, np.where(goes_down, down, up), x)


FUNCTIONS = {
    "log": Function(np.log, "log"),
    "log1p": Function(np.log1p, "log1p"),
    "log2": Function(np.log2, "log2"),
    "log10": Function(np.log10, "log10"),
    "exp": Function(np.exp, "exp"),
    "sqrt": Function(np.sqrt, "sqrt"),
    "abs": Function(np.abs, "abs"),
    "floor": Function(np.floor, None),
    "ceiling": Function(np.ceil, None),
    "logit": Function(logit, "logit"),
    "inv_logit": Function(inv_logit, "inv_logit"),
    "pnorm": Function(pnorm, "Phi"),
    "sin": Function(np.sin, "sin"),
    "cos": Function(np.cos, "cos"),
    "tanh": Function(np.tanh, "tanh"),
    "pmin": Function(np.minimum, "fmin", "x y"),
    "pmax": Function(np.maximum, "fmax", "x y"),
}

OPERATORS = {"*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod, "%/%": np.floor_divide}

COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
