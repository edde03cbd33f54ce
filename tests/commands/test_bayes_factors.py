from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bayescli.outputs.bayes_factors import factor_text
from projects import line_data, read_csv, write_data, write_spec

KNOWN = {"Intercept": "normal(10, 5)", "sigma": "constant(4)"}
COMMAND = ("compare", "null.yaml", "arm.yaml", "--bayes-factor")


def write_pair(**keys):
    write_spec("null.yaml", formula="y ~ 1", priors=KNOWN)
    write_spec("arm.yaml", **{"formula": "y ~ arm", "priors": KNOWN | {"arm": "normal(0, 2)"}, **keys})


def test_the_terminal_the_table_and_the_report_give_the_exact_factor(bayescli):
    write_pair()
    ran, folder = bayescli(*COMMAND), Path("outputs/compare/null_vs_arm")
    y, arm, shared = line_data()["y"] - 10, (line_data()["arm"] == "b") - 0.5, 25 + 16 * np.eye(60)
    null, effect = (stats.multivariate_normal(cov=shared + x * np.outer(arm, arm)).logpdf(y) for x in (0, 4))
    rows = {row["model"]: row for row in read_csv(folder / "bayes_factors.csv")}
    assert float(rows["null"]["log_marginal_likelihood"]) == pytest.approx(null, abs=0.01)
    assert float(rows["arm"]["probability"]) == pytest.approx(1 / (1 + np.exp(null - effect)), abs=0.003)
    factor = factor_text(-float(rows["null"]["log_bayes_factor"]))
    assert float(factor.replace(",", "")) == pytest.approx(np.exp(effect - null), rel=0.02)
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(f"{factor} times as probable under arm as under null" in text for text in (ran.stdout, page))
    assert "--bayes-factor" in page


def test_a_figure_from_failed_sampling_is_withheld(bayescli):
    write_pair(sampling={"draws": 10})
    ran = bayescli(*COMMAND, "--no-plots", status=3)
    assert "arm has no figure. Sampling the posterior failed its checks." in ran.stdout
    assert "times as probable" not in ran.stdout
    null, arm = read_csv("outputs/compare/null_vs_arm/bayes_factors.csv")
    assert (arm["log_marginal_likelihood"], arm["bayes_factor"], null["probability"]) == ("", "", "")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"priors": {"Intercept": "normal(10, 5)"}}, "has defaults for arm[b], sigma"),
        ({"priors": KNOWN | {"arm": "flat"}}, 'the flat prior of "arm"'),
        ({"formula": "y ~ arm + x", "dataset": {"path": "data.csv", "missing": "impute"}}, "imputed values"),
    ],
)
def test_refusals_come_before_sampling(bayescli, sampled, keys, message):
    write_data(columns=line_data() | {"x": np.append(np.nan, line_data()["x"][1:])})
    write_pair(**keys)
    assert message in bayescli(*COMMAND, status=2).stderr
    assert not sampled


@pytest.mark.parametrize(
    ("log", "text"),
    [
        (0, "1"),
        (np.log(12_345), "12,300"),
        (np.log(0.01234), "0.0123"),
        (np.log(9.99e6), "1.0e+07"),
        (-2000, "2.6e-869"),
    ],
)
def test_a_factor_of_any_size_is_written_out(log, text):
    assert factor_text(log) == text
