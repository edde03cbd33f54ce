"""Figures rounded to the digits that their Monte Carlo error supports."""

import numpy as np

from bayescli.language.values import Floats

# The last digit that is kept is worth at most this share of the error.
LAST_DIGIT = 1 / 3
_MOST_DIGITS = 12
_EXACT_POWERS = 22  # of ten, in a float


@np.errstate(all="ignore")
def rounded(values: Floats, errors: Floats | float = np.inf, least_digits: int = 3) -> Floats:
    """A figure with no error, or an unknown one, keeps 12 significant digits."""
    size = np.floor(np.log10(np.abs(values)))
    supported = size - np.floor(np.log10(LAST_DIGIT * errors)) + 1
    digits = np.clip(np.nan_to_num(supported, nan=_MOST_DIGITS), least_digits, _MOST_DIGITS)
    places = np.where(np.isfinite(size), digits - 1 - size, 0)
    power = 10.0 ** np.abs(places)
    found = np.where(places < 0, np.rint(values / power) * power, np.rint(values * power) / power)
    far = np.abs(places) > _EXACT_POWERS
    found[far] = [float(f"{value:.{n:.0f}g}") for value, n in zip(values[far], digits[far], strict=True)]
    return found
