"""Known, new, typical and average groups under mm(), gr() and car()."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayescli.errors import UserError
from terms.matrices import write_matrix

LABELS = [f"g{n}" for n in range(7)]  # the study has no g6
MEMBERS = {
    "k": [1, 2, 3, 4],
    "x": [1, 2, 3, 4],
    "a": ["p", "q", "r", "p"],
    "b": ["q", "", "r", ""],
    "u": [1, 5, 1, 1],
    "v": [3, 0, 1, ""],
}
MM = "k ~ 0 + (x || mm(a, b, weights = cbind(u, v)))"


def table(groups, **rows):
    return {"rows": rows, "groups": groups}


def test_a_row_gets_the_weighted_mean_of_its_members(study):
    fit = study(MM, "poisson", data=MEMBERS)
    effects = np.array([[fit[f"{name}|mm(a,b)[{g}]"] for g in "pqr"] for name in ("Intercept", "x")])
    shares = np.array([[0.25, 0.75, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]])
    wanted = shares @ effects[0] + np.c_[MEMBERS["x"]] * (shares @ effects[1])
    assert_allclose(fit.draws("log(expected(data))"), wanted)


def test_unseen_members_are_one_group_for_each_label(study):
    rows = {"x": 0, "a": ["s", "s", "t", "p"], "b": ["t", "s", "s", "s"], "u": 1, "v": 3}
    newdata = {name: table(name, **rows) for name in ("new", "average", "typical")}
    newdata |= {"unnamed": table("average", x=0, u=1, v=3), "anyone": table("average", x=0)}
    fixed = {"sd(Intercept|mm(a,b))": 1, "Intercept|mm(a,b)[p]": 0}
    fit = study(MM, "poisson", data=MEMBERS, newdata=newdata, fixed=fixed, draws=20_000)
    shares = np.array([[0.25, 0.75], [1, 0], [0.75, 0.25], [0.75, 0]])
    assert_allclose(np.cov(fit.draws("log(expected(new))")), shares @ shares.T, atol=0.035)
    assert_allclose(fit.draws("log(expected(average))")[:, 0], (shares**2).sum(axis=1) / 2, rtol=1e-5)
    assert_allclose(fit.draws("expected(typical)"), 1)
    assert_allclose(fit.draws("log(expected(unnamed))"), 0.625 / 2, rtol=1e-5)
    assert_allclose(fit.draws("log(expected(anyone))"), 1 / 2, rtol=1e-5)


def test_a_label_places_a_new_group_and_moves_no_known_one(study):
    rows = table("average", g=["g0", "g0", "g5", "other", "other"], late=[0, 1, 0, 0, 1])
    fixed = {"sd(Intercept:late[0]|g)": 0.5, "sd(Intercept:late[1]|g)": 1}
    data = {"k": [1, 2, 3, 4], "g": ["g0", "g1", "g4", "g5"], "late": [0, 0, 1, 1]}
    fit = study("k ~ 0 + (1 | gr(g, by = late))", "poisson", data=data, newdata={"t": rows}, fixed=fixed)
    first, last, ones = fit["Intercept:late[0]|g[g0]"], fit["Intercept:late[1]|g[g5]"], np.ones(200)
    assert_allclose(fit.draws("log(expected(t))"), [first, first, last, ones / 8, ones / 2], rtol=1e-5)


def test_a_label_of_the_matrix_is_known_and_any_other_has_the_typical_variance(study, tmp_path):
    matrices = {"A": write_matrix(tmp_path / "m.csv", 3 * np.eye(7) + 1, LABELS).name}
    formula, newdata = "k ~ 0 + (1 | gr(g, cov = A))", {"t": table("average", g=["g6", "other"])}
    fit = study(formula, "poisson", matrices=matrices, newdata=newdata, fixed={"sd(Intercept|g)": 0.5})
    assert_allclose(fit.draws("log(expected(t))"), [fit["Intercept|g[g6]"], np.full(200, 0.5)], rtol=1e-5)
    with pytest.raises(UserError, match='"other", which the fit never saw'):
        study(
            formula,
            "poisson",
            matrices=matrices,
            newdata={"t": {"g": "other"}},
            questions={"q": "expected(t)"},
        )
