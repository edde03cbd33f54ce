"""Forests, heatmaps, the options of a plot, and its words."""

import numpy as np
import pytest

from bayescli.errors import Located, UserError
from bayescli.language.parser import parse
from bayescli.outputs.plots.gallery import data_pictures
from bayescli.outputs.plots.wording import Wording
from bayescli.spec.records import QuestionSpec
from pictures.reading import faults_of, words_of
from pictures.test_answers import COUNTS, drawn


def of_data(fits, **plot):
    prepared = fits.prepared(plots={"it": plot})
    return data_pictures(prepared.spec, prepared.dataset.table)[0]


def names_down(picture):
    return [tick.get_text() for tick in picture.figure.axes[0].get_yticklabels()]


def test_a_forest_writes_each_estimate_beside_its_dot(fits):
    picture, answer = drawn(fits, "expected(few)", {"kind": "forest", "sort": "ascending"})
    axes = picture.figure.axes[0]
    written = {text.xy[1]: float(text.get_text().split()[0]) for text in axes.texts}
    dots = {place: value for value, place in axes.collections[-1].get_offsets()}
    assert written == pytest.approx(dots, abs=0.005)
    assert sorted(dots.values()) == sorted(answer.summary.median)
    assert not faults_of(picture)


def test_a_ratio_gets_a_line_at_one(fits):
    picture, _ = drawn(fits, "expected(grid) / expected(one)", {"kind": "forest"}, COUNTS)
    assert "log scale" in words_of(picture) and "Dashed line: 1," in words_of(picture)
    assert list(picture.figure.axes[0].lines[-1].get_xdata()) == [0, 0]
    assert "Dashed" not in words_of(drawn(fits, "expected(one) / 100")[0])


def test_a_contrast_says_which_way_round_it_is(fits):
    picture, _ = drawn(fits, "contrast(expected(few), arm)")
    assert "for arm treated - control" in words_of(picture) and "Dashed line: 0," in words_of(picture)
    assert len(picture.figure.axes[0].texts) == 2


def test_a_heatmap_has_each_value_in_its_cell(fits):
    picture, answer = drawn(fits, "expected(grid)", {"kind": "heatmap", "x": "x", "y": "arm"})
    cells = picture.figure.axes[0].collections[0].get_array()
    assert (cells[answer.labels["arm"].codes, answer.labels["x"].codes] == answer.summary.median).all()
    assert not faults_of(picture)


def test_a_heatmap_of_data_counts_rows(fits):
    picture = of_data(fits, kind="heatmap", x="rating", y="choice")
    columns = fits.prepared().dataset.table.columns
    counts = np.histogram2d(columns["choice"].numbers, columns["rating"].numbers, (3, 4))[0]
    assert (picture.figure.axes[0].collections[0].get_array().filled(0) == counts).all()


def test_sort_moves_names_with_their_values(fits):
    assert names_down(drawn(fits, "expected(arms)", {"y": "arm", "sort": True})[0]) == ["treated", "control"]
    assert names_down(of_data(fits, x="y", y="choice", sort="descending")) == ["train", "car", "bus"]


def test_a_log_axis_has_its_numbers_in_their_places(fits):
    plot = {"scale": "log", "limits": [1, 20], "split": 6}
    picture, answer = drawn(fits, "expected(one)", plot, format="dollar")
    axes = picture.figure.axes[0]
    ticks = {tick.get_text(): 10 ** tick.get_position()[0] for tick in axes.get_xticklabels()}
    assert ticks == pytest.approx({"$1": 1, "$2": 2, "$5": 5, "$10": 10, "$20": 20})
    assert "> $6" in words_of(picture)
    assert f"${answer.summary.median[0]:.2f}" in picture.alt_text


def test_size_and_labels_are_as_asked_and_an_empty_title_stays_empty(fits):
    plot = {"width": 4, "height": 3, "xlabel": "Across", "ylabel": "Up", "title": "", "subtitle": ""}
    for picture in (drawn(fits, "expected(grid)", plot)[0], of_data(fits, x="x", y="y", **plot)):
        assert list(picture.figure.get_size_inches()) == pytest.approx([4, 3])
        assert picture.title == "" and {"Across", "Up"} <= set(words_of(picture).split(" | "))
        assert not faults_of(picture)


def test_limits_that_hide_something_say_so(fits):
    assert "beyond the limits" in words_of(of_data(fits, x="x", y="y", limits=[4, 6]))
    assert "beyond the limits" not in words_of(of_data(fits, x="x", y="y", limits=[-20, 20]))


@pytest.mark.parametrize(
    ("plot", "says"),
    [
        ({"x": "y", "limits": [3, 1]}, "no limits"),
        ({"x": "y", "width": 800}, "inches"),
        ({"x": "y", "sort": "up"}, "ascending"),
        ({"x": "y", "sort": True}, "`sort` does not apply"),
        ({"x": "spent", "scale": "log"}, "0 or less in"),
        ({"x": "time", "scale": "log", "limits": [0, 9]}, "no place for 0"),
        ({"x": "day", "limits": [0, 9]}, "holds no numbers"),
        ({"x": "y", "kind": "forest"}, "only for questions"),
        ({"x": "y", "kind": "heatmap"}, "needs `y`"),
    ],
)
def test_bad_options_are_refused_before_sampling(fits, plot, says):
    with pytest.raises(UserError, match=says):
        fits.prepared(plots={"it": plot})


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        ("expected(new)", "Expected volume"),
        ("mean(expected(a) - expected(b))", "Average expected volume: a minus b"),
        ("expected(a) / expected(b)", "Expected volume: a relative to b"),
        ("1 - cdf(new, 26)", "Probability that volume exceeds 26"),
        ('predicted(new, outcome = "age") > 3', "Probability that the predicted age is above 3"),
        ("contrast(cells, arm)", "Difference in expected volume, between labels of arm"),
        ("contrast(cells, phase, ratio = TRUE)", "Ratio of expected volume, for phase late / early"),
        ("best(cells, lowest = TRUE)", "Probability of having the lowest expected volume"),
        ("expected(new) * 1000", None),
    ],
)
def test_questions_are_put_in_words(ask, words):
    wording = Wording(
        "volume", "volume", False, {"cells": parse(Located("means(arm, phase)"))}, {"phase": "late / early"}
    )
    assert wording.of(QuestionSpec(Located("q"), Located(ask))) == words
