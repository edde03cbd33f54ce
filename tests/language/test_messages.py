import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayescli import limits
from bayescli.errors import UserError
from bayescli.language.elementwise import FUNCTIONS
from bayescli.language.statistics import STATISTICS


def test_a_message_marks_the_mistake_and_suggests_a_name(column):
    with pytest.raises(UserError) as caught:
        column("y > 1 & sise == 2")
    assert str(caught.value).splitlines() == [
        'spec.yaml:3: dataset.filter: no column "sise" in small.csv',
        "    y > 1 & sise == 2",
        "            ^^^^",
        'Did you mean "size"?',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "Compare with =="),
        ("log(x", "Close the bracket"),
        ("x +", "ends too soon"),
        ('g == "a', "Close the quote"),
        ("body mass", "backticks"),
        ("1 < x < 3", 'did not expect "<"'),
        ("sqr(x)", 'Did you mean "sqrt"'),
        ("system('ls')", 'no function "system"'),
        ('size == "smal"', 'Did you mean "small"'),
        ('size %in% c("small", "Large")', 'Did you mean "large"'),
        ('g < "b"', "no order"),
        ("g + 1", "holds labels"),
        ("g == y", "labels with numbers"),
        ("y & b", "not TRUE or FALSE"),
        ("x == c(1, 2)", "%in%"),
        ("max(x, y)", "pmax"),
        ("ifelse(b, 1)", 'needs "no"'),
        ("round(x, digts = 1)", 'Did you mean "digits"'),
        ("quantile(y, 90)", "between 0 and 1"),
        ("median(y, weights = y / 0)", "negative or infinite"),
        ("as.numeric(g)", "not numbers"),
        ('day > "soon"', "a date such as"),
        ('cut(y, c(0, 2, 10), labels = c("low"))', "2 different labels"),
        ("cut(`body mass`, quantile(`body mass`, c(0, 0.1, 1)))", "not distinct"),
        ("cut(y, c(0, x))", "not a list of numbers"),
        ("x %in% 1:1e8", "limit"),
        ("x %in% c(1:15000, 1:15000)", "limit"),
        pytest.param("(" * 5000 + "x" + ")" * 5000, "nested deeper", id="deep"),
        pytest.param("x+" * limits.EXPRESSION_CHARACTERS + "x", "longer than", id="long"),
    ],
)
def test_a_mistake_is_explained(column, text, message):
    with pytest.raises(UserError) as caught:
        column(text)
    assert message in str(caught.value)


def test_a_long_sum_and_the_deepest_nesting_evaluate(column):
    assert column("+".join(["y"] * 2000)).numbers[0] == 2000
    depth = limits.EXPRESSION_DEPTH - 3
    assert column("abs(" * depth + "y" + ")" * depth).numbers[0] == 1
    assert column("mean(" * depth + "y" + ")" * depth).numbers[0] == 4


ATOMS = [
    *"xybgh0123",
    "size",
    "day",
    "pi",
    "0.5",
    "1e999",
    "1e300",
    "Inf",
    "NA",
    "TRUE",
    '"a"',
    '""',
    '"NaT"',
]
OPERATORS = [*"+-*/^<&|:~$", "%%", "%/%", "%in%", "==", ">=", "||"]
CALLS = [
    *FUNCTIONS,
    *STATISTICS,
    *["c", "cut", "factor", "ifelse", "scale", "round", "as.numeric", "is.na"] * 3,
]
KEYWORDS = [*[""] * 12, "by=", "weights=", "levels=", "labels=", "right=", "include.lowest=", "probs="]


def _larger(smaller):
    arguments = st.lists(st.builds("{}{}".format, st.sampled_from(KEYWORDS), smaller), max_size=3)
    return st.one_of(
        st.builds("{} {} {}".format, smaller, st.sampled_from(OPERATORS), smaller),
        st.builds(str.format, st.sampled_from(["-{}", "!{}", "({})", "{}[1]"]), smaller),
        st.builds("{}({})".format, st.sampled_from(CALLS), arguments.map(", ".join)),
    )


WELL_FORMED = st.recursive(st.sampled_from(ATOMS), _larger, max_leaves=6)
JUMBLED = st.lists(st.sampled_from([*ATOMS, *OPERATORS, *CALLS, *"(),[]`'\\\n"]), max_size=8).map("".join)


@settings(derandomize=True, max_examples=1000, deadline=None, database=None)
@given(text=st.one_of(WELL_FORMED, JUMBLED, st.text(max_size=12)), rows=st.sampled_from([5, 1, 0]))
def test_any_text_gives_a_column_or_a_user_error(column, text, rows):
    try:
        value = column(text, rows=slice(rows))
    except UserError as error:
        assert str(error).startswith("spec.yaml:3: dataset.filter: ")
    else:
        assert value.numbers.dtype == np.float64
        assert len(value.texts()) == rows
