import json
import os

import pytest

from bayescli.spec.reader import read_spec
from manual.pages import ROOT, SPECS, name


@pytest.mark.parametrize("path", sorted(SPECS.rglob("*.yaml")), ids=name)
def test_every_spec_explains(bayescli, path):
    title = read_spec(path).title
    if path.parent.name == "textbook" and not os.environ.get("BAYESCLI_DATA"):
        pytest.skip("BAYESCLI_DATA does not name a folder with the textbook data")
    assert title in bayescli("explain", path).stdout


@pytest.mark.parametrize("path", sorted(SPECS.glob("*.yaml")), ids=name)
def test_every_example_has_a_record_of_its_questions(path):
    record = json.loads((ROOT / "outputs" / path.stem / "results.json").read_bytes())
    assert set(record["questions"]) == {each.name.text for each in read_spec(path).questions if not each.hide}
