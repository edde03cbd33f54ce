import json
import subprocess
import sys
from pathlib import Path

import pytest

from bayescli.errors import Place
from bayescli.spec.records import Report, Sampling

LEAST = "dataset: a.csv\nformula: y ~ x\n"


def texts(cells):
    return [cell and cell.text for cell in cells]


def table(rows):
    return {name.text: texts(cells) for name, cells in rows.items()}


def test_two_keys_are_enough(read):
    spec = read(LEAST, "specs/age.yaml")
    assert (spec.name, spec.dataset.source.path) == ("age", Path("specs/a.csv"))
    assert (spec.sampling, spec.report, spec.outcomes[0].family) == (Sampling(), Report(), None)
    assert spec.dataset.missing.policy == "drop"


def test_dataset_scalars_keep_their_text(read, everything):
    dataset = read(everything).dataset
    assert (dataset.source.separator, dataset.source.na) == (";", ("NA", "", "NULL", "-99"))
    assert (dataset.joins[0].source.sheet, texts(dataset.joins[0].by)) == ("2020", ["town", "year"])
    assert texts(dataset.filters) == ["age >= 18", "!is.na(vote)"]
    assert table(dataset.levels) == {"vote": ["No", "Yes", "007", "1.10"]}
    (changes,) = dataset.recode.values()
    assert (texts(changes), texts(changes.values())) == (["1", "2", "9"], ["Yes", "No", None])
    assert texts(dataset.derive) == ["z", "old"]
    missing = dataset.missing
    assert (missing.policy, missing.imputations, texts(missing.using)) == ("impute", 5, ["income"])


def test_every_form_of_newdata(read, everything):
    newdata = read(everything).newdata
    assert table(newdata["two"].rows) == {"age": ["1e1", None], "vote": ["Yes", "Yes"]}
    assert table(newdata["listed"].rows) == {"age": ["1", "2"], "vote": ["No", "Yes"]}
    assert newdata["listed"].repeat == 3
    ages, votes, towns, years = newdata["ages"].grid.values()
    assert (ages.start.text, ages.stop.text, ages.points) == ("20", "70", 11)
    assert (votes, texts(towns), texts(years), newdata["ages"].groups) == (
        "all",
        ["all"],
        ["2020"],
        "typical",
    )
    assert (newdata["voters"].file.path, list(newdata["voters"].groups.values())) == (
        Path("voters.csv"),
        ["new"],
    )
    old = newdata["old"]
    assert (old.origin.text, texts(old.filters), texts(old.set.values())) == ("data", ["age > 60"], ["No"])


def test_a_table_for_an_intercept_needs_no_columns(read):
    assert read(LEAST + "newdata: {anyone: {}}").newdata["anyone"].rows == {}


def test_priors_questions_and_settings(read, everything):
    spec = read(everything)
    assert [(p.key.text, p.prior.text, p.lower, p.upper) for p in spec.priors] == [
        ("sigma", "exponential(1)", None, None),
        ("b", "normal(0, 1)", 0, 1000),
    ]
    effect, curve, quiet = spec.questions
    assert (effect.ask.text, effect.plot.kind, quiet.plot.kind) == ("expected(one)", None, "none")
    assert (curve.quantiles, curve.interval, curve.format) == ((0.1, 0.9), 0.5, "percent")
    assert (curve.plot.x.text, curve.plot.lines, curve.plot.points) == ("age", 100, True)
    assert spec.plots["votes"].kind == "bars"
    assert spec.sampling == Sampling(seed=0, chains=2, draws=2000, adapt_delta=0.99, engine="cmdstan")
    assert spec.report == Report(interval=0.89, kind="hdi", image="svg")


def test_text_knows_its_file_line_and_key(read, everything):
    spec = read(everything)
    line = everything.splitlines().index("  - a ~ 0 + vote") + 1
    assert spec.formulas[1].place == Place("spec.yaml", line, "formula")
    assert spec.priors[0].prior.place == Place("spec.yaml", line + 3, "priors.sigma")
    assert spec.questions[0].ask.place.key == "questions.effect"


def test_the_merged_text_reads_back_as_itself(read, everything):
    merged = read(everything).merged
    again = read(merged)
    assert again.merged == merged
    assert again.dataset.source.na == ("NA", "", "NULL", "-99")
    assert table(again.newdata["two"].rows)["age"] == ["1e1", None]


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: text.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="CR"),
        pytest.param(lambda text: text.replace("\n", " \t# note\n\n"), id="comments"),
        pytest.param(lambda text: f"---\n{text}---\n", id="front matter"),
        pytest.param(lambda text: text.replace("student", '"student"'), id="quotes"),
    ],
)
def test_how_a_file_is_saved_changes_nothing(read, everything, save):
    assert read(save(everything)).merged == read(everything).merged


@pytest.mark.parametrize("indent", [None, "\t"])
def test_json_is_a_spec(read, indent):
    plain = {"title": "é 😀", "dataset": "/data/a.csv", "formula": "y ~ x", "sampling": {"seed": 3}}
    spec = read(json.dumps(plain, indent=indent))
    assert (spec.title, spec.dataset.source.path, spec.sampling.seed) == ("é 😀", Path("/data/a.csv"), 3)


def test_anchors_and_merge_keys(read):
    spec = read(LEAST + "newdata:\n  a: &case {x: 1, g: A}\n  b: {<<: *case, g: B}\n")
    assert table(spec.newdata["b"].rows) == {"x": ["1"], "g": ["B"]}


def test_reading_a_spec_does_not_import_numpy():
    program = "import sys, bayescli.spec.reader, bayescli.spec.spec_shape; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
