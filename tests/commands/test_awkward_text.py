"""Whatever users call things stays text, in every output."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from projects import read_csv, read_json, write_data, write_spec

NAMES = ["<script>", "=1+1", "a$b$", "[bold]", "../x", "target", "real"]
LABELS = [*NAMES, "\x1b[31mred", '@"a", b']


def test_awkward_names_and_labels(bayescli, tmp_path):
    rng = np.random.default_rng(3)
    columns = {name: rng.normal(size=72).round(3) for name in NAMES}
    write_data(
        "work/data.csv", {**columns, "+label": LABELS * 8, "y": columns["target"] * 5 + rng.normal(size=72)}
    )
    keys = {
        "sampling": {"chains": 2, "draws": 400},
        "title": "[bold]<script>alert(1)</script>",
        "formula": "y ~ " + " + ".join(f"`{name}`" for name in [*NAMES, "+label"]),
        "newdata": {"t": {"grid": {"+label": "all", **dict.fromkeys(NAMES, 0)}}},
        "questions": {**{name: f"`{name}`" for name in NAMES}, "../../by label": "expected(t)"},
        "plots": {"../../cloud": {"x": "a$b$", "y": "<script>", "color": "+label"}},
    }
    spec = write_spec("work/s.yaml", **keys)
    said = [bayescli(command, spec).stdout for command in ("fit", "explain", "describe")]
    assert all("\x1b" not in text and all(name in text for name in NAMES) for text in said)

    results = read_json("outputs/s/results.json")
    assert set(NAMES) <= set(results["parameters"]) and abs(results["parameters"]["target"]["mean"] - 5) < 0.3
    assert [cell["labels"]["+label"] for cell in results["questions"]["../../by label"]] == sorted(LABELS)

    bayescli("predict", spec, "work/data.csv", "-o", "outputs/s/predicted.csv")
    for table in Path("outputs/s").glob("*.csv"):
        rows = read_csv(table)
        assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in [*row, *row.values()])
    assert read_csv("outputs/s/summary.csv")[2]["parameter"] == "'=1+1"

    assert "<script>" not in Path("outputs/s/report.html").read_text(encoding="utf-8")
    pictures = list(tmp_path.rglob("*.png"))
    assert len(pictures) > len(NAMES) and {picture.parent.name for picture in pictures} == {"plots"}

    write_spec(spec, **{**keys, "priors": {"slopes": "normal(3, 0.1)"}})
    bayescli("verify", spec, "--junit", "v.xml", "--markdown", "v.md", status=1)
    assert "<script>" in ElementTree.parse("v.xml").find(".//failure").text
    assert "\\<script\\>" in Path("v.md").read_text(encoding="utf-8")


def test_an_error_sends_no_escape_code(bayescli):
    write_data(columns={"y": [1, 2], "\x1b[2J": [1, 2]})
    assert "\\x1b[2J" in bayescli("explain", write_spec(formula="y ~ absent"), status=2).stderr


def test_no_output_holds_an_escape_code(bayescli):
    labels, rng = ["\x1b]0;title\x07", "\x9b2J\x08", "mi\u200cxed"], np.random.default_rng(5)
    write_data(columns={"g": labels * 20, "\x1b[2J": labels * 20, "y": rng.normal(size=60).round(3)})
    asked = {"newdata": {"t": {"grid": {"g": "all"}}}, "questions": {"q": "expected(t)"}}
    write_spec(formula="y ~ g", report={"image": "svg"}, plots={"p": {"x": "g", "y": "y"}}, **asked)
    commands = [
        "fit line.yaml",
        "fit line.yaml --json",
        "describe data.csv --json",
        "predict line.yaml data.csv",
    ]
    texts = [bayescli(*command.split()).stdout for command in commands]
    assert "\\x1b]0;title\\x07" in texts[-1] and labels[2] in texts[-1]
    files = [path for path in Path("outputs").rglob("*.*") if path.is_file() and path.suffix != ".nc"]
    for text in [*texts, *(path.read_text(encoding="utf-8") for path in files)]:
        assert not re.search("[\x1b\x07\x08\x9b]", text)
    cells = read_json("outputs/line/results.json")["questions"]["q"]
    assert {cell["labels"]["g"] for cell in cells} == set(labels)
