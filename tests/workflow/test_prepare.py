from pathlib import Path

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare
from projects import line_data, read_csv, read_json, write_data, write_spec

pytestmark = pytest.mark.usefixtures("bayescli")


def prepared(data, formula="y ~ x + arm", **dataset):
    write_data(columns=data)
    return prepare(read_spec(Path(write_spec(dataset={"path": "data.csv", **dataset}, formula=formula))))


def with_gaps(**rows):
    data = line_data()
    data["g"] = 10.0 * (np.arange(60) % 6)
    for name, where in rows.items():
        data[name][where] = np.nan
    return data


def test_only_the_models_columns_drop_rows():
    found = prepared(with_gaps(x=[0, 1], y=[1, 2], g=[9]))
    assert (len(found.model.table), found.completion.dropped, found.scored) == (57, {"y": 2, "x": 2}, None)


def test_gaps_can_be_refused_and_no_rows_left_always_is():
    with pytest.raises(UserError, match="rows 1, 2"):
        prepared(with_gaps(x=[0, 1]), missing="error")
    with pytest.raises(UserError, match="every row"):
        prepared(with_gaps(x=slice(30), y=slice(30, 60)))


def test_derived_columns_follow_their_imputed_sources_and_priors_are_learned_once():
    data = with_gaps(x=[0, 1, 2], y=[5])
    found = prepared(data, "y ~ x + square", derive={"square": "x^2"}, missing={"impute": 4})
    assert len(found.models) == 4 and found.completion.imputed == {"x": 3, "square": 3}
    assert 6 not in found.model.table.source_rows and found.scored is None
    xs = np.array([model.population.columns["x"].numbers for model in found.models])
    assert (xs[:, 3:] == data["x"][3:]).all() and len({tuple(x[:3]) for x in xs}) > 1
    for model, x in zip(found.models, xs, strict=True):
        assert model.population.columns["square"].numbers == pytest.approx(x**2)
        assert model.layout is found.model.layout


def test_numbered_groups_are_imputed_as_labels_and_stay_numbers():
    data = with_gaps()
    data["y"] = np.array([0, 50, 0, 100, 0, 150])[np.arange(60) % 6] + np.sin(np.arange(60))
    data["g"][[1, 3]] = np.nan
    found = prepared(data, "y ~ (1 | g)", missing={"impute": 10})
    groups = np.array([model.table.columns["g"].numbers[[1, 3]] for model in found.models])
    assert found.model.table.columns["g"].kind == "number" and (groups == [10, 30]).mean() > 0.5


def test_nothing_to_impute_is_one_fit():
    assert len(prepared(with_gaps(g=[0]), missing={"impute": 5, "using": ["g"]}).models) == 1


def stacked(with_original):
    sets = [with_gaps(y=[0, 1]), with_gaps(), with_gaps()]
    sets[2]["y"][[0, 1]] += 1
    for each in sets:
        each["x"][7] = np.nan
    first = int(not with_original)
    columns = {name: np.concatenate([each[name] for each in sets[first:]]) for name in ("y", "x")}
    return {".imp": np.repeat(range(first, 3), 60), ".id": np.tile(range(60), 3 - first), **columns}


@pytest.mark.parametrize("with_original", [True, False])
def test_stacked_imputations_score_only_observed_outcomes(bayescli, with_original):
    prepared(stacked(with_original), "y ~ .", imputations=".imp")
    bayescli("fit", "line.yaml", "--no-plots")
    results = read_json("outputs/line/results.json")
    assert list(results["parameters"]) == ["Intercept", "x", "sigma"]
    assert (results["rows"]["used"], results["loo"]["rows"], results["rows"]["missing"]) == (59, 57, {"x": 1})
    assert [bool(row["elpd"]) for row in read_csv("outputs/line/fitted.csv")[:3]] == [False, False, True]
