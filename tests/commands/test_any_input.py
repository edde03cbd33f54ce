"""Any expression or spec gives a result or a user's error. The `bayescli` fixture lets any other escape."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from projects import write_spec

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
KEYS = {"newdata": {"t": {"x": [1, 2], "arm": "a"}}}

ATOMS = 'x y arm sigma Intercept t data t$x data$arm 0 1 -2 0.5 1e308 TRUE NA "a" pi . `arm[b]` c() c(1,2)'
FUNCTIONS = (
    "expected predicted linear parameter cdf slope mean sd max quantile log exp sqrt round ifelse is.na "
    "factor cut scale pmin as.numeric I poly s bs ns mo offset cbind trials weights cens trunc c"
)
OPERATORS = "+ - * / ^ : | || & == > %% %in% ~"

expressions = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS.split()), inner),
        st.builds(
            "{}({})".format,
            st.sampled_from(FUNCTIONS.split()),
            st.lists(inner, min_size=1, max_size=3).map(", ".join),
        ),
        st.builds(str.format, st.sampled_from(["({})", "!{}", "-{}", "{}[2]", "mean({}, by = t$x)"]), inner),
    ),
    max_leaves=5,
)
texts = st.one_of(expressions, expressions, expressions, st.text(max_size=12))

PLACES = [
    lambda text: {"formula": f"y ~ {text}"},
    lambda text: {"formula": f"{text} ~ x"},
    lambda text: {"formula": ["y ~ x", f"sigma ~ {text}"]},
    lambda text: {"dataset": {"path": "data.csv", "filter": text}},
    lambda text: {"dataset": {"path": "data.csv", "derive": {"x": text}}},
    lambda text: {"priors": {"x": f"normal({text}, 1)"}},
    lambda text: {"family": text},
]


@pytest.fixture
def fitted(bayescli):
    bayescli("fit", write_spec(**KEYS), "--no-plots")


@seeded
@given(texts)
def test_any_question(bayescli, fitted, text):
    ran = bayescli("ask", "line.yaml", "--", text, status=None)
    assert (ran.status, bool(ran.stdout), bool(ran.stderr)) in [(0, True, False), (2, False, True)]


@settings(seeded, max_examples=400)
@given(st.sampled_from(PLACES), texts)
def test_any_expression_in_a_spec(bayescli, place, text):
    ran = bayescli("explain", write_spec(**place(text)), "--stan", status=None)
    assert ran.status == 0 or (ran.status == 2 and ran.stderr.startswith("line.yaml"))


@settings(seeded, max_examples=300)
@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.text("{}[]:,-#&*!|>'\"\n\t 0x.~\0é", max_size=3)),
        min_size=1,
        max_size=3,
    )
)
def test_any_damage_to_a_spec(bayescli, edits):
    bayescli("init")
    lines = Path("cars.yaml").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("#"))
    for share, length, inserted in edits:
        start = int(share * len(text))
        text = text[:start] + inserted + text[start + length :]
    Path("damaged.yaml").write_text(text, encoding="utf-8")
    ran = bayescli("explain", "damaged.yaml", status=None)
    assert ran.status == 0 or (ran.status == 2 and ran.stderr.startswith("damaged.yaml"))
