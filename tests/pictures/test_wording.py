"""A picture says whom it is about and where no difference lies, in the figures that the tables have."""

import pytest

from bayescli.analysis.observed import observed_data
from bayescli.analysis.overlays import overlay_of
from bayescli.outputs.answer_tables import answers_files
from bayescli.outputs.document import answers_part
from bayescli.outputs.plots.answers import answer_picture
from bayescli.outputs.plots.no_difference import no_difference
from bayescli.outputs.report.answers import sentence
from bayescli.outputs.worded import Worded
from pictures.made import ROWS
from pictures.reading import faults_of, words_of


def words_in(results):
    answer, data = results.answers[-1], observed_data(results.dataset, results.fits)
    overlay = overlay_of(results.spec, results.dataset, data, answer)
    picture = answer_picture(answer, data, overlay, results.spec.questions)
    assert not faults_of(picture)
    return words_of(picture)


def worded(results):
    return Worded.of("q", answers_part(results.answers, results.spec.report))


@pytest.mark.parametrize(
    ("arms", "held", "rows"),
    [
        (["treated"], "x = 5, arm = treated", f"the {ROWS // 2} of {ROWS} rows with arm = treated"),
        ("all", "x = 5", f"all {ROWS} rows"),
    ],
)
def test_survival_steps_say_which_rows_they_are_of(fits, arms, held, rows):
    results = fits.results(
        formula="time | cens(censored) ~ x + arm",
        family="weibull",
        newdata={"t": {"grid": {"x": 5, "arm": arms, "time": {"from": 1, "to": 10, "points": 10}}}},
        questions={"q": {"ask": "1 - cdf(t, t$time)", "plot": {"points": True}}},
    )
    words = words_in(results)
    assert f"The curves are at {held}." in words and f"estimate from {rows}, not adjusted" in words
    assert "Probability of surviving beyond each time" in words


@pytest.mark.parametrize(
    ("ask", "null"),
    [
        ("gap * 1000", 0),
        ("-gap / 2 + 3", 3),
        ("100 * (contrast(m, ratio = TRUE) - 1)", 0),
        ("log(contrast(m, ratio = TRUE))", 0),
        ("exp(c(a = 10 * x, b = `arm[treated]`))", 1),
        ("exp(Intercept)", None),
        ("exp(sigma)", None),
        ("c(gap, exp(x))", None),
        ("gap + m", None),
        ("1 / gap", None),
        ("gap > 0", None),
        ("2 * 3", None),
    ],
)
def test_no_difference_follows_the_arithmetic(fits, ask, null):
    prepared = fits.prepared(questions={"m": "means(arm)", "gap": "contrast(m)", "q": ask})
    questions, results = prepared.spec.questions, fits.results()
    assert (
        no_difference(questions[-1], questions, observed_data(results.dataset, results.fits).effects) == null
    )


def test_ratios_of_effects_get_a_forest_with_the_tables_figures(fits):
    results = fits.results(questions={"q": "exp(c(Slope = 30 * x, Treated = 7 * `arm[treated]`))"})
    words, answer = words_in(results), worded(results)
    assert "(log scale)" in words and "Dashed line: 1," in words and "part" not in words
    assert all(f"{answer.centre(c)} ({' to '.join(answer.ends(c))})" in words for c in answer.cells)


def test_a_held_out_outcome_does_not_name_a_row(fits):
    results = fits.results(
        newdata={"t": {"y": [3, 9], "x": [1, 8], "arm": "treated"}}, questions={"q": "expected(t)"}
    )
    said = sentence(worded(results), ["y"])
    assert "(x = 1)" in said and "(x = 8)" in said


def test_short_answers_get_tables_for_a_paper(fits):
    results = fits.results(questions={"q": "means(arm)", "one": "x", "long": "expected(data)"})
    document = answers_part(results.answers, results.spec.report)
    files = answers_files("a", document | {"prior_only": False, "diagnostics": {"problems": []}})
    answer = worded(results)
    row = ["treated", answer.centre(answer.cells[1]), *answer.ends(answer.cells[1])]
    assert (
        " | ".join(row) in files["answers.md"].decode() and " & ".join(row) in files["answers.tex"].decode()
    )
    assert files["answers.tex"].count(rb"\label{tab:a-answer-") == 2
