"""Saved fits in the hands of scripts."""

import io
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayescli.commands.app import app
from bayescli.workflow import predict_file
from projects import line_data, read_csv, write_data, write_spec


def test_the_datasets_own_file_is_known_in_a_pipe(bayescli, monkeypatch):
    write_spec(dataset={"path": "data.csv", "derive": {"x": "x * 0.9"}})
    bayescli("fit", "line.yaml", "--no-plots")
    named = bayescli("predict", "line.yaml", "data.csv")
    assert not named.stderr
    for fit in ("line.yaml", "outputs/line"):
        piped = CliRunner().invoke(app, ["predict", fit, "-"], io.BytesIO(Path("data.csv").read_bytes()))
        assert (piped.stdout, piped.stderr) == (named.stdout, "")
    write_data("new.csv", line_data(9))
    for long in (400_000, 0):
        monkeypatch.setattr(predict_file, "_LONG_FILE_BYTES", long)
        assert 'The spec changes "x"' in bayescli("predict", "line.yaml", "new.csv").stderr


def test_draws_are_printed_and_a_saved_fit_is_no_spec(bayescli):
    bayescli("fit", write_spec(), "--no-plots")
    bayescli("ask", "line.yaml", "x", "--draws", "x.csv")
    assert bayescli("ask", "line.yaml", "x", "--draws", "-").stdout == Path("x.csv").read_text("utf-8")
    assert not Path("-").exists()
    assert "a saved fit, and not a spec" in bayescli("explain", "outputs/line/draws.nc", status=2).stderr


def test_rows_of_a_wide_file_are_named_by_their_cells(bayescli):
    data = line_data(20)
    data["y"][4] = 60
    write_data(columns=data)
    dataset = {"path": "data.csv", "longer": {"columns": ["x", "y"]}}
    write_spec("a.yaml", dataset=dataset, formula="value ~ name")
    write_spec("b.yaml", dataset=dataset, formula="value ~ name", family="student")
    bayescli("fit", "a.yaml", "--no-plots")
    bayescli("score", "a.yaml", "data.csv", "--no-plots")
    assert "5 (y)" in bayescli("compare", "a.yaml", "b.yaml", "--no-plots").stdout
    for folder in ("score/a_on_data", "compare/a_vs_b"):
        rows = read_csv(f"outputs/{folder}/pointwise.csv")
        assert len(rows) == 40
        for row in rows:
            assert float(row["outcome"]) == pytest.approx(data[row["column"]][int(row["row"]) - 1])
    assert read_csv("outputs/compare/a_vs_b/loo_compare.csv")[1]["decisive_row"] == "5 (y)"
