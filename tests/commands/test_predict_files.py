"""`predict` in a pipeline."""

import gzip
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bayescli.commands.app import app
from bayescli.workflow import predict, predict_file
from projects import line_data, write_data, write_spec

OURS = [
    "expected",
    "expected_lower",
    "expected_upper",
    "predicted_median",
    "predicted_lower",
    "predicted_upper",
]
CASES = pd.DataFrame(
    {
        "id": [f"{number:03}" for number in range(50)],
        "x": np.linspace(2, 8, 50).round(2),
        "arm": ["a", "b"] * 25,
        "day": pd.date_range("2024-01-01", periods=50),
        "n": [1] * 49 + [1.5],
        "note": ["=1+1", "a, b", "NA", "", "é"] * 10,
    }
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    write_data(folder / "data.csv", line_data())
    arguments = ["fit", str(write_spec(folder / "line.yaml")), "--no-plots", "--out", str(folder)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    return folder / "line/draws.nc"


@pytest.fixture
def run(bayescli, model):
    shutil.copy(model, "m.nc")
    CASES.to_csv("new.csv", index=False)
    return lambda *arguments, **options: bayescli("predict", "m.nc", *arguments, **options)


@pytest.fixture
def in_batches(monkeypatch):
    def of(rows, only=True):
        monkeypatch.setattr(predict, "ROWS_AT_ONCE", rows)
        monkeypatch.setattr(predict_file, "ROWS_AT_ONCE", rows)
        monkeypatch.setattr(predict_file, "_LONG_FILE_BYTES", 0)
        if only:
            monkeypatch.setattr(predict_file, "_whole", None)

    return of


def assert_same(found, wanted):
    frames = (pd.read_csv(io.StringIO(text), dtype={"id": str}) for text in (found, wanted))
    pd.testing.assert_frame_equal(*frames, rtol=1e-12)


def test_the_intervals_are_those_of_the_draws(run, model):
    import h5py
    from scipy.stats import norm

    row = pd.read_csv(io.StringIO(run("new.csv").stdout)).iloc[0]
    with h5py.File(model) as file:
        intercept, slope, sigma = (file["posterior"][name][:].ravel() for name in ("Intercept", "x", "sigma"))
    mu = intercept + 2 * slope
    np.testing.assert_allclose([*row[OURS[:3]]], [mu.mean(), *np.quantile(mu, [0.025, 0.975])])
    shares = [norm.cdf(row[name], mu, sigma).mean() for name in OURS[3:]]
    # Two Monte Carlo errors of 4,000 independent draws.
    assert (np.abs(np.array(shares) - [0.5, 0.025, 0.975]) < [0.016, 0.005, 0.005]).all()


@pytest.mark.parametrize("rows", [7, 25])
def test_a_rows_figures_depend_on_neither_the_batches_nor_the_other_rows(run, in_batches, rows):
    whole = run("new.csv").stdout
    CASES[-1:].to_csv("last.csv", index=False)
    assert_same(run("last.csv").stdout, "\n".join(whole.splitlines()[::50]))
    Path("new.csv.gz").write_bytes(gzip.compress(Path("new.csv").read_bytes() + b"\n"))
    CASES.to_csv("european.csv", index=False, sep=";")
    in_batches(rows)
    for name in ("new.csv", "new.csv.gz", "european.csv"):
        assert_same(run(name).stdout, whole)


def test_a_file_that_is_not_plain_is_read_whole(run, in_batches):
    Path("new.csv").write_text(Path("new.csv").read_text("utf-8") + "Source: our own records\n", "utf-8")
    whole = run("new.csv")
    in_batches(7, only=False)
    assert_same(run("new.csv").stdout, whole.stdout)


@pytest.mark.parametrize("rows", [7, None])
def test_parquet_keeps_the_types_of_the_columns(run, in_batches, rows):
    typed = CASES.astype({"arm": "category", "n": "float32"}).assign(
        day=CASES["day"].dt.tz_localize("Asia/Tokyo")
    )
    typed.assign(items=[[1, 2]] * 50).to_parquet("new.parquet")
    if rows:
        in_batches(rows)
    run("new.parquet", "-o", "out.parquet")
    run("new.csv", "-o", "text.parquet")
    found, of_text = pd.read_parquet("out.parquet"), pd.read_parquet("text.parquet")
    pd.testing.assert_frame_equal(found[typed.columns], typed)
    pd.testing.assert_frame_equal(found[OURS], of_text[OURS])
    assert list(found["items"][49]) == [1, 2] and str(of_text["day"][3]) == "2024-01-04"
    assert of_text.loc[2, ["id", "n", "note"]].tolist() == ["002", 1.0, "NA"]
    assert pd.read_csv(io.StringIO(run("new.parquet").stdout))["note"][0] == "'=1+1"


def test_the_standard_input_may_be_text_or_parquet(run):
    wanted = pd.read_csv(io.StringIO(run("new.csv").stdout))[OURS]
    for content in (Path("new.csv").read_bytes(), CASES.to_parquet()):
        printed = CliRunner().invoke(app, ["predict", "m.nc", "-"], input=content).stdout
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed))[OURS], wanted)


@pytest.mark.parametrize("rows", [7, None])
def test_incomplete_rows_are_an_error_or_stay_empty(run, in_batches, rows):
    wanted = pd.read_csv(io.StringIO(run("new.csv").stdout))[OURS]
    gaps = CASES.assign(x=CASES["x"].where(CASES.index > 8), arm=CASES["arm"].where(CASES.index != 30))
    gaps.to_csv("new.csv", index=False)
    if rows:
        in_batches(rows)
    assert "--missing keep" in run("new.csv", status=2).stderr
    ran = run("new.csv", "--missing", "keep")
    assert "empty in 10 rows (missing: x in 9, arm in 1)" in ran.stderr
    wanted[gaps[["x", "arm"]].isna().any(axis=1)] = np.nan
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(ran.stdout))[OURS], wanted)


def test_a_failure_half_way_writes_nothing_and_far_rows_get_a_note(run, in_batches):
    in_batches(7)
    CASES.assign(x=CASES["x"].where(CASES.index % 20 > 0, 40)).to_csv("new.csv", index=False)
    assert "In 3 rows x lies far outside" in run("new.csv", "-o", "out.csv").stderr
    before = Path("out.csv").read_bytes()
    CASES.assign(arm=["a"] * 49 + ["c"]).to_csv("new.csv", index=False)
    assert "never saw" in run("new.csv", "-o", "out.csv", status=2).stderr
    assert Path("out.csv").read_bytes() == before and not run("new.csv", status=2).stdout
    assert "one of the inputs" in run("new.csv", "-o", "new.csv", status=2).stderr
