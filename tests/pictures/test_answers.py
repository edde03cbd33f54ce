"""A question's picture shows its answer, in every kind and with every option, or says why it cannot."""

import numpy as np
import pytest

from bayescli.analysis.predictive_checks import observed_data
from bayescli.errors import UserError
from bayescli.outputs.plots.answers import answer_picture
from pictures.made import ROWS
from pictures.reading import faults_of, words_of

ALONG = {"from": 0, "to": 10, "points": 11}
NEWDATA = {
    "one": {"x": 5, "arm": "treated"},
    "arms": {"x": 5, "arm": ["control", "treated"]},
    "same": {"rows": {"x": 5, "arm": "treated"}, "repeat": 3},
    "grid": {"grid": {"x": ALONG, "arm": "all"}},
    "treated": {"grid": {"x": ALONG, "arm": ["treated"]}},
    "few": {"grid": {"x": [2, 8], "arm": "all"}},
    "long": {"grid": {"x": [5], "long": "all", "arm": "all"}},
    "awkward": {"grid": {"x": [5], "arm": ["treated"], "awkward": "all"}},
    "regions": {"grid": {"x": ALONG, "arm": "all", "region": "all"}},
    "sites": {"grid": {"x": ALONG, "arm": ["treated"], "site": "all"}},
}
COUNTS = {"formula": "visits ~ x + arm", "family": "poisson"}
CHOICES = {"formula": "choice ~ x + arm", "family": "categorical"}
WINS = {"formula": "won ~ x + arm", "family": "bernoulli"}

DRAWN = [
    ("expected(one)", {}, {}, "Probability"),
    ("predicted(same)", {}, {}, "row"),
    ("expected(arms)", {"split": 5.5}, {}, "> 5.5"),
    ("expected(few)", {"kind": "density", "facet": "x", "split": 6}, {}, "x: 8"),
    ("expected(few)", {"color": "arm", "bins": 20}, {}, "x: 2"),
    ("expected(few)", {"kind": "halfeye", "x": "x", "split": 6}, {}, "treated"),
    ("expected(long)", {"kind": "halfeye", "color": "arm", "points": True}, {}, "number 2"),
    ("expected(long)", {"kind": "bars", "x": "long"}, {}, "Bars: mean"),
    ("expected(long)", {"kind": "density", "facet": "long"}, {}, "number 2"),
    ("expected(long)", {"color": "long"}, {}, "number 2"),
    ("expected(awkward)", {}, {}, "a$b$"),
    ("expected(data)", {}, {}, "240 in order"),
    ("expected(data)", {"x": "x", "color": "arm", "points": True}, {}, "Band"),
    ("predicted(data)", {"x": "x"}, {}, "Diamonds"),
    ("expected(grid)", {}, {}, "Band: 95%"),
    ("expected(grid)", {"lines": 40, "facet": "arm", "bins": 5}, {}, "40 draws"),
    ("expected(grid) - 1", {"y": "gappy", "points": True}, {}, "Band"),
    ("expected(regions)", {"points": True}, {}, "region 11"),
    ("expected(sites)", {}, {}, "Line"),
    ("predicted(one) > 7", {}, {}, "False"),
    ("predicted(few) > 7", {}, {}, "%"),
    ("predicted(grid) > 7", {}, {}, "Probability"),
    ("exp(3 * predicted(arms))", {}, {}, "log scale"),
    ("sigma * 0", {}, {}, "Probability"),
    ("predicted(arms)", {"split": 2}, COUNTS, "> 2"),
    ("predicted(grid)", {"points": True}, COUNTS, "Line: mean"),
    ("predicted(one)", {}, CHOICES, "train"),
    ("predicted(few)", {"facet": "arm"}, CHOICES, "train"),
    ("expected(grid)", {"bins": 4}, CHOICES, "train"),
    ("expected(arms)", {"kind": "halfeye", "y": "choice"}, CHOICES, "train"),
    ("expected(grid)", {"bins": 6, "points": True}, WINS, "Probability of won"),
]

REFUSED = [
    ("predicted(same)", {"points": True}, {}, "cannot be matched"),
    ("expected(grid)", {"color": "region"}, {}, 'no column "region"'),
    ("sigma", {"kind": "curve"}, {}, "needs `x`"),
    ("expected(arms)", {"kind": "curve", "x": "arm"}, {}, "does not run over numbers"),
    ("expected(grid)", {"y": "y", "kind": "curve"}, {}, "names the data"),
    ("slope(grid, x)", {"points": True}, {}, "not on the outcome's scale"),
    ("expected(data)", {"kind": "histogram"}, {}, "too many"),
    ("expected(data)", {"kind": "halfeye"}, {}, "240 labels"),
    ("expected(sites)", {"color": "site"}, {}, "60 colours"),
    ("expected(few)", {"kind": "interval", "x": "x", "y": "arm"}, {}, "not both"),
    ("predicted(one) > 7", {"kind": "density"}, {}, "only true or false"),
    ("predicted(grid) > 7", {"lines": 3}, {}, "only true or false"),
    ("expected(arms)", {"kind": "bars", "split": 0}, {}, "cannot be split"),
    ("expected(grid)", {"points": True}, CHOICES, "no points"),
]


def drawn(fits, ask, plot=None, model=None, prior_only=False, **keys):
    questions = {"asked": {"ask": ask, "plot": plot or {}, **keys}}
    results = fits.results(prior_only, newdata=NEWDATA, questions=questions, **(model or {}))
    return answer_picture(results.answers[0], observed_data(results.dataset, results.fits)), results.answers[
        0
    ]


@pytest.mark.parametrize(("ask", "plot", "model", "says"), DRAWN)
def test_it_is_drawn_legibly(fits, ask, plot, model, says):
    picture, _ = drawn(fits, ask, plot, model)
    assert says in words_of(picture)
    assert not faults_of(picture)


@pytest.mark.parametrize(("ask", "plot", "model", "says"), REFUSED)
def test_what_cannot_apply_is_refused(fits, ask, plot, model, says):
    with pytest.raises(UserError) as refusal:
        drawn(fits, ask, plot, model)
    assert says in str(refusal.value)
    assert "spec.yaml:" in str(refusal.value)


@pytest.mark.parametrize(
    ("plot", "says"),
    [
        ({"kind": "histogram", "lines": 5}, "`lines` does not apply"),
        ({"kind": "none", "color": "arm"}, "`color` does not apply"),
        ({"lines": 5, "split": 0}, "no kind of plot"),
        ({"color": "amr"}, 'Did you mean "arm"'),
    ],
)
def test_plain_mistakes_are_refused_before_sampling(fits, plot, says):
    with pytest.raises(UserError, match=says):
        fits.prepared(newdata=NEWDATA, questions={"asked": {"ask": "expected(grid)", "plot": plot}})


def test_a_histograms_bars_are_probabilities(fits):
    picture, answer = drawn(fits, "expected(one)", {"bins": 10})
    corners = picture.figure.axes[0].collections[0].get_paths()[0].vertices
    shares = np.histogram(answer.draws[0], 10)[0] / answer.draws.size
    assert set(corners[:, 1]) == {0, *shares}


def test_lines_are_single_draws(fits):
    picture, answer = drawn(fits, "expected(treated)", {"lines": 7})
    lines = picture.figure.axes[0].collections[0].get_segments()
    assert len({line[0, 1] for line in lines}) == 7
    assert all((line[:, 1] == answer.draws.T).all(axis=1).any() for line in lines)


def test_curves_from_the_priors_are_single_draws(fits):
    picture, _ = drawn(fits, "expected(treated)", prior_only=True)
    assert len(picture.figure.axes[0].collections[0].get_segments()) == 50
    assert "priors only" in picture.title


def test_points_go_to_their_own_panel(fits):
    picture, _ = drawn(fits, "expected(grid)", {"facet": "arm", "points": True})
    y = fits.prepared().dataset.table.columns["y"].numbers
    for arm, axes in enumerate(picture.figure.axes):
        assert (axes.lines[-1].get_ydata() == y[arm::2]).all()


def test_points_leave_out_the_labels_that_were_not_asked_about(fits):
    picture, _ = drawn(fits, "expected(treated)", {"points": True})
    assert len(picture.figure.axes[0].lines[-1].get_xdata()) == ROWS // 2


def test_words_and_formats_are_the_questions(fits):
    keys = {"title": "A $title$", "subtitle": "Under it", "label": "Cost", "format": "dollar"}
    words = words_of(drawn(fits, "expected(one) * 1000", **keys)[0])
    assert all(word in words for word in ("A $title$", "Under it", "Cost", "$6"))
    ticks = drawn(fits, "expected(one) / 100", format="percent")[0].figure.axes[0].get_xticklabels()
    assert [float(t.get_text().removesuffix("%")) for t in ticks] == pytest.approx(
        [t.get_position()[0] * 100 for t in ticks]
    )


def test_a_grid_of_two_columns_gets_labels_and_colours(fits):
    results = fits.results(
        formula="y ~ x + arm",
        newdata={"t": {"grid": {"x": [1, 2, 3], "arm": "all"}}},
        questions={"q": "expected(t)"},
    )
    picture = answer_picture(results.answers[0], observed_data(results.dataset, results.fits))
    assert [label.get_text() for label in picture.figure.axes[0].get_yticklabels()] == ["1", "2", "3"]
    assert "treated" in words_of(picture)
