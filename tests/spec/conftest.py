import pytest

from bayescli.errors import UserError
from bayescli.spec.reader import read_spec

EVERYTHING = """\
title: Größe und Alter
dataset:
  path: data/people.csv
  separator: ;
  decimal: ","
  na: [NA, "", NULL, -99]
  join:
    - {path: towns.xlsx, sheet: 2020, by: [town, year]}
  filter: [age >= 18, "!is.na(vote)"]
  recode:
    vote: {1: Yes, 2: No, 9: null}
  derive:
    z: scale(age)
    old: z > 1
  levels:
    vote: [No, Yes, 007, 1.10]
  contrasts: {vote: sum}
  missing: {impute: 5, using: income}
formula:
  - y ~ a + b * z
  - a ~ 0 + vote
family: student
priors:
  sigma: exponential(1)
  b: {prior: "normal(0, 1)", lower: 0, upper: 1e3}
newdata:
  one: {vote: No}
  two: {age: [1e1, null], vote: Yes}
  listed: {rows: [{age: 1, vote: No}, {vote: Yes, age: 2}], repeat: 3}
  ages: {grid: {age: {from: 20, to: 70, points: 11}, vote: all, town: [all], year: 2020}, groups: typical}
  voters: {file: voters.csv, groups: {town: new}}
  old: {from: data, filter: age > 60, set: {vote: No}}
questions:
  effect: expected(one)
  curve:
    ask: expected(ages)
    quantiles: [0.9, 0.1]
    interval: 0.5
    format: percent
    plot: {kind: curve, x: age, lines: 100, points: true}
  quiet: {ask: sigma, plot: none}
plots:
  votes: {kind: bars, x: vote}
sampling: {seed: 0, chains: 2, draws: 2000, adapt_delta: 0.99, engine: cmdstan}
report: {interval: 0.89, kind: hdi, image: svg}
"""


@pytest.fixture(scope="session")
def everything():
    return EVERYTHING


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Writes a spec, as text or bytes, and reads it."""
    monkeypatch.chdir(tmp_path)

    def written_and_read(content, name="spec.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_spec(path.relative_to(tmp_path))

    return written_and_read


@pytest.fixture
def refusal(read):
    def message(content):
        with pytest.raises(UserError) as caught:
            read(content)
        return str(caught.value)

    return message
