"""se(): a known standard error for each row, in place of sigma or added to it."""

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.language.stan import apply


def with_known_error(values: Values) -> Values:
    error = values["se"]
    return values.knowing(sigma=np.sqrt(error**2 + values["sigma"] ** 2) if "sigma" in values else error)


def stan_with_known_error(rows: StanRows) -> StanRows:
    """Apply it after choosing the rows."""
    if "se" not in rows.known:
        return rows
    if "sigma" not in rows.linear and "sigma" not in rows.constant:
        return rows.replacing(sigma=rows.data("se", rows.known["se"]))
    variance = rows.data("se_squared", rows.known["se"] ** 2) + apply("square", rows["sigma"])
    return rows.replacing(sigma=rows.local("total_sigma", apply("sqrt", variance)))
