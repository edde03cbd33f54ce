"""mm(), gr() and car(): their priors, posteriors and refusals, against dense algebra."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayescli.analysis.comparison.cross_validation import held_out_scores
from bayescli.engine_records import Draws
from bayescli.engines.embedded import Embedded
from bayescli.errors import UserError
from bayescli.fitting.identity import fit_key
from bayescli.fitting.sampling import fit_model
from bayescli.model.program import plain_program, posterior_of
from bayescli.spec.reader import read_spec
from bayescli.spec.records import Sampling
from bayescli.workflow.stored.cache import record_of, spec_key_of
from modelling import model_of, prepared_of, study
from terms.matrices import write_matrix

PLACES = np.arange(10)  # the study's pupils are the first 8
RELATED = 0.7 ** abs(PLACES - PLACES[:, None]) * np.sqrt(np.outer(1 + PLACES, 1 + PLACES))
RING = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
RING[0, 4] = RING[4, 0] = 1
SHUFFLE = np.random.default_rng(0).permutation(10)


@pytest.fixture
def matrix(tmp_path):
    def keys(values, name="A", order=SHUFFLE):
        path = write_matrix(tmp_path / "m.csv", values[np.ix_(order, order)], [f"{n:02}" for n in order])
        return {"matrices": {name: str(path)}}

    return keys


def prior_covariance(model, **fixed):
    """Of the reported effects, which are linear in the standardised ones."""
    built = Embedded(plain_program(model))
    start = {**built.program.start, **fixed}
    units = np.eye(np.size(start["z_1"])).reshape(-1, *np.shape(start["z_1"]))
    each = [built.constrain(built.unconstrain({**start, "z_1": z})) for z in units]
    variables = {name: np.array([[values[name] for values in each]]) for name in each[0]}
    root = posterior_of(model, built.program, Draws(variables, {"lp__": np.zeros((1, len(each)))})).blocks[
        "r_1"
    ]
    return root @ root.T


def test_related_slopes_have_the_kronecker_covariance(matrix):
    model = model_of(
        study(), "y ~ x + (x | gr(pupil, cov = A))", priors={"sd": "normal(0, 1)"}, keys=matrix(RELATED)
    )
    found = prior_covariance(model, sd_1=np.array([2, 0.5]), L_1=np.linalg.cholesky([[1, 0.6], [0.6, 1]]))
    assert_allclose(found, np.kron([[4, 0.6], [0.6, 0.25]], RELATED), atol=1e-10)
    assert model.layout["r_1"].names[7:11:3] == ("Intercept|pupil[7]", "x|pupil[0]")


def test_areas_have_the_covariances_of_icar_and_bym2(matrix):
    inverse = np.linalg.pinv(np.diag(RING.sum(axis=1)) - RING)
    icar = model_of(study(), 'y ~ car(W, gr = pupil, type = "icar")', keys=matrix(RING, "W"))
    assert_allclose(prior_covariance(icar, sd_1=np.array([2.0])), 4 * inverse, atol=1e-10)
    bym2 = model_of(study(), "y ~ car(W, gr = pupil)", keys=matrix(RING, "W"))
    mixed = 0.7 * np.eye(10) + 0.3 * inverse / np.prod(np.diag(inverse)) ** 0.1
    found = prior_covariance(bym2, sd_1=np.array([2.0]), rhocar_1=np.array([0.3]))
    assert_allclose(found, 4 * mixed, atol=1e-10)
    assert {"sdcar", "rhocar", "car|pupil[3]"} <= set(bym2.names)


def test_groups_without_rows_are_conditional_on_the_others(matrix):
    """With the scales fixed the posterior is normal. Pupil 7 is held out, and 8 and 9 never had rows."""
    priors, columns = {"sd": "constant(0.8)", "sigma": "constant(1)"}, study()
    whole = model_of(columns, "y ~ 0 + (1 | gr(pupil, cov = A))", priors=priors, keys=matrix(RELATED))
    held = columns["pupil"] == 7
    fit = fit_model(whole.on(whole.table.take(~held)), Sampling(), threads=1)
    z = np.eye(10)[columns["pupil"][~held]]
    covariance = np.linalg.inv(np.linalg.inv(0.64 * RELATED) + z.T @ z)
    mean, sd = covariance @ z.T @ columns["y"][~held], np.sqrt(np.diag(covariance))
    draws = fit.posterior.blocks["r_1"]
    assert_allclose((draws.mean(axis=1) - mean) / sd, 0, atol=0.08)
    assert_allclose(draws.std(axis=1) / sd, 1, atol=0.08)
    scores, means = held_out_scores(fit, whole.rows.take(held), np.random.default_rng(1))
    variance = 1 + sd[7] ** 2
    assert_allclose(means, mean[7], atol=0.08 * sd[7])
    assert_allclose(
        scores, -((columns["y"][held] - mean[7]) ** 2 / variance + np.log(2 * np.pi * variance)) / 2, atol=0.1
    )


def test_the_hashes_follow_a_matrixs_contents_and_not_its_order(matrix):
    def hashes(values, order):
        prepared = prepared_of(study(), "y ~ (1 | gr(pupil, cov = A))", keys=matrix(values, order=order))
        return fit_key(prepared.model, Sampling()), spec_key_of(prepared), record_of(prepared)["data"]

    changed = RELATED + np.diag(PLACES == 9)
    assert hashes(RELATED, SHUFFLE) == hashes(RELATED, PLACES)
    assert not set(hashes(RELATED, PLACES)) & set(hashes(changed, PLACES))


@pytest.mark.parametrize(
    "source",
    [
        "/home/ann/SESAME/m.csv",
        {"pairs": "~/SESAME/m.csv"},
        {"pairs": {"url": "https://me:SESAME@host.test/m.csv"}},
    ],
)
def test_where_a_matrix_is_kept_stays_private(tmp_path, source):
    (path := tmp_path / "a.yaml").write_text(
        json.dumps({"dataset": "d.csv", "formula": "y ~ x", "matrices": {"A": source}})
    )
    merged = read_spec(path).merged
    assert "m.csv" in merged and "SESAME" not in merged


def test_each_term_has_names_and_priors_of_its_own(matrix):
    formula = "y ~ (1 | gr(pupil, cov = A)) + (1 | pupil)"
    formula += " + (x | gr(school, by = school < 2)) + (1 | mm(item, dose))"
    priors = {
        "sd(Intercept|gr(pupil, cov = A))": "exponential(1)",
        "sd(Intercept|pupil)": "exponential(2)",
        "sd(|school)": "exponential(3)",
        "sd(x|school)": "exponential(4)",
        "sd(x:school<2[TRUE]|school)": "exponential(5)",
        "sd(Intercept|mm(item,dose))": "exponential(6)",
    }
    lines = model_of(study(), formula, priors=priors, keys=matrix(RELATED)).prior_lines
    assert {line.parameter: int(line.prior[-2]) for line in lines if not line.is_default} == {
        "sd(Intercept|gr(pupil,cov=A))": 1,
        "sd(Intercept|pupil)": 2,
        "sd(Intercept:school<2[FALSE]|school)": 3,
        "sd(Intercept:school<2[TRUE]|school)": 3,
        "sd(x:school<2[FALSE]|school)": 4,
        "sd(x:school<2[TRUE]|school)": 5,
        "sd(Intercept|mm(item,dose))": 6,
    }


def test_the_default_prior_follows_the_matrixs_units(matrix):
    def spread(values):
        return (
            model_of(study(), "y ~ (1 | gr(pupil, cov = A))", keys=matrix(values))
            .layout["sd_1"]
            .priors[0]
            .spread
        )

    assert spread(100 * RELATED) == pytest.approx(spread(RELATED) / 10)


@pytest.mark.parametrize(
    ("terms", "given", "message"),
    [
        ("(1 | gr(pupil, cov = B))", RELATED, 'no matrix "B"'),
        ("(1 | pupil)", RELATED, 'no formula uses the matrix "A"'),
        ("(1 | gr(arm, cov = A))", RELATED, 'A lacks "a", "b", "c" of arm'),
        ("(1 | gr(pupil:item, cov = A))", RELATED, "one column of groups"),
        ("(1 | gr(pupil, cov = A, by = arm))", RELATED, "both by and cov"),
        ('(1 | gr(pupil, cov = "A"))', RELATED, "not the name of a matrix"),
        ("(1 | gr(pupil, cov = A)) + (x | gr(pupil, cov = A))", RELATED, "Intercept varies twice"),
        ("x:car(A, gr = pupil)", RING, "can only be added"),
        ('car(A, gr = pupil, type = "escar")', RING, "no type"),
        ("(1 | gr(pupil, by = arm))", None, 'the pupil "0" is under "a", "b", "c" of arm'),
        ("(1 | gr(school, by = school < 1))", None, 'only one group where school<1 is "TRUE"'),
        ("(1 | school) + (1 | gr(school, by = school < 2))", None, "varies twice"),
        ("gr(school)", None, "belongs in a group term"),
        ("(1 | arm:mm(school, item))", None, "cannot be nested or crossed"),
        ("(1 | mm(school))", None, "from 2 to"),
        ("(1 | mm(school, itme))", None, 'no column "itme"'),
        ("(1 | mm(school, item, weights = w))", None, "a weight for each of its 2 members"),
        ("(1 | mm(school, item, weights = cbind(w, z)))", None, "z is missing, negative or infinite in rows"),
        ("(1 | mm(school, item, weights = cbind(dose, 0)))", None, "no member has a weight in rows"),
        ("(1 | mm(school, ifelse(z > 0, item, NA)))", None, "is missing, but has a weight, in rows"),
    ],
)
def test_refusals(matrix, terms, given, message):
    with pytest.raises(UserError, match=message):
        model_of(study(), f"y ~ x + {terms}", keys=None if given is None else matrix(given))


def test_numbers_cannot_choose_between_two_spellings(tmp_path):
    path = write_matrix(tmp_path / "m.csv", np.eye(5), ["0", "1", "01", "2", "3"])
    with pytest.raises(UserError, match='cannot tell "01", "1" of A apart'):
        model_of(study(), "y ~ (1 | gr(school, cov = A))", keys={"matrices": {"A": str(path)}})


def test_a_note_gives_a_diagonal_that_is_not_one(matrix):
    def notes(size):
        keys = matrix(size * 0.7 ** abs(PLACES - PLACES[:, None]))
        return " ".join(prepared_of(study(), "y ~ (1 | gr(pupil, cov = A))", keys=keys).notes)

    assert "The diagonal of A is about 52," in notes(52)
    assert "diagonal" not in notes(1)
