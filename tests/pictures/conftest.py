import pytest

from pictures.made import Fits


@pytest.fixture(scope="session")
def fits(tmp_path_factory):
    return Fits(tmp_path_factory.mktemp("pictures"))
