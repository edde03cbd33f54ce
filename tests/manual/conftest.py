import shutil

import pytest

from manual.pages import SPECS


@pytest.fixture
def specs(tmp_path):
    """A copy of specs/ in the working folder of the `bayescli` fixture."""
    return shutil.copytree(SPECS, tmp_path / "specs")
