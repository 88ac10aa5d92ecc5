import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from landscapes import DATA, real_data, write

import xurban
from xurban.tutorial import real


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Stand-ins for Wuhan's files, served on loopback. Yields their folder and the requests."""
    (served := tmp_path / "served").mkdir()
    for name in real.catalogue("wuhan"):
        if name.endswith(".png"):
            write(
                served / name, np.uint8(np.arange(400).reshape(20, 20) < int(name[2:4])) * 250, None, None, driver="PNG"
            )
        else:
            write(served / name, np.ones((20, 20), np.uint8), nodata=15)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        threading.Thread(target=server.serve_forever).start()
        listed = {
            path.name: {
                "url": f"http://127.0.0.1:{server.server_port}/{path.name}",
                "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            }
            for path in served.iterdir()
        }
        monkeypatch.setattr(real, "catalogue", lambda name: listed)
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("XURBAN_DATA", raising=False)
        yield served, requests
        server.shutdown()


def test_real_data_are_downloaded_once(publisher):
    for _ in range(2):
        ds = xurban.tutorial.open_dataset("wuhan")
    assert len(publisher[1]) == 23
    assert (ds.landuse == 250).sum(["y", "x"]).values.tolist() == list(range(21))


def test_a_download_that_fails_its_checksum_is_refused(publisher):
    (publisher[0] / "dem.tif").write_bytes(b"something else")
    with pytest.raises(xurban.InputError, match=r"SHA256.*XURBAN_DATA"):
        xurban.tutorial.open_dataset("wuhan")


def test_a_local_copy_is_read_in_place(publisher, monkeypatch, tmp_path):
    publisher[0].rename(tmp_path / "wuhan")
    monkeypatch.setenv("XURBAN_DATA", str(tmp_path))
    assert xurban.tutorial.open_dataset("wuhan").year.size == 21
    assert not publisher[1]


@real_data
@pytest.mark.parametrize("name", ["wuhan", "dongguan"])
def test_the_checksums_are_those_of_the_published_files(name):
    for file, source in real.catalogue(name).items():
        assert hashlib.sha256((DATA / name / file).read_bytes()).hexdigest() == source["sha256"]


def test_an_unknown_name_lists_the_known():
    with pytest.raises(xurban.InputError, match="synthetic, parcels, wuhan"):
        xurban.tutorial.open_dataset("paris")
