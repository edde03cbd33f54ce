from pathlib import Path

import pytest
import yaml

from bayescli import limits

HASH = "ab" * 32


@pytest.mark.parametrize(
    ("base", "given", "merged"),
    [
        ("priors: {a: flat, b: flat}", "priors: {a: null, c: flat}", "priors: {b: flat, c: flat}"),
        ("priors: {a: flat}", "priors: {a: {lower: 0}}", "priors: {a: {prior: flat, lower: 0}}"),
        ("priors: {a: {prior: flat, lower: 0}}", "priors: {a: lkj(2)}", "priors: {a: lkj(2)}"),
        ("questions: {q: sigma}", "questions: {q: {title: T}}", "questions: {q: {ask: sigma, title: T}}"),
        ("report: {quantiles: [0.1, 0.2]}", "report: {quantiles: [0.3]}", "report: {quantiles: [0.3]}"),
        ("family: gamma", "family: null", ""),
        ("newdata: {t: {x: 1}}", "newdata: {t: {z: 2}}", "newdata: {t: {rows: {x: 1, z: 2}}}"),
        ("newdata: {t: {x: 1}}", "newdata: {t: {repeat: 2}}", "newdata: {t: {rows: {x: 1}, repeat: 2}}"),
        ("newdata: {t: {x: 1}}", "newdata: {t: {from: data}}", "newdata: {t: {from: data}}"),
        ("dataset: a.csv", "dataset: {filter: x}", "dataset: {path: a.csv, filter: x}"),
        ("dataset: {path: a.csv, filter: x}", "dataset: b.csv", "dataset: b.csv"),
        ("dataset: {rows: {x: 1}, filter: x}", "dataset: {path: b.csv}", "dataset: {path: b.csv, filter: x}"),
        ("dataset: {path: a.xlsx, sheet: s}", "dataset: {rows: {x: 1}}", "dataset: {rows: {x: 1}}"),
        (
            f"dataset: {{url: 'https://example.org/a.csv', sha256: {HASH}, na: x}}",
            "dataset: {path: b.csv}",
            "dataset: {path: b.csv, na: x}",
        ),
        (
            "dataset: {path: a.csv, recode: {g: {a: b, c: d}}}",
            "dataset: {recode: {g: {a: null, e: null}}}",
            "dataset: {path: a.csv, recode: {g: {c: d, e: null}}}",
        ),
    ],
)
def test_merging(read, base, given, merged):
    def whole(text):
        return f"formula: y ~ x\n{text}\n" + ("" if text.startswith("dataset") else "dataset: a.csv\n")

    read(whole(base), "base.yaml")
    assert yaml.safe_load(read(f"extends: base.yaml\n{given}").merged) == yaml.safe_load(whole(merged))


def test_paths_and_places_belong_to_the_spec_that_wrote_them(read):
    read("dataset: a.csv\nformula: y ~ x\n", "shared/base.yaml")
    spec = read("extends: ../shared/base.yaml\ndataset: {join: {path: b.csv, by: id}}", "mine/spec.yaml")
    assert spec.dataset.source.path.resolve() == Path("shared/a.csv").resolve()
    assert spec.dataset.joins[0].source.path == Path("mine/b.csv")
    assert (Path(spec.formulas[0].place.file).name, spec.formulas[0].place.line) == ("base.yaml", 2)


def test_a_base_need_not_be_complete(read):
    Path("base.yaml").write_text("sampling: {seed: 7}")
    assert read("extends: base.yaml\ndataset: a.csv\nformula: y ~ x").sampling.seed == 7


def test_a_replaced_derived_column_keeps_its_turn(read):
    read("dataset: {path: a.csv, derive: {a: x, b: a}}\nformula: y ~ b", "base.yaml")
    derive = read("extends: base.yaml\ndataset: {derive: {c: b, a: z}}").dataset.derive
    assert [(name.text, value.text) for name, value in derive.items()] == [("a", "z"), ("b", "a"), ("c", "b")]


def test_removing_a_misspelt_key_is_an_error(read, refusal):
    read("dataset: a.csv\nformula: y ~ x\npriors: {sigma: flat}", "base.yaml")
    assert refusal("extends: base.yaml\npriors: {sigam: null}").startswith("spec.yaml:2: priors.sigam:")


def test_a_key_left_blank_does_not_quietly_remove_what_is_inherited(read, refusal):
    read("dataset: a.csv\nformula: y ~ x\npriors: {sigma: flat}", "base.yaml")
    assert "Write null" in refusal("extends: base.yaml\npriors:\n  # slopes: flat")


def test_a_missing_base_a_loop_and_a_long_chain(refusal):
    assert refusal("\nextends: base.yaml").startswith("spec.yaml:2: extends: cannot read the spec base.yaml")
    Path("base.yaml").write_text("extends: ./spec.yaml")
    assert "spec.yaml -> base.yaml -> spec.yaml" in refusal("extends: base.yaml")
    for link in range(limits.EXTENDS_DEPTH):
        Path(f"{link}.yaml").write_text(f"extends: {link + 1}.yaml")
    assert f"limit of {limits.EXTENDS_DEPTH}" in refusal("extends: 0.yaml")
