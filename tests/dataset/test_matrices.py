"""Square tables and lists of neighbours, as people save them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayescli import limits
from bayescli.dataset.matrices import read_matrix
from bayescli.errors import NOWHERE, UserError
from bayescli.spec.records import MatrixSpec
from bayescli.spec.tables import Source
from bayescli.terms.covariances import as_covariance, as_neighbours, spatial_covariance

COVARIANCE = np.array([[1, 0.5, 0.2], [0.5, 2, 0], [0.2, 0, 3]])
CHAIN = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.fixture
def read(tmp_path):
    def of_text(text, pairs=False, **options):
        (path := tmp_path / "m.csv").write_text(text.replace("/", "\n") + "\n")
        return read_matrix("A", MatrixSpec(Source(NOWHERE, path, **options), pairs))

    return of_text


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('"","a","b","c"/"a",1,0.5,0.2/"b",0.5,2,0/"c",0.2,0,3', "a b c"),
        ("id,c,a,b/b,0,0.5,2/a,0.2,1,0.5/c,3,0.2,0", "a b c"),
        ('"a" "b" "c"/"a" 1 0.5 0.2/"b" 0.5 2 0/"c" 0.2 0 3', "a b c"),
        (";a;b;c/a;1;0,5;0,2/b;0,5;2;0/c;0,2;0;3", "a b c"),
        (",a,b,c/a,1,,/b,0.5,2,/c,0.2,0,3", "a b c"),
        (",a,b,c/a,1,0.5,0.2/b,NA,2,0/c,NA,NA,3", "a b c"),
        (",a,b,c/a,1/b,0.5,2/c,0.2,0,3", "a b c"),
        (",10,1.0,2/01,0.2,1,0.5/02,0,0.5,2/10,3,0.2,0", "01 02 10"),
        ("0,1,2,3/1,1,0.5,0.2/2,0.5,2,0/3,0.2,0,3", "1 2 3"),
        (",X1,a.b,NA/1,1,0.2,0.5/NA,0.5,0,2/a-b,0.2,3,0", "1 NA a-b"),
        (",id,a,b,c/1,a,1,0.5,0.2/2,b,0.5,2,0/3,c,0.2,0,3", "a b c"),
    ],
)
def test_one_covariance_in_many_layouts(read, text, labels):
    matrix = as_covariance(read(text))
    assert matrix.labels == tuple(labels.split())
    assert_array_equal(matrix.values, COVARIANCE)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [3, 7, 11]])
@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_typed_files(tmp_path, labels, suffix):
    names = labels if suffix == "xlsx" else list(map(str, labels))
    frame, path = pd.DataFrame(COVARIANCE, labels, names).iloc[[1, 0, 2]], tmp_path / f"m.{suffix}"
    frame.to_excel(path) if suffix == "xlsx" else frame.to_parquet(path)
    matrix = as_covariance(read_matrix("A", MatrixSpec(Source(NOWHERE, path))))
    assert matrix.labels == tuple(map(str, labels))
    assert_array_equal(matrix.values, COVARIANCE)


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("from,to/1,2/3,2", True),
        ("from,to/1,2/2,1/2,3/3,2", True),
        (",from,to/0,1,2.0/1,2,3.0/2,3,", True),
        ("from,to,weights/1,2,1/2,1,1/2,3,1/3,2,1/1,3,0", True),
        (",from,to,weights/1,1,2,1/2,2,1,0.5/3,2,3,0.5/4,3,2,1", False),
        (",V1,V2,V3/1,0,1,0/2,1,0,1/3,0,1,0", False),
        (",V1,V2,V3/2,0,1,1/1,1,0,0/3,1,0,0", False),
        (",1,2,3/1,0,1,0/2,1,0,1/3,0,1,0", False),
        (",1,2,3/1,0,1,0/2,0,0,1/3,0,0,0", False),
        (",1,2,3/1,,1,/2,1,,1/3,,1,", False),
        (",1,2,3/1,0,1,0/2,0.5,0,0.5/3,0,1,0", False),
        (",1,2,3/1,FALSE,TRUE,FALSE/2,TRUE,FALSE,TRUE/3,FALSE,TRUE,FALSE", False),
    ],
)
def test_one_map_in_many_layouts(read, text, pairs):
    matrix = as_neighbours(read(text, pairs))
    assert matrix.labels == ("1", "2", "3")
    assert_array_equal(matrix.values, CHAIN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b/a,1,0.5/b,0.4,1", 'not symmetric, with 0.5 in row "a", column "b" but 0.4'),
        (",a,b/a,1,0/b,0.4,1", "not symmetric"),
        (",a,b/a,1,2/b,2,1", "not positive semi-definite"),
        (",a,b/a,0,2/b,2,0", "as for distances"),
        (",a,b/a,1,/b,,1", 'no value for "a" and "b"'),
        (",a,b/a,-1,0/b,0,1", '-1 in row "a", column "a"'),
        (",a,a/a,1,0/a,0,1", '2 rows have the label "a"'),
        (",a,a/a,1,0/b,0,1", '2 columns have the label "a"'),
        (",a,c/a,1,0/b,0,1", 'a column "c", but no such row'),
        ("a,b/1,0/0,1", "not square"),
        (",a,b/a,1,high/b,0,1", '"high", which is not a number'),
        (",a,b", "no rows"),
        ("1,0.5,0.2/0.5,2,0/0.2,0,3", "it has no labels"),
        ("((a:1,b:1):2,c:3);", "it is a tree"),
        ("(a:1,(b:1,c:1):2);", "it is a tree"),
    ],
)
def test_what_is_no_covariance_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        as_covariance(read(text))


@pytest.mark.parametrize(
    ("text", "pairs", "message"),
    [
        ("from,to/a,b/b,b", True, '"b" is its own neighbour'),
        ("a,b/b,c/c,a", True, "first row holds labels"),
        ("from,to,km/a,b,3", True, "two columns"),
        ("from,to,weights/a,b,3", True, '3 in row "a", column "b"'),
        ("from,to,weights/a,b,/b,c,1", True, "no weight"),
        ("0,1,1/1,0,0/1,0,0", False, "it has no labels"),
        ("from,to/a,/b,", True, "no two areas"),
        (",a,b/a,0,7/b,7,0", False, '7 in row "a", column "b"'),
        (",a,b,c/a,0,1,0/b,0,0,1/c,0,1,0", False, "not symmetric"),
    ],
)
def test_what_is_no_map_is_refused(read, text, pairs, message):
    with pytest.raises(UserError, match=message):
        as_neighbours(read(text, pairs))


@pytest.mark.parametrize(("text", "pairs"), [("f,t/a,b/b,c", True), (",a,b,c/a,1/b,0,1/c,0,0,1", False)])
def test_too_many_labels_are_refused(read, monkeypatch, text, pairs):
    monkeypatch.setattr(limits, "MATRIX_LABELS", 2)
    with pytest.raises(UserError, match="limit of 2 labels"):
        read(text, pairs)


def test_each_part_of_a_map_is_scaled_and_sums_to_zero(read):
    pairs = "from,to/a,b/b,c/c,a/c,d/e,f/g,"
    covariance, largest = spatial_covariance(neighbours := as_neighbours(read(pairs, True)).values)
    for part in (slice(0, 4), slice(4, 6)):
        inverse = np.linalg.pinv(np.diag(neighbours[part].sum(axis=1)) - neighbours[part, part])
        factor = np.prod(np.diag(inverse)) ** (1 / len(inverse))
        assert_allclose(covariance[part, part], inverse / factor)
        assert (largest == pytest.approx(factor)) == (len(inverse) == 4)
    assert not covariance[:4, 4:].any()
    assert_array_equal(covariance[6], np.eye(7)[6])


@pytest.mark.parametrize("heading", ["4", "0 4 counties FIPS"])
def test_a_gal_file_gives_its_neighbours_and_islands(read, heading):
    matrix = as_neighbours(read(f"{heading}/2 2/1 3/4 0//1 1/2/3 1/2", format="gal"))
    assert matrix.labels == ("1", "2", "3", "4")
    assert_array_equal(matrix.values, np.pad(CHAIN, (0, 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3/a 1/b/b 1/a", "lists 2 areas"),
        ("2/a 1/b/b 2/a", '"b" is not followed'),
        ("1/a 1/c", 'neighbour "c"'),
    ],
)
def test_a_damaged_gal_file_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, format="gal")
