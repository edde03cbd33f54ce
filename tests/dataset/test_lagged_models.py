"""Models that read a lag or a cycle, as far as they go without sampling."""

import numpy as np
import pytest

from bayescli.analysis.effect_curves import read_axes
from bayescli.errors import UserError
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare


@pytest.fixture
def prepared(folder):
    y, x = np.random.default_rng(3).normal(size=(2, 40)).round(3)
    rows = (f"{t},{y[t]},{'NA' if t == 9 else x[t]}\n" for t in reversed(range(40)))
    (folder / "series.csv").write_text("t,y,x\n" + "".join(rows))

    def model(formula, steps="", question="sigma"):
        spec = f"dataset: {{path: series.csv, {steps}}}\nformula: {formula}\nquestions:\n  q: {question}\n"
        (folder / "spec.yaml").write_text(spec)
        return prepare(read_spec(folder / "spec.yaml"))

    return model


def test_rows_without_a_lag_are_dropped_and_counted(prepared):
    lagged = prepared("y ~ . + exp(lag(t, 2, time = t))")
    table, name = lagged.model.table, "lag(t,2,time=t)"
    assert lagged.completion.dropped == {"x": 1, name: 2}
    assert (table.columns[name].numbers == table.columns["t"].numbers - 2).all()
    assert name not in lagged.model.names


def test_a_lag_is_never_imputed(prepared):
    completion = prepared("y ~ x + lag(x, time = t)", "missing: impute").completion
    assert (completion.dropped, completion.imputed) == ({"lag(x,time=t)": 2}, {"x": 1})


def test_a_slope_that_only_the_lag_could_give_is_refused(prepared):
    prepared("y ~ x + lag(x, time = t)", question="slope(data, x)")
    prepared("y ~ lag(y, time = t)", question="slope(data, `lag(y,time=t)`)")
    with pytest.raises(UserError, match="only through its lag"):
        prepared("y ~ lag(y, time = t)", question="slope(data, y)")


def test_an_effect_curve_has_points_enough_for_every_wave(prepared):
    cyclic = prepared("y ~ fourier(t, period = 5, k = 2)")
    [axis] = read_axes(cyclic.model, cyclic.dataset)
    assert np.diff(axis.grid.numbers).max() < 2.5 / 7
