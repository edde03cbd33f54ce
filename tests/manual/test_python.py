import pytest

from manual.pages import ROOT, blocks


@pytest.mark.slow
@pytest.mark.filterwarnings("error::bayescli.SamplingWarning")
def test_the_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(ROOT / "docs/python.md", "python"):
        exec(block, names)
    assert names["fit"].summary().loc["water", "mean"] == pytest.approx(2, abs=0.2)
    assert [path.name for path in tmp_path.iterdir()] == ["crop.nc"]
