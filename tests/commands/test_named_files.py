"""Files that are named on the command line: how they are read, and that none is lost."""

import csv
from pathlib import Path

import pytest

from projects import contents, line_data, write_data, write_spec


def write_towns(encoding, towns, path="towns.csv"):
    data = line_data()
    rows = [f"{towns[n % 2]};{y}".replace(".", ",") for n, y in enumerate(data["y"])]
    Path(path).write_bytes("\r\n".join(["town;y", *rows]).encode(encoding))


def test_a_csv_from_excel_on_windows_goes_through_every_command_with_a_note(bayescli):
    write_towns("windows-1252", ["Genève", "Zürich"])
    assert "windows-1252" in bayescli("describe", "towns.csv").stdout
    assert "windows-1252" in bayescli("init", "towns.csv").stderr
    fitted = bayescli("fit", "towns.yaml", "--no-plots").stdout
    assert "windows-1252" in fitted and "town[Zürich]" in fitted
    predicted = bayescli("predict", "towns.yaml", "towns.csv")
    assert "windows-1252" in predicted.stderr and "Genève" in predicted.stdout


def test_how_a_newdata_file_was_read_is_told(bayescli):
    Path("new.csv").write_bytes("x,arm,name\n1,a,Zoë\n".encode("windows-1252"))
    write_spec(newdata={"t": {"file": "new.csv"}}, questions={"q": "expected(t)"})
    assert "In new.csv, the text is not UTF-8" in bayescli("explain", "line.yaml").stdout


def test_reading_options_reach_the_file_and_the_starter_spec(bayescli):
    write_towns("windows-1250", ["Łódź", "Plzeň"])
    write_towns("windows-1250", ["Łódź", "Łódź"], "new.csv")
    options = ["--encoding", "windows-1250", "--na", "n/a", "--na", "-99", "--decimal", ","]
    assert "Łódź" in bayescli("describe", "towns.csv", *options).stdout
    bayescli("init", "towns.csv", *options)
    assert "town[Łódź]" in bayescli("fit", "towns.yaml", "--no-plots").stdout
    for arguments in (["towns.csv"], ["new.csv", *options]):
        rows = csv.DictReader(bayescli("predict", "towns.yaml", *arguments).stdout.splitlines())
        assert next(rows)["town"] == "Łódź"
    assert "never saw" in bayescli("predict", "towns.yaml", "new.csv", status=2).stderr
    assert "is for a data file" in bayescli("describe", "towns.yaml", *options, status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "verify --junit line.yaml other.yaml",
        "verify line.yaml --junit outputs/line/results.json",
        "verify line.yaml --markdown data.csv",
        "predict line.yaml new.csv -o data.csv",
        "predict line.yaml new.csv -o outputs/line/summary.csv",
        "predict line.yaml new.csv -o predictions.xlsx",
    ],
)
def test_a_slip_in_naming_an_output_costs_no_file(bayescli, command):
    write_data("new.csv")
    write_spec("other.yaml")
    bayescli("fit", write_spec(), "--no-plots")
    before = contents(".")
    bayescli(*command.split(), status=2)
    assert contents(".") == before


def test_a_report_that_is_left_from_another_run_is_pointed_out(bayescli):
    bayescli("fit", write_spec(), "--no-plots")
    Path("outputs/line/report.html").write_text("from version control")
    ran = bayescli("fit", "line.yaml", "--no-plots", "--seed", 2)
    assert "report.html is not from this run" in ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: data.csv\nformula: y ~ x\n", 'Did you mean "dataset"'),
        ("dataset:data.csv\nformula: y ~ x\n", "space after each colon"),
        ("dataset: data.csv\n<<<<<<< HEAD\nformula: y ~ x\n=======\n", "merge conflict"),
    ],
)
def test_a_common_slip_in_a_spec_is_named(bayescli, text, message):
    Path("slip.yaml").write_text(text)
    assert message in bayescli("explain", "slip.yaml", status=2).stderr
