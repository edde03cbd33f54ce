import numpy as np
import pytest

from imputation.studies import copies, hidden, imputed, least_squares

pytestmark = pytest.mark.filterwarnings("error")

FORMULA = "score ~ arm + (1 | person)"


def trial(people=40):
    """A person's first row has the arm, and the other four have the scores."""
    rng = np.random.default_rng(0)
    person, first = np.repeat(np.arange(people), 5), np.arange(5 * people) % 5 == 0
    arm = person % 2
    score = 6 * arm + rng.normal(size=people)[person] + rng.normal(size=len(person))
    return {"person": person, "arm": np.where(first, arm, np.nan), "score": np.where(first, np.nan, score)}


@pytest.mark.parametrize("people", [6, 40])
def test_a_value_given_once_is_carried_within_its_group_and_needs_no_imputing(people):
    prepared = imputed(trial(people), FORMULA)
    (model,) = prepared.models
    assert (model.table.columns["arm"].numbers == model.table.columns["person"].numbers % 2).all()
    assert (len(model.table), len(model.population)) == (4 * people, 5 * people)
    assert "carried" in prepared.notes[0] and "left out of the fit" in prepared.notes[1]


def test_a_group_with_no_value_gets_one_for_all_its_rows():
    columns = trial()
    columns["arm"][:30] = np.nan
    arms = np.array([d["arm"][:30].reshape(6, 5) for d in copies(columns, FORMULA)])
    assert (np.ptp(arms, axis=2) == 0).all() and np.mean(arms[:, :, 0] == np.arange(6) % 2) > 0.9


def test_a_rare_event_whose_few_repeats_agree_by_chance_is_not_carried():
    rng = np.random.default_rng(1)
    x = np.append([1, np.nan], hidden(np.zeros(38), 0.3, rng))
    prepared = imputed({"g": np.arange(40) // 2, "x": x, "y": rng.normal(size=40)}, "y ~ x + (1 | g)")
    assert not prepared.completion.gaps.constant_in


@pytest.mark.parametrize("kind", ["number", "logical"])
def test_many_small_groups_keep_their_spread_and_the_slope_within_them(kind):
    rng = np.random.default_rng(5)
    group = np.repeat(np.arange(300), 5)
    x = rng.normal(size=300)[group] + rng.normal(size=1500)
    x = 1.0 * (x > 0) if kind == "logical" else x
    y = 2 * x + 2 * rng.normal(size=300)[group] + rng.normal(size=1500)

    def figures(x):
        within_x, within_y = (a - a.reshape(-1, 5).mean(axis=1)[group] for a in (x, y))
        return [least_squares(within_y, within_x)[0][1], within_x.var(), x.var() - within_x.var()]

    filled = copies({"x": hidden(x, 0.3, rng), "y": y, "group": group}, "y ~ x + (1 | group)", count=5)
    assert np.mean([figures(d["x"]) for d in filled], axis=0) == pytest.approx(figures(x), rel=0.1)


def test_a_missing_group_among_many_is_one_that_suits_its_row():
    rng = np.random.default_rng(6)
    town, altitudes = rng.integers(60, size=1200), rng.normal(size=60)
    data = {"town": hidden(town, 0.2, rng), "y": altitudes[town] + 0.3 * rng.normal(size=1200)}
    gaps = np.isnan(data["town"])
    drawn = np.array([d["town"][gaps] for d in copies(data, "y ~ (1 | town)", count=5)], dtype=int)
    assert np.std(data["y"][gaps] - altitudes[drawn]) == pytest.approx(0.3, rel=0.1)


def test_a_missing_school_comes_from_the_pupil_and_a_row_with_no_pupil_is_left_out():
    rng = np.random.default_rng(7)
    pupil = np.arange(120) // 4
    columns = {"pupil": 1.0 * pupil, "school": 1.0 * (pupil // 5), "y": rng.normal(size=120)}
    columns["school"][[1, 50]] = columns["pupil"][77] = np.nan
    prepared = imputed(columns, "y ~ (1 | school) + (1 | pupil)")
    (model,) = prepared.models
    assert prepared.completion.dropped == {"pupil": 1}
    assert (model.table.columns["school"].numbers == np.delete(pupil, 77) // 5).all()


@pytest.mark.parametrize("kind", ["arm", "number"])
def test_a_large_groups_value_is_as_uncertain_as_its_effect_makes_it(kind):
    """Each group's mean is known, and is its value plus an effect. Bayes' rule gives the value from that."""
    rng = np.random.default_rng(8)
    x = np.arange(120) % 2 * 2.0 - 1 if kind == "arm" else rng.normal(size=120)
    means, group = x + rng.normal(size=120), np.repeat(np.arange(120), 8)
    columns = {"g": group, "x": np.where(group < 30, np.nan, x[group]), "y": rng.normal(means[group], 0.1)}
    priors = {"Intercept": "normal(0, 0.01)", "x": "constant(1)", "sd": "constant(1)"}
    filled = copies(columns, "y ~ 0 + Intercept + x + (1 | g)", count=40, priors=priors)
    drawn, known = np.array([d["x"][:240:8] for d in filled]), means[:30]
    centre, variance = (np.tanh(known), 1 - np.tanh(known) ** 2) if kind == "arm" else (known / 2, 0.5)
    assert np.sqrt(np.mean((drawn.mean(axis=0) - centre) ** 2)) < 0.25
    assert drawn.var(axis=0, ddof=1).mean() == pytest.approx(np.mean(variance), rel=0.25)
