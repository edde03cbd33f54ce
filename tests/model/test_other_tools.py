"""What users of brms, mgcv and survival write out of habit."""

import pytest

from bayescli.dataset.newdata import cases_from_file
from bayescli.errors import NOWHERE, UserError
from bayescli.spec.tables import Source
from modelling import model_of, prepared_of, study


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ arma(x, p = 1, q = 1)", "Use ar(time"),
        ("y ~ te(x, z)", "Use t2("),
        ("y ~ x + strata(school)", "one baseline hazard"),
        ("y | bhaz(gr = school) ~ x", "one baseline hazard"),
        ("bf(y ~ x) + bf(z ~ x) + set_rescor(FALSE)", "outcomes: ["),
        ("y ~ fourrier(x, 1)", 'Did you mean "fourier"?'),
        ("y ~ gp(x, scale = TRUE)", "own units"),
    ],
)
def test_a_refusal_names_what_to_write(formula, advice):
    with pytest.raises(UserError) as raised:
        model_of(study(), formula)
    assert advice in raised.value.remedy


def test_a_process_may_say_that_it_is_unscaled():
    plain, stated = (model_of(study(), f"y ~ gp(x{more})").start for more in ("", ", scale = FALSE"))
    assert all((plain[key] == stated[key]).all() for key in plain)


@pytest.mark.parametrize(
    ("terms", "is_label"),
    [("(x | pupil)", True), ("ar(t, gr = pupil)", True), ("pupil + (1 | pupil)", False), ("pupil", False)],
)
def test_a_new_group_may_be_called_999(tmp_path, terms, is_label):
    (path := tmp_path / "new.csv").write_text("pupil,x,t\n999,1,1\n")
    dataset = prepared_of({**study(), "t": [n // 8 for n in range(96)]}, f"y ~ {terms}").dataset
    assert ("pupil" in cases_from_file(Source(NOWHERE, path), dataset).table.sound_columns) == is_label
