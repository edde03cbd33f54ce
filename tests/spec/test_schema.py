import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from bayescli.errors import UserError
from bayescli.spec.reader import read_spec
from bayescli.spec.spec_shape import json_schema

ROOT = Path(__file__).parents[2]
VALIDATOR = Draft7Validator(json_schema())


def as_an_editor_reads(text):
    return json.loads(json.dumps(yaml.safe_load(text.replace("1e3", "1000")), default=str))


def test_the_schema_is_valid_json_schema():
    Draft7Validator.check_schema(json.loads(json.dumps(json_schema())))


def test_it_accepts_every_key_and_a_spec_that_only_extends(everything):
    VALIDATOR.validate(as_an_editor_reads(everything))
    VALIDATOR.validate({"extends": "a.yaml", "dataset": {"filter": "x"}, "priors": {"sigma": None}})
    assert not VALIDATOR.is_valid({"dataset": "a.csv"})


@pytest.mark.parametrize("folder", ["specs", "../shared/cases"])
def test_the_reader_and_the_schema_accept_the_examples(folder):
    paths = sorted((ROOT / folder).rglob("*.yaml"))
    if not paths:
        pytest.skip(f"there are no specs in {folder}")
    for path in paths:
        VALIDATOR.validate(as_an_editor_reads(path.read_text(encoding="utf-8")))
        VALIDATOR.validate(as_an_editor_reads(read_spec(path).merged))


@pytest.mark.parametrize(
    "mistake",
    [
        {"famly": "gamma"},
        {"formula": []},
        {"dataset": {"path": "a.csv", "missing": "ignore"}},
        {"sampling": {"chains": 0}},
        {"report": {"interval": 95}},
        {"questions": {"q": {"ask": "sigma", "plot": "pie"}}},
        {"newdata": {"t": {"x": 1, "repeat": 2}}},
        {"newdata": {"t": {"rows": {"x": 1}, "groups": "old"}}},
    ],
)
def test_the_reader_and_the_schema_refuse_alike(read, mistake):
    spec = {"dataset": "a.csv", "formula": "y ~ x", **mistake}
    assert not VALIDATOR.is_valid(spec)
    with pytest.raises(UserError):
        read(json.dumps(spec))
