"""The spec's `plots`."""

import subprocess
import sys

import numpy as np
import pytest

from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.language.values import numbers
from bayescli.outputs.plots.data import data_picture
from bayescli.outputs.plots.gallery import data_pictures, fit_pictures
from bayescli.spec.records import PlotSpec
from pictures.made import AWKWARD
from pictures.reading import faults_of, words_of

DRAWN = [
    ({"x": "y"}, "240 rows"),
    ({"x": "gappy", "color": "arm", "split": 5}, "24 rows with a missing value"),
    ({"x": "day", "facet": "awkward"}, "2021"),
    ({"kind": "density", "x": "y", "color": "x"}, " to "),
    ({"x": "site"}, "site 59"),
    ({"x": "long", "color": "awkward"}, "_hidden"),
    ({"x": "rating", "kind": "bars", "y": "won", "facet": "arm"}, "Share with won"),
    ({"x": "arm", "y": "y", "points": True, "split": 5}, "middle 50%"),
    ({"kind": "halfeye", "y": "region", "x": "y"}, "region 11"),
    ({"kind": "interval", "y": "long", "x": "y", "color": "arm"}, "number 2"),
    ({"x": "x", "y": "y", "color": "region"}, "region 11"),
    ({"x": "x", "y": "won", "bins": 6}, "in bins"),
    ({"x": "x", "y": "y", "facet": "region"}, "region 11"),
    ({"kind": "scatter", "x": "site", "y": "long"}, "site 0"),
    ({"kind": "curve", "x": "day", "y": "y", "color": "arm", "bins": 8, "points": True}, "treated"),
]

REFUSED = [
    ({"kind": "histogram"}, "no `x`"),
    ({"x": "yy"}, 'no column "yy"'),
    ({"kind": "histogram", "x": "arm"}, "holds no numbers"),
    ({"kind": "histogram", "x": "y", "y": "x"}, "`y` does not apply"),
    ({"x": "x", "y": "y", "lines": 3}, "`lines` does not apply"),
    ({"kind": "scatter", "x": "x"}, "needs `y`"),
    ({"kind": "halfeye", "x": "arm", "y": "long"}, "needs numbers"),
    ({"kind": "bars", "x": "arm", "y": "long"}, "no mean"),
    ({"x": "y", "facet": "site"}, "60 panels"),
]


def drawn(fits, plot):
    prepared = fits.prepared(plots={"picture": plot})
    return data_pictures(prepared.spec, prepared.dataset.table)[0]


@pytest.mark.parametrize(("plot", "says"), DRAWN)
def test_it_is_drawn_legibly(fits, plot, says):
    picture = drawn(fits, plot)
    assert says in words_of(picture)
    assert not faults_of(picture)


@pytest.mark.parametrize(("plot", "says"), REFUSED)
def test_a_wrong_plot_is_refused_before_sampling(fits, plot, says):
    with pytest.raises(UserError, match=says):
        fits.prepared(plots={"picture": plot})


def test_checking_loads_no_matplotlib():
    code = "import sys, bayescli.outputs.plots.gallery; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_bars_count_the_rows(fits):
    bars = drawn(fits, {"x": "choice"}).figure.axes[0].collections[0].get_paths()
    codes = fits.prepared().dataset.table.columns["choice"].codes
    assert [bar.vertices[:, 1].max() for bar in bars] == np.bincount(codes).tolist()


@pytest.mark.parametrize(("image", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_awkward_labels_stay_text_and_files_repeat(fits, image, start):
    first, second = (drawn(fits, {"x": "awkward"}) for _ in range(2))
    assert all(label in words_of(first) for label in AWKWARD)
    assert first.render(image).startswith(start)
    assert first.render(image) == second.render(image)
    assert b"<script>" not in first.render(image)


@pytest.mark.parametrize(
    ("centre", "spread"), [(0, 1e-9), (1e9, 1), (-3e7, 1e7), (0, 1e30), (2001, 0.01), (5, 0)]
)
def test_ticks_are_distinct_on_any_scale(centre, spread):
    values = numbers(np.random.default_rng(1).normal(centre, spread, 100))
    table = Table("", {"x": values}, np.arange(100))
    for plot in (PlotSpec(x=Located("x")), PlotSpec(x=Located("x"), y=Located("x"))):
        picture = data_picture("scale", plot, table)
        ticks = [tick.get_text() for tick in picture.figure.axes[0].get_xticklabels()]
        assert len(set(ticks)) == len(ticks) > 0
        assert not faults_of(picture)


def test_a_large_table_is_sampled():
    values = numbers(np.random.default_rng(1).normal(size=200_000))
    picture = data_picture(
        "large", PlotSpec(x=Located("x"), y=Located("x")), Table("", {"x": values}, np.arange(200_000))
    )
    assert len(picture.figure.axes[0].lines[0].get_xdata()) == 3000
    assert "random sample of 3,000" in words_of(picture)


@pytest.mark.parametrize("family", ["cumulative", "categorical"])
def test_an_outcome_has_the_same_colours_as_in_answers(fits, family):
    results = fits.results(
        formula="rating ~ arm",
        family=family,
        newdata={"arms": {"grid": {"arm": "all"}}},
        questions={"q": {"ask": "expected(arms)", "plot": {"x": "arm", "color": "rating"}}},
        plots={"p": {"kind": "bars", "x": "arm", "color": "rating"}},
    )
    answer, data = ([key.get_color() for key in each.figure.artists] for each in fit_pictures(results)[:2])
    assert answer == data and len(set(data)) > 2
