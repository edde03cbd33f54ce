"""Rows that keep their labels, and rows set against each other."""

import csv
import io

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.outputs.document import answers_part
from bayescli.outputs.tables import questions_csv


@pytest.fixture
def fit(study):
    return study("y ~ vote * arm + x", questions={"cells": "means(vote, arm)", "m": "means(vote)"})


def labels(answer):
    return {name: value.texts() for name, value in answer.labels.items()}


@pytest.mark.parametrize(
    ("against", "names", "weights"),
    [
        ("first", ["mid - left", "right - left"], [[-1, 1, 0], [-1, 0, 1]]),
        ("previous", ["mid - left", "right - mid"], [[-1, 1, 0], [0, -1, 1]]),
        ("pairs", ["mid - left", "right - left", "right - mid"], [[-1, 1, 0], [-1, 0, 1], [0, -1, 1]]),
        ("mean", ["left - mean", "mid - mean", "right - mean"], np.eye(3) - 1 / 3),
    ],
)
def test_each_kind_of_contrast(fit, against, names, weights):
    found = fit.ask(f'contrast(m, vote, against = "{against}")')
    assert (labels(found), found.null) == ({"vote": names}, 0)
    np.testing.assert_allclose(found.draws, weights @ fit.draws("m"), atol=1e-12)


def test_a_ratio(fit):
    found, m = fit.ask("contrast(exp(m), ratio = TRUE)"), fit.draws("m")
    assert (labels(found), found.null) == ({"vote": ["mid / left", "right / left"]}, 1)
    np.testing.assert_allclose(found.draws, np.exp(m[1:] - m[0]))


def test_a_contrast_of_a_contrast_is_the_interaction(fit):
    found = fit.ask("contrast(contrast(cells, arm), vote)")
    assert labels(found) == {"vote": ["mid - left", "right - left"], "arm": ["b - a"] * 2}
    np.testing.assert_allclose(found.draws, [fit["vote[mid]:arm[b]"], fit["vote[right]:arm[b]"]])
    assert labels(fit.ask("contrast(contrast(m))")) == {"vote": ["(right - left) - (mid - left)"]}


def test_the_copies_of_a_crossed_row_are_contrasted_with_each_other(study):
    fit = study("y ~ arm * x", newdata={"t": {"from": "data", "cross": {"arm": "all"}}})
    wanted = fit["arm[b]"] + fit["arm[b]:x"] * fit.column("x")[:, None]
    np.testing.assert_allclose(fit.draws("contrast(expected(t), arm)"), wanted)


def test_the_best_and_the_loss_within_labels(fit):
    cells = fit.draws("cells").reshape(3, 2, -1)
    best, loss = fit.ask("best(cells, by = arm)"), fit.ask("1000 * loss(cells, lowest = TRUE)")
    np.testing.assert_array_equal(best.draws, (cells == cells.max(axis=0)).reshape(6, -1))
    np.testing.assert_allclose(loss.draws, 1000 * (cells - cells.min(axis=(0, 1))).reshape(6, -1), atol=1e-9)
    assert (best.kind, best.estimate, loss.estimate) == ("logical", "mean", "mean")
    assert labels(best) == labels(fit.ask("cells"))


def test_rows_are_picked_by_their_own_labels(fit):
    found = fit.ask('cells[arm == "b"] - cells[arm == "a" & vote %in% c("left", "mid", "right")]')
    assert labels(found) == {"vote": ["left", "mid", "right"]}
    np.testing.assert_allclose(found.draws, fit.draws("contrast(cells, arm)"))
    # Among rows, x is the column and not the coefficient.
    assert fit.ask("expected(data)[x > 3]").rows == (fit.column("x") > 3).sum()


def test_rows_in_another_order_pair_by_position_and_are_named_by_both_sides(fit):
    found, m = fit.ask("m - m[c(2, 3, 1)]"), fit.draws("m")
    assert labels(found) == {"vote": ["left - mid", "mid - right", "right - left"]}
    np.testing.assert_allclose(found.draws, m - m[[1, 2, 0]])
    assert labels(fit.ask("m[3] / m[1]")) == {"vote": ["right / left"]}
    assert labels(fit.ask("(m[3] - m[1]) / m[1]")) == {"vote": ["right vs left"]}
    assert labels(fit.ask("cells[5:6] - cells[1:2]")) == {"arm": ["a", "b"]}


def test_values_are_stacked(fit):
    found = fit.ask("c(m[2:3], noise = sigma)")
    assert labels(found) == {"part": ["m[2:3]", "m[2:3]", "noise"], "vote": ["mid", "right", None]}
    np.testing.assert_allclose(found.draws, [*fit.draws("m")[1:], fit["sigma"]])
    assert labels(fit.ask("c(m[3], m[1])")) == {"vote": ["right", "left"]}
    np.testing.assert_allclose(fit.draws("sum(m * c(-1, 0, 1))"), fit.draws("m[3] - m[1]"))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("contrast(cells)", "not clear which label"),
        ("contrast(m, arm)", 'no label "arm"'),
        ("contrast(m[1], vote)", "two or more labels"),
        ("contrast(expected(data), arm)", "differ in arm alone"),
        ('contrast(cells[1:5], vote, against = "mean")', "absent"),
        ("contrast(m, ratio = 2)", "will not do"),
        ("best(sigma)", "at least two rows"),
        ("best(data$arm)", "holds labels"),
        ('m[arm == "a"]', 'no label "arm"'),
        ('m[vote == "lefty"]', 'no label "lefty"'),
        ("m == c(1, 2, 3)", "a list has no meaning"),
        ("c(m, data$arm)", "holds labels"),
    ],
)
def test_mistakes(fit, question, message):
    with pytest.raises(UserError, match=message):
        fit.ask(question)


def test_a_hidden_question_is_only_a_step(study):
    shown = {"ask": "2 * step", "lead": True, "estimate": "mean"}
    fit = study("y ~ x", questions={"step": {"ask": "x", "hide": True}, "shown": shown, "plain": "x"})
    asked = answers_part(list(fit.answers().values()), fit.prepared.spec.report)["asked"]
    found = {name: (each["lead"], each["estimate"]) for name, each in asked.items()}
    assert found == {"shown": (True, "mean"), "plain": (False, "median")}


def test_each_label_has_a_column_that_clashes_with_none_and_runs_nothing(study):
    table = {"y": np.arange(12.0), "Mean": ["=1+1", "b"] * 6, "label_Mean": ["p", "q", "r"] * 4}
    questions = {"one": "means(Mean)", "two": "means(label_Mean)[1]"}
    answers = study("y ~ Mean + label_Mean", data=table, questions=questions).answers()
    rows = list(csv.DictReader(io.StringIO(questions_csv(list(answers.values())).decode())))
    found = [(row["label_label_Mean"], row["label_Mean"]) for row in rows]
    assert found == [("'=1+1", ""), ("b", ""), ("", "p")]
    assert float(rows[0]["mean"]) == answers["one"].summary.mean[0]
