import shutil
import tempfile

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.model import large_blocks
from bayescli.model.large_blocks import new_block, precision_for, release, some_draws, store


@pytest.fixture
def on_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(large_blocks, "_MOST_BYTES_HELD", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_block_on_disk_keeps_its_values_when_released(on_disk):
    values, block = np.random.default_rng(1).normal(size=(300, 400)), new_block(300, 400)
    assert not block.flags.owndata
    store(block, slice(0, 150), values[:, :150])
    store(block, slice(150, None), values[:, 150:])
    release(block[5:, ::2].T)
    np.testing.assert_array_equal(block, values)
    np.testing.assert_array_equal(some_draws(block, slice(1, None, 7)), values[:, 1::7])


def test_a_block_on_disk_leaves_no_file(on_disk, tmp_path):
    new_block(300, 400)[:] = 1
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_reported_before_any_draw(on_disk, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(UserError, match="TMPDIR"):
        new_block(300, 400)


@pytest.mark.parametrize(
    ("lines", "largest", "least_sd", "precision"),
    [
        (10_000, 5, 0.1, np.float32),
        (100, 5, 0.1, np.float64),
        (10_000, 1e6, 0.1, np.float64),
        (10_000, 1e-20, 1e-21, np.float64),
        (10_000, 1e21, 1e20, np.float64),
        (10_000, np.nan, 0.1, np.float64),
    ],
)
def test_single_precision_is_only_for_large_blocks_that_it_can_hold(lines, largest, least_sd, precision):
    assert precision_for(lines, 4000, largest, least_sd) is precision
