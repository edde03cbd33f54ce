import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bayescli.dataset.loading import load_dataset
from bayescli.errors import UserError

CONTENT = b"x,y\n1,2\n3,4\n"
HASH = hashlib.sha256(CONTENT).hexdigest()
OTHER_HASH = "a" * 64


@pytest.fixture
def asked():
    return []


@pytest.fixture
def replies():
    """A status, headers and a body for each of the first requests. None hangs up."""
    return []


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr("bayescli.dataset.downloads.sleep", (taken := []).append)
    return taken


@pytest.fixture
def download(spec_with, folder, monkeypatch, asked, replies, pauses):
    """Loads a dataset from a server on this machine."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if reply := replies.pop(0) if replies else (404 if "gone" in self.path else 200, {}, CONTENT):
                self.send_response(reply[0])
                for header in reply[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply[2])

    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BAYESCLI_DATA", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def table(name="xy.csv", sha256=HASH):
            url = f"http://me:SESAME@127.0.0.1:{server.server_port}/{name}"
            return load_dataset(spec_with(f'{{url: "{url}", sha256: {sha256}}}').dataset).table

        yield table
        server.shutdown()


def test_a_file_is_downloaded_once(download, asked, cells):
    assert cells(download("xy.csv?raw=1"), "y") == cells(download("xy.csv?raw=1"), "y") == [2, 4]
    assert asked == ["/xy.csv?raw=1"]


def test_a_damaged_copy_in_the_cache_is_replaced(download, folder, cells):
    download()
    next(folder.rglob("xy.csv")).write_text("x,y\n9,9\n")
    assert cells(download(), "y") == [2, 4]


def test_another_hash_is_refused_and_not_kept(download, folder):
    with pytest.raises(UserError, match=f"another sha256: {HASH}"):
        download(sha256=OTHER_HASH)
    assert not [path for path in (folder / "cache").rglob("*") if path.is_file()]


def test_a_download_needs_a_hash(download, asked):
    with pytest.raises(UserError, match="sha256"):
        download(sha256="null")
    assert not asked


def test_a_missing_page(download):
    with pytest.raises(UserError, match=r"(?s)answered 404.*BAYESCLI_DATA"):
        download("gone.csv")


def test_the_data_folder_serves_only_a_file_with_that_hash(download, folder, monkeypatch, asked, cells):
    monkeypatch.setenv("BAYESCLI_DATA", str(folder))
    (folder / "xy.csv").write_bytes(CONTENT)
    assert cells(download(), "y") == [2, 4]
    assert not asked
    (folder / "xy.csv").write_text("x,y\n9,9\n")
    assert cells(download(), "y") == [2, 4]
    assert asked


def test_the_name_in_an_address_stays_inside_the_cache(download, folder):
    download("..%2F..%5Cxy.csv")
    assert [path.parent.name for path in folder.rglob("*xy.csv")] == [HASH]


def test_a_hash_beside_a_path_is_checked(load, folder):
    (folder / "xy.csv").write_bytes(CONTENT)
    assert len(load(f"sha256: {HASH}", "xy.csv").table) == 2
    with pytest.raises(UserError, match=f"another sha256: {HASH}"):
        load(f"sha256: {OTHER_HASH}", "xy.csv")


def test_passing_failures_are_tried_again(download, replies, pauses, cells):
    cut_short = (200, {"Content-Length": len(CONTENT)}, CONTENT[:5])
    replies += [(503, {}, b""), (429, {"Retry-After": 7}, b""), None, cut_short]
    assert cells(download(), "y") == [2, 4] and pauses == [0.5, 7, 2, 4]


@pytest.mark.parametrize(
    ("reply", "tries", "words"),
    [
        ((503, {}, b""), 5, "answered 503"),
        ((403, {}, b""), 1, "answered 403"),
        (None, 5, "connection"),
        ((302, {"Location": "/SESAME?key=SESAME"}, b""), 31, "Redirects"),
        ((302, {"Location": "odd://SESAME"}, b""), 1, "not a valid web address"),
    ],
)
def test_a_lasting_failure_is_named_without_the_address(download, replies, asked, reply, tries, words):
    replies += [reply] * 40
    with pytest.raises(UserError, match=words) as caught:
        download("SESAME?key=SESAME")
    assert len(asked) == tries and "SESAME" not in str(caught.value.args[1:])


@pytest.mark.parametrize("name", ["SESAME", "SESAME/xy.csv;key=SESAME", "xy.csv%3Fkey=SESAME"])
def test_no_name_in_the_cache_holds_a_secret(download, folder, name):
    assert "SESAME" not in download(name).name and not list(folder.rglob("*SESAME*"))


PACKED = gzip.compress(CONTENT)


@pytest.mark.parametrize(
    ("name", "file", "sent"),
    [
        ("xy.csv.gz", PACKED, PACKED),
        ("xy.csv", CONTENT, PACKED),
        ("xy.csv.gz", PACKED, gzip.compress(PACKED)),
    ],
    ids=["packed file", "packed journey", "both"],
)
def test_content_encoding_keeps_the_files_hash(download, replies, cells, name, file, sent):
    replies.append((200, {"Content-Encoding": "gzip"}, sent))
    assert cells(download(name, hashlib.sha256(file).hexdigest()), "y") == [2, 4]


@pytest.mark.parametrize(("name", "file"), [("xy.csv.gz", PACKED), ("xy.csv", CONTENT)], ids=["gz", "csv"])
def test_a_refusal_gives_the_files_own_hash(download, replies, name, file):
    replies.append((200, {"Content-Encoding": "gzip"}, PACKED))
    with pytest.raises(UserError, match=hashlib.sha256(file).hexdigest()):
        download(name, OTHER_HASH)
