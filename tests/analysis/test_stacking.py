from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.comparison.cross_validation import deal_groups, deal_rows
from bayescli.analysis.comparison.standings import is_clear, stacking_weights, standings
from bayescli.errors import Located, UserError


def test_models_that_explain_different_rows_are_weighed_by_their_shares():
    explains = np.repeat(np.eye(3), [50, 30, 20], axis=1)
    assert stacking_weights(np.where(explains, -1, -np.inf)) == pytest.approx([0.5, 0.3, 0.2], abs=1e-6)


def test_weights_agree_with_a_search_and_copies_share_theirs():
    y = np.random.default_rng(0).standard_t(3, 500)
    narrow, wide, useless = (stats.norm.logpdf(y, *each) for each in ((0, 1), (0, 3), (40, 1)))
    grid = np.linspace(0, 1, 10_001)[:, None]
    best = grid[np.log(grid * np.exp(narrow) + (1 - grid) * np.exp(wide)).sum(axis=1).argmax(), 0]
    found = stacking_weights(np.stack([narrow, narrow, wide, useless]))
    assert found == pytest.approx([best / 2, best / 2, 1 - best, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("difference", "se", "clear"),
    [(-3.9, 0.1, False), (-7, 3.8, False), (-4.1, 2, True)],
)
def test_a_small_or_uncertain_difference_is_none(difference, se, clear):
    assert is_clear(difference, se) == clear


def test_folds_hold_each_scored_row_once_and_groups_whole():
    rng, scored, groups = np.random.default_rng(0), np.arange(103) >= 3, np.arange(103) // 4
    by_row = [fold.rows for fold in deal_rows(1.0 * scored, rng)]
    by_group = [fold.rows for fold in deal_groups(groups, 1.0 * scored, rng)]
    assert [len(fold) for fold in by_row] == [10] * 10
    assert np.sort(np.concatenate(by_row)).tolist() == list(range(3, 103))
    assert np.sort(np.concatenate(by_group)).tolist() == list(range(103))
    assert sum(len(np.unique(groups[fold])) for fold in by_group) == 26


def test_a_row_that_a_model_finds_impossible_is_named():
    candidate = SimpleNamespace(
        elpd=np.array([-1, -np.inf]), spec=SimpleNamespace(formulas=[Located("y ~ x")])
    )
    with pytest.raises(UserError, match="held-out rows: 8"):
        standings([candidate], np.array([3, 8]), np.ones(2), None)
