"""The mixture of models that best predicts held-out rows (Yao and others, 2018)."""

import numpy as np
import scipy

from bayescli.language.values import Floats


def stacking_weights(elpd: Floats, counts: Floats | None = None) -> Floats:
    """`elpd` is shaped (models, rows), and a row stands `counts` times. Models that predict alike share."""
    # The floor keeps the score finite where the only model that explains a row has no weight.
    densities = np.exp(elpd - elpd.max(axis=0)) + 1e-30

    def loss(weights: Floats) -> tuple[float, Floats]:
        # Its least over all positive weights lies where they sum to 1, so it needs no constraint.
        mixture = weights @ densities
        score, slopes = (np.average(x, -1, counts) for x in (np.log(mixture), densities / mixture))
        return weights.sum() - score, 1 - slopes

    found = scipy.optimize.minimize(
        loss,
        np.full(len(elpd), 1 / len(elpd)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-10, 1)] * len(elpd),
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    return np.round(found.x / found.x.sum(), 8)
