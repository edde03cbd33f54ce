"""The checks in results.json, and what they leave alone."""

import numpy as np
import pytest

from bayescli.errors import UserError
from modelling import prepared_of
from projects import line_data, read_json, write_data, write_spec


def test_a_failed_check_is_recorded_and_changes_no_exit_status(bayescli):
    columns = line_data()
    write_data(columns=columns | {"y": columns["y"] + (columns["x"] - 5) ** 2})
    bayescli("fit", write_spec(), "--no-plots")
    [check] = read_json("outputs/line/results.json")["checks"]
    assert (check["name"], check["about"], check["passed"]) == ("shape", "x", False)
    assert check["try"] == "formula: y ~ s(x) + arm"
    assert check["figures"]["rows"] == 60
    bayescli("verify", "line.yaml", "--seed", "2")


@pytest.mark.parametrize(("time", "problem"), [("arm", "holds labels"), ("dya", 'no column "dya"')])
def test_a_wrong_time_is_refused_before_sampling(time, problem):
    with pytest.raises(UserError, match=problem):
        prepared_of(line_data() | {"day": np.arange(60)}, "y ~ x", keys={"checks": {"time": time}})
