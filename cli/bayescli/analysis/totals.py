"""A sum over rows, with its standard error."""

import numpy as np

from bayescli.language.values import Floats


def total(pointwise: Floats) -> tuple[float, float]:
    """Rows with NaN are not scored. One row alone has no standard error."""
    scored = pointwise[~np.isnan(pointwise)]
    with np.errstate(invalid="ignore"):
        se = np.sqrt(len(scored) * scored.var(ddof=1)) if len(scored) > 1 else np.nan
    return float(scored.sum()), float(se)
