"""bayescli export: its files, what it leaves alone, and users' text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import stanli

from bayescli.engines.embedded import Embedded
from bayescli.model.export import exported
from bayescli.model.program import plain_program
from bayescli.stan.naming import new_names, tag
from export.reading import blocks_of, scores_of
from modelling import model_of, study
from projects import contents, line_data, read_csv, read_json, write_data, write_spec


def test_it_writes_the_rows_as_they_are_and_the_program_that_explain_shows(bayescli, sampled):
    spec = write_spec(priors={"x": "normal(0, 7)"})
    bayescli("export", spec, "stan")
    code, data, columns = Path("stan/model.stan").read_text(), read_json("stan/data.json"), line_data()
    assert data["y"] == columns["y"].tolist()
    assert data["X"] == np.column_stack([columns["x"], columns["arm"] == "b"]).tolist()
    assert "b[1] ~ normal(0, 7);  // x\n" in code and "y ~ normal(mu, sigma);" in code
    assert len([line for line in code.splitlines() if line.strip()]) < 40
    shown = bayescli("explain", spec, "--stan").stdout
    assert " ".join(code.split()) in " ".join(shown.split()) and not sampled
    names = {row["parameter"]: row["stan"] for row in read_csv("stan/parameters.csv")}
    assert names == {"Intercept": "Intercept", "x": "b[1]", "arm[b]": "b[2]", "sigma": "sigma"}
    model = stanli.Model("stan/model.stan", data=Path("stan/data.json").read_text())
    assert np.isfinite(model.log_prob_grad(model.unconstrain(read_json("stan/inits.json")))[0])


def test_the_manual_shows_what_it_writes(bayescli):
    root = Path(__file__).parents[2]
    bayescli("export", root / "specs" / "trees.yaml", "stan")
    assert Path("stan/model.stan").read_text() in (root / "docs" / "export.md").read_text()


def test_an_edited_or_foreign_file_is_never_replaced_and_an_error_changes_nothing(bayescli):
    bayescli("export", write_spec(), "stan")
    bayescli("export", write_spec(formula="y ~ x"), "stan")
    assert np.shape(read_json("stan/data.json")["X"]) == (60, 1)
    before = contents("stan")
    bayescli("export", write_spec(formula="y ~ nothing"), "stan", status=2)
    assert contents("stan") == before
    Path("stan/model.stan").write_text("// mine")
    assert "has been edited" in bayescli("export", write_spec(), "stan", status=2).stderr
    assert contents("stan") == before | {"model.stan": b"// mine"}
    Path("data.json").write_text("{}")
    assert "did not write" in bayescli("export", "line.yaml", ".", status=2).stderr
    assert "not a folder" in bayescli("export", "line.yaml", "data.csv", status=2).stderr
    assert not Path("model.stan").exists()


def test_a_process_has_the_resolution_of_the_saved_fit_whose_folder_is_left_alone(bayescli, sampled):
    write_data(columns=line_data() | {"y": np.sin(2 * line_data()["x"]) + line_data()["y"] % 0.5})
    spec = write_spec(formula="y ~ gp(x)", sampling={"chains": 2, "draws": 100})
    bayescli("fit", spec, "--no-plots", status=None)
    fits, before = len(sampled), contents("outputs")
    bayescli("export", spec, "stan")
    assert read_json("stan/data.json")["J_gp_x"] == read_json("outputs/line/data.json")["J_1"]
    assert len(sampled) == fits
    assert " ".join(Path("stan/model.stan").read_text().split()) in " ".join(
        bayescli("explain", spec, "--stan").stdout.split()
    )
    assert "other outputs" in bayescli("export", spec, "outputs/line", status=2).stderr
    assert contents("outputs") == before


def test_each_imputation_has_a_data_file(bayescli):
    columns = line_data()
    write_data(columns=columns | {"x": np.where(np.arange(60) % 10, columns["x"], np.nan)})
    spec = write_spec(dataset={"path": "data.csv", "missing": {"impute": 3}})
    assert "3 imputations" in bayescli("export", spec, "stan").stdout
    xs = np.array([read_json(f"stan/data{n}.json")["X"] for n in ("", "_2", "_3")])[:, :, 0]
    assert (np.ptp(xs, axis=0) > 0).tolist() == (np.arange(60) % 10 == 0).tolist()
    assert [path.name for path in Path("stan").glob("*.stan")] == ["model.stan"]


def test_the_priors_alone_must_be_proper(bayescli):
    bayescli("export", write_spec(), "stan", "--prior-only")
    assert "y ~ normal" not in (code := Path("stan/model.stan").read_text()) and "log_lik" not in code
    bayescli("export", write_spec(priors={"x": "flat"}), "stan", "--prior-only", status=2)


@pytest.mark.filterwarnings("ignore:stanli.*far slower")
@pytest.mark.parametrize("family", ["poisson", "negbinomial", "hurdle_poisson", "gamma", "weibull"])
def test_draws_do_not_throw_where_the_mean_overflows(family):
    model = model_of(study(), f"{'count' if 'poi' in family or 'neg' in family else 'w'} ~ z", family)
    program = exported(replace(model, prior_only=True)).program
    built = Embedded(program)
    variables = built.constrain(built.unconstrain({**program.start, "b": np.array([600.0])}))
    drawn, log_mu = variables["y_rep"], variables["log_mu"]
    assert np.isfinite(drawn[np.abs(log_mu) < 600]).all() and np.nanmax(drawn) > 1e100
    assert (np.nan_to_num(drawn[log_mu > 710]) == 0).all() and log_mu.max() > 710


@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson", "cumulative"])
def test_random_starts_are_in_the_units_of_the_columns(family):
    columns = study() | {"income": 1e5 * study()["x"], "year": 2000 + study()["z"]}
    outcome = {"gaussian": "y", "bernoulli": "won", "poisson": "count", "cumulative": "grade"}[family]
    program = exported(model_of(columns, f"{outcome} ~ income * year + (1 | school)", family)).program
    built = Embedded(program)
    starts = np.random.default_rng(1).uniform(-2, 2, (20, len(built.unconstrain(program.start))))
    assert all(built.density(start)[0] > -np.inf for start in starts)


def test_users_text_shapes_names_only_as_plain_words():
    hostile = 'a"; }\n*/ // é'
    columns = study()
    columns |= dict.fromkeys(("é-1", "e 1", "学校", "lpdf"), columns["school"]) | {"target": columns["z"]}
    columns["arm"] = np.where(columns["arm"] == "a", hostile, columns["arm"])
    formula = "y ~ arm + (target | `é-1`) + (1 | `e 1`) + (1 | `学校`) + (1 | lpdf) + (0 + x | arm)"
    export = exported(model_of(columns, formula))
    variables = {element.partition("[")[0] for element in export.elements.values()}
    assert {"sd_e_1", "sd_e_1_2", "sd_3", "sd_lpdf_1"} <= variables
    assert export.program.code.isascii() and '"' not in re.sub("//.*", "", export.program.code)
    built = Embedded(export.program)
    assert np.isfinite(built.density(built.unconstrain(export.program.start))[0])


def test_a_new_name_never_takes_one_that_is_in_use():
    assert new_names(["r_1", "r_2", "r_g", "r_10"], {"r_1": "r_g", "r_2": "r_g"}) == {
        "r_1": "r_g_2",
        "r_2": "r_g_3",
    }
    assert tag("__Größe (cm)__") == "Groe_cm"


def test_a_factor_of_many_labels_is_sparse_and_its_priors_are_data():
    rng = np.random.default_rng(2)
    label = np.char.add("g", rng.integers(100, size=2500).astype(str))
    columns = {"label": label, "x": rng.normal(size=2500), "y": rng.normal(size=2500)}
    export = exported(model := model_of(columns, "y ~ label * x"))
    assert len(export.program.json()) < 1e6 and export.program.code.count(" ~ ") < 10
    built, plain, gaps = Embedded(export.program), Embedded(plain_program(model)), []
    for point in rng.normal(size=(2, 201)):
        variables = built.constrain(point)
        blocks = blocks_of(model, export, {name: value[None] for name, value in variables.items()})
        np.testing.assert_allclose(variables["log_lik"], scores_of(model, blocks)[0], rtol=1e-8)
        same = {"b": np.linalg.solve(model.b.to_original, blocks["b"][:, 0]), "sigma": variables["sigma"]}
        gaps.append(built.density(point)[0] - plain.density(plain.unconstrain(same))[0])
    assert np.ptp(gaps) < 1e-3
