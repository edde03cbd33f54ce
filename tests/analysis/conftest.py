import pytest

from bayescli.spec.reader import read_spec
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import prepare
from projects import write_data, write_spec


@pytest.fixture
def fit_of(tmp_path):
    """`fit_of(columns, formula=...)` gives the prepared spec and its fits."""

    def fit(columns, prior_only=False, **keys):
        write_data(tmp_path / "data.csv", columns)
        prepared = prepare(read_spec(write_spec(tmp_path / "model.yaml", **keys)), prior_only)
        return prepared, Pool().start_fits(prepared.jobs)()

    return fit
