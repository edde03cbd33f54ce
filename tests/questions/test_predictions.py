"""The quick ways of `predict`, held against the plain ones."""

import numpy as np
import pytest

from bayescli.analysis.heavy_tails import USUAL_LIMIT
from bayescli.analysis.questions.predictions import _figures
from bayescli.analysis.summaries import summarise
from bayescli.model.prediction.common_numbers import AlikeInEveryRow
from bayescli.spec.records import Report


@pytest.mark.parametrize("draws", [20, 999, 4000])
@pytest.mark.parametrize("report", [Report(), Report(0.8), Report(0.999), Report(0.3), Report(kind="hdi")])
def test_ordering_only_the_middle_and_the_tails_gives_the_figures_of_a_full_sort(draws, report):
    rng = np.random.default_rng(3)
    normal = rng.normal(size=(4, draws))
    noise = (0.1 + normal) - normal
    heavy, counts = rng.standard_cauchy((4, draws)), 1.0 * rng.poisson(3, (4, draws))
    for values in (1e6 + normal, heavy, counts, 100 * counts, -counts, noise, np.full((4, draws), 0.3)):
        wanted = summarise(values, report.interval, report.kind, (), USUAL_LIMIT)
        found = _figures(values, report, np.full(4, USUAL_LIMIT))
        figures = [wanted.mean, wanted.median, wanted.lower, wanted.upper]
        np.testing.assert_allclose(found, figures, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *[(name, ()) for name in ("random", "standard_normal", "standard_exponential")],
        *[(name, (3.0,)) for name in ("standard_gamma", "gamma", "standard_t", "poisson", "exponential")],
        *[(name, (2, 0.7)) for name in ("beta", "binomial", "vonmises")],
    ],
)
def test_a_row_is_drawn_as_if_alone_and_from_the_right_distribution(name, parameters):
    from scipy.stats import ks_2samp

    def drawn(factors):
        own = [*parameters[:-1], *(each * np.array(factors) for each in parameters[-1:])]
        return getattr(AlikeInEveryRow(np.random.PCG64(1)), name)(*own, size=(2000, len(factors)))

    np.testing.assert_array_equal(drawn([0.5, 1, 0.8])[:, 1], alone := drawn([1])[:, 0])
    assert ks_2samp(alone, getattr(np.random.default_rng(2), name)(*parameters, size=5000)).pvalue > 0.001
