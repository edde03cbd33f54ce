from pathlib import Path

import pytest

from bayescli.dataset.files import read_table
from bayescli.errors import NOWHERE
from bayescli.spec.tables import Source

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the reference data are not beside the checkout")


@pytest.mark.filterwarnings("ignore:Missing constructor")
@pytest.mark.parametrize("name", ["trains", "nhanes", "kenya"])
def test_r_files_agree_with_the_full_conversion_by_rdata(cells, name):
    import rdata

    frame = rdata.read_rda(DATA / f"{name}.rda", default_encoding="utf-8")[name]
    table = read_table(Source(NOWHERE, DATA / f"{name}.rda"))
    assert list(table.columns) == list(frame)
    for column, series in frame.items():
        expected = series.map({True: "TRUE", False: "FALSE"}) if series.dtype == "boolean" else series
        assert cells(table, column) == expected.astype(object).where(series.notna(), None).tolist()
