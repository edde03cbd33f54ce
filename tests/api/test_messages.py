"""What Python's caller is told."""

import traceback
import warnings

import numpy as np
import pytest

import bayescli as api
from bayescli.api.wording import in_python


def test_a_remedy_names_arguments_and_the_traceback_is_short(line, frame, tmp_path):
    with pytest.raises(api.UserError, match='add missing="keep"') as caught:
        line.predict({"x": [1, np.nan], "arm": "a"})
    assert "".join(traceback.format_exception(caught.value)).count('  File "') <= 4
    with pytest.raises(api.UserError, match=r'^horizon: .*\nGive cv="time:COLUMN" too'):
        api.compare({"a": line, "b": line}, horizon=2)
    line.save(tmp_path / "draws.nc")
    loaded = api.load(tmp_path)
    for call in (loaded.loo, lambda: loaded.ask("means(arm)")):
        with pytest.raises(api.UserError, match="not a loaded one"):
            call()


@pytest.mark.parametrize(
    ("command", "python"),
    [
        ("Use --cv group:school.id.", 'Use cv="group:school.id".'),
        ("--cv 'time:the day' --horizon N, for", 'cv="time:the day" horizon=N, for'),
        ("Give a shorter --horizon, or --origins 3.", "Give a shorter horizon, or origins=3."),
        ("Add --no-filter to", "Add no_filter=True to"),
    ],
)
def test_options_as_arguments(command, python):
    assert in_python(command) == python


def test_dropped_rows_and_far_cases_are_warned_of(line, frame):
    frame.iloc[:7, 0] = np.nan
    with pytest.warns(api.DataWarning, match=r"drops 7 of 60 rows .*\(x: 7\)") as caught:
        api.fit({"formula": "y ~ x"}, frame)
    assert caught[0].filename == __file__
    with pytest.warns(api.DataWarning, match="x lies far outside"):
        line.predict({"x": 100, "arm": "a"})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "empty in 7 rows" in line.predict(frame, missing="keep").attrs["notes"][0]


def test_text_has_no_escape_codes_and_whole_labels_no_point(line):
    assert "Parameters" in str(line) and "\x1b" not in str(line)
    assert [*map(str, line.answers["at"].summary().index.get_level_values("x"))] == ["1", "2"]
