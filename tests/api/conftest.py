import pandas as pd
import pytest

import bayescli as api
from projects import line_data


@pytest.fixture(scope="session")
def _frame():
    frame = pd.DataFrame(line_data())
    return frame.set_axis([f"case {60 - n}" for n in range(len(frame))])


@pytest.fixture
def frame(_frame):
    return _frame.copy()


@pytest.fixture(scope="session")
def line(_frame):
    spec = {
        "formula": "y ~ x + arm",
        "newdata": {"some": {"x": [1, 2], "arm": "a"}},
        "questions": {"steep": "x > 2", "at": "predicted(some)"},
    }
    return api.fit(spec, _frame, seed=3)
