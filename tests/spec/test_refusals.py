import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bayescli import limits
from bayescli.errors import UserError

QUOTES = "put this in quotes"


def spec_with(line):
    """A spec whose third line is `line`."""
    return "formula: y ~ x\n" + ("\n" if line.startswith("dataset") else "dataset: a.csv\n") + line + "\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("famliy: gamma", 'Did you mean "family"?'),
        ("sampling: {chain: 2}", 'Did you mean "chains"?'),
        ("sampling: {engine: cmdsatn}", 'Did you mean "cmdstan"?'),
        ("questions: {q: {ask: sigma, plot: halfey}}", 'Did you mean "halfeye"?'),
        ("formula: y ~ z", "also on line 1"),
        ("title: ! (a)", QUOTES),
        ("title: !is.na(x)", QUOTES),
        ("title: !!python/name:os.getcwd", QUOTES),
        ("title: `a b` + 1", QUOTES),
        ("title: Result: none", QUOTES),
        ('title: "a" == b', QUOTES),
        ("title: [draft]", QUOTES),
        ("title: *x", QUOTES),
        ("title: &x [*x]", QUOTES),
        ("priors: {p: normal(0, 1)}", QUOTES),
        ("questions: {q: expected(t)[1]}", QUOTES),
        ("dataset: {path: a.csv, filter: [x %in% c(1, 2)]}", QUOTES),
        ("newdata: {t: {income: 100,000}}", QUOTES),
        ("newdata: {t: {age:30}}", "space after the colon"),
        ("title: “Hello”", "curly quotes"),
        ("\ttitle: x", "tab"),
        ("title:\xa0x", "no-break"),
        ("\xa0\xa0title: x", "no-break"),
        ('title: "C:\\data"', "single quotes"),
        ('title: "data\\raw"', "control character"),
        ("title: \x00", "control character"),
        ('title: "open', "never closed"),
        ("```", "Markdown"),
        ("title x", "key: value"),
        ("sampling: {seed: -1}", "from 0 to"),
        ("sampling: {seed: 1.5}", "whole number"),
        ("sampling: {chains: 0}", "from 1 to"),
        ("sampling: {draws: 1e9}", f"to {limits.DRAWS:,}"),
        ("sampling: {adapt_delta: 1}", "between 0 and 1"),
        ("report: {interval: 95}", "between 0 and 1"),
        ("report: {quantiles: [0.5, nan]}", "between 0 and 1"),
        ("priors: {p: {prior: flat, lower: 2, upper: 1}}", "not below"),
        ("priors: {p: {lower: 2}}", '"prior" is missing'),
        ("questions: {Gap: sigma, gap: sigma}", "only in case"),
        ("newdata: {data: {x: 1}}", "already names"),
        ("dataset: {rows: {}}", "no columns"),
        ("newdata: {t: {grid: {}}}", "no columns"),
        ("newdata: {t: {x: [1, 2], z: [1]}}", "equally long"),
        ("newdata: {t: {x: []}}", "empty"),
        ("newdata: {t: {x: 1, repeat: 3}}", "under `rows`"),
        ("newdata: {t: [{x: 1}, {z: 1}]}", "same columns"),
        ("newdata: {t: {rows: {x: 1}, from: data}}", "cannot both"),
        ("newdata: {t: {rows: {x: 1}, repeat: 0}}", "from 1 to"),
        ("newdata: {t: {grid: {x: {from: 0, to: 1, points: 1}}}}", "from 2 to"),
        ("newdata: {t: {grid: {x: &r {from: 0, to: 1, points: 9999}, z: *r}}}", "limit"),
        ("dataset: {filter: x}", "path, url, rows"),
        ("dataset: https://example.org/a.csv", "`url` and `sha256`"),
        ("dataset: {url: 'file:///a.csv'}", "http or https"),
        ("dataset: {path: a.csv, sha256: abc}", "64 hexadecimal"),
        ("dataset: {rows: {x: 1}, sheet: a}", "for a file"),
        ("dataset: {path: a.csv, levels: {g: [a, b, a]}}", "twice"),
        ("dataset: {path: a.csv, missing: impute, imputations: .imp}", "imputed already"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(refusal, line, message):
    found = refusal(spec_with(line))
    assert found.startswith("spec.yaml:3: ")
    assert message in found


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a spec"),
        ("y,x\n1,2\n", "not a spec"),
        ("dataset: a.csv", '"formula" is missing'),
        (spec_with("---\ntitle: x"), "second document"),
        (spec_with("title: Größe").encode("cp1252"), "spec.yaml:3: this is not UTF-8"),
        pytest.param("#" * (limits.SPEC_BYTES + 1), "limit", id="large"),
        pytest.param("title: " + "[" * 100_000, "nested deeper", id="deep"),
    ],
)
def test_a_file_that_is_no_spec(refusal, content, message):
    assert message in refusal(content)


@pytest.mark.parametrize(
    ("first", "copies", "links", "message"),
    [("x", 9, 9, "values"), ("x" * 100_000, 400, 1, "values"), ("x", 1, 50, "nested deeper")],
    ids=["many", "long", "deep"],
)
def test_aliases_count_as_what_they_stand_for(refusal, first, copies, links, message):
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]" for n in range(links)]
    assert message in refusal("\n".join([f"a0: &a0 {first}", *lines]))


PIECES = [*"{}[]:,-?!&*|>'\"#%`\\\n\t ~0", "null", "{}", "[]", "<<", "&a ", "*a", "1e999", "---", "\u2028"]
PIECES += ["rows", "grid", "from", "extends", "[[x]]", "{a: {b: c}}", "%YAML 9.9\n", "\\ud800"]


@settings(
    derandomize=True,
    max_examples=300,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_any_input_gives_a_spec_or_a_user_error(read, everything, data):
    words = re.split(r"(\{[^{}]*\}|\[[^][]*\]|\w+)" if data.draw(st.booleans()) else r"(\w+)", everything)
    piece = st.sampled_from(PIECES) | st.text(max_size=3)
    for place, new in data.draw(st.lists(st.tuples(st.integers(0, len(words) - 1), piece), max_size=3)):
        words[place] = new
    edited = st.just("".join(words))
    content = data.draw(edited | st.binary(max_size=20) if data.draw(st.booleans()) else edited)
    try:
        spec = read(content)
    except UserError as error:
        assert str(error).startswith("spec.yaml")
    else:
        assert read(spec.merged).merged == spec.merged
