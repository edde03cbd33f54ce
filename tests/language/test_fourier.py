"""The columns of fourier(), and the harmonics that the times cannot tell apart."""

import numpy as np
import pytest

from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.parser import parse
from bayescli.language.values import Value, numbers
from bayescli.terms.catalog.fourier import learn_fourier

MONTHS = Value(np.arange(120).astype("M8[M]").astype("M8[D]").astype(float), "date")


def learned(arguments, times):
    scope = ColumnScope(Table("d.csv", {"t": times}, np.arange(len(times.numbers)) + 1))
    term = learn_fourier(parse(Located(f"fourier(t, {arguments})")), scope)
    return term.names(), term.matrix(scope)


def test_the_columns_are_those_of_the_discrete_fourier_transform():
    names, matrix = learned("period = 12, k = 5", numbers(np.arange(12) - 24))
    y = np.random.default_rng(2).normal(size=12)
    transform = np.fft.fft(y)[1:6]
    assert y @ matrix == pytest.approx(np.column_stack([-transform.imag, transform.real]).ravel())
    assert names[:3] == [f"fourier(t,period=12,k=5)[{wave}]" for wave in ("sin1", "cos1", "sin2")]


@pytest.mark.parametrize(
    ("arguments", "times", "harmonic"),
    [
        ("12, 6", numbers(np.arange(60)), 6),
        ("7, 4", numbers(np.arange(60)), 4),
        ("365.25, 6", MONTHS, 6),
        ("12, 1", MONTHS, 1),
        ("365.25, 6", Value(MONTHS.numbers + np.arange(120) % 3, "date"), 6),
    ],
)
def test_an_aliased_harmonic_is_named(arguments, times, harmonic):
    with pytest.raises(UserError, match=f"harmonic {harmonic} of a period of .* is aliased"):
        learned(arguments, times)


@pytest.mark.parametrize(
    ("arguments", "times"),
    [("365.25, 5", MONTHS), ("7, 3", numbers(np.arange(60))), ("365.25, 1", numbers(np.arange(30)))],
)
def test_harmonics_that_the_times_resolve_are_independent(arguments, times):
    matrix = learned(arguments, times)[1]
    assert np.linalg.matrix_rank(matrix - matrix.mean(axis=0)) == matrix.shape[1]
