import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from projects import read_csv, write_data, write_spec

ARMS = {"rows": {"arm": ["control", "treated"]}}
QUICK = {"chains": 2, "draws": 500}
CLAIM = ("--success", "arm[treated] > 0")
ASSUMED = ("--assume", "Intercept=3", "--assume", "arm[treated]=1", "--assume", "sigma=2")


def test_two_groups_have_the_power_of_the_t_test(bayescli):
    write_spec("trial.yaml", dataset=ARMS, formula="score ~ arm", sampling=QUICK)
    ran = bayescli("power", "trial.yaml", "--rows", "60", *CLAIM, *ASSUMED, "--simulations", 150, "--json")
    (found,) = json.loads(ran.stdout)["sizes"]
    exact = stats.nct(58, 0.5 * np.sqrt(60 / 4)).sf(stats.t(58).ppf(0.95))
    assert abs(found["power"] - exact) < 3 * np.sqrt(exact * (1 - exact) / 150)
    interval = stats.binomtest(found["successes"], 150).proportion_ci(method="wilson")
    assert (found["lower"], found["upper"]) == pytest.approx(tuple(interval))
    assert (found["rows"], found["failed"]) == (60, 0)
    (row,) = read_csv("outputs/power/trial/power.csv")
    assert float(row["power"]) == found["power"]
    assert Path("outputs/power/trial/plots/power.png").read_bytes().startswith(b"\x89PNG")


def test_a_pilots_fit_gives_what_is_not_assumed_and_the_claim_may_use_questions(bayescli):
    tables = {name: {"from": "data", "set": {"arm": name}} for name in "ab"}
    write_spec(newdata=tables, questions={"gain": "mean(expected(b) - expected(a))"}, sampling=QUICK)
    command = "power", "line.yaml", "--from", "fit", "--rows", "30", "--simulations", 20, "--no-plots"
    assert " 100.0% " in bayescli(*command, "--success", "gain > 1").stdout
    null = bayescli(*command, "--success", "gain > 1", "--assume", "arm[b]=0").stdout
    assert "30   0.0% " in null
    assert "rates of false alarms" in null


def test_studies_that_cannot_be_analysed_count_as_no_success(bayescli):
    """Nine rows from these twelve lack the only one of arm c one time in four."""
    write_spec(dataset={"rows": {"arm": [*"aaaaaabbbbbc"]}}, formula="y ~ arm", sampling=QUICK)
    assumed = [x for each in ("Intercept=0", "arm[b]=0", "arm[c]=30", "sigma=1") for x in ("--assume", each)]
    command = "--rows", "9", "--success", "arm[c] > 0", "--simulations", 30, "--no-plots", "--json"
    ran = bayescli("power", "line.yaml", *command, *assumed, status=3)
    document = json.loads(ran.stdout)
    (found,) = document["sizes"]
    assert 0 < found["failed"] == 30 - found["successes"]
    assert any("of the studies failed" in note and "arm[c]" in note for note in document["notes"])
    assert "do not rely on the power for 9 rows" in ran.stderr


SERIES = {"rows": {"arm": ["control", "treated"] * 3, "day": [*range(6)], "w": [1, 2] * 3}}


@pytest.mark.parametrize(
    ("keys", "arguments", "message"),
    [
        ({}, (), "nothing says what to simulate for Intercept, arm[treated], sigma"),
        ({"priors": {"sigma": "flat"}}, ASSUMED[:4], "nothing says what to simulate for sigma"),
        ({"priors": {"slopes": "constant(0.5)"}}, ASSUMED, "would already know that arm[treated] is 0.5"),
        ({}, ("--assume", "sigma=0"), "sigma must be above 0"),
        ({}, ("--assume", "sigma=normal(1, 1)"), "sigma must be above 0"),
        ({}, ("--assume", "sigma"), "does not give a parameter and its value"),
        ({}, ("--assume", "sigm=1"), 'no parameter "sigm"'),
        ({}, (*ASSUMED, "--success", "sigma"), "not a claim"),
        ({}, (*ASSUMED, "--success", "expected(data) > 0"), "makes 2 claims"),
        ({}, (*ASSUMED, "--rows", "1,000"), "give whole numbers"),
        ({}, (*ASSUMED, "--grow", "arm"), "no column of groups"),
        ({}, (*ASSUMED, "--follow-up", "3"), "no censored outcome"),
        ({}, (*ASSUMED, "--from", "fit"), 'no column "score"'),
        ({"family": "cumulative"}, (), "score"),
        ({"formula": "score | cens(lost) ~ arm"}, ASSUMED, "--follow-up"),
        ({"dataset": SERIES, "formula": "score | weights(w) ~ arm"}, ASSUMED, "weights()"),
        ({"dataset": SERIES, "formula": "score ~ arm + ar(day)"}, ASSUMED, "cannot be lengthened"),
        ({"dataset": SERIES, "formula": "score ~ arm + (1 | w)"}, ("--rows", "3"), "would make 1 group of w"),
        ({"formula": "y ~ arm + lag(y, time = t)", "dataset": "data.csv"}, (), "made from the outcome y"),
    ],
)
def test_refusals(bayescli, keys, arguments, message):
    write_data(columns={"y": [1, 3, 2, 5, 4], "t": range(5), "arm": [*["control", "treated"] * 2, "control"]})
    write_spec(**{"dataset": ARMS, "formula": "score ~ arm", **keys})
    ran = bayescli("power", "line.yaml", "--rows", "40", *CLAIM, *arguments, status=2)
    assert message in ran.stderr
    assert not Path("outputs/power").exists()
