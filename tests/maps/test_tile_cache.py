import os
import time
from email.utils import formatdate

import pytest
from support.scenes import scatter, scene_of
from support.web import serve

import geocluster
from geocluster.errors import InputError
from geocluster.maps import draw_map, tile_cache, tiles

DAY = 86_400


def fetch(address, path="/tiles/1/0/0"):
    return tiles._fetch(tiles.Tiles(address + path), 0, 0, 0).tobytes()


def test_a_second_map_asks_for_nothing(monkeypatch):
    monkeypatch.setattr(tiles, "_IMAGE_PIXELS", 300)
    requests, counts = [], []
    with serve(requests=requests) as address:
        for _ in range(2):
            draw_map(scene_of(scatter((10, 50), 5e4, 8)), tiles=address + "/tiles/{z}/{x}/{y}")
            counts.append(len(requests))
    assert counts[0] == counts[1] > 0
    assert requests[0]["User-Agent"].startswith(f"geocluster/{geocluster.__version__} (")


@pytest.mark.parametrize(
    ("headers", "life_days"),
    [
        ({}, 7),
        ({"Cache-Control": f"public, max-age={2 * DAY}", "Expires": "0"}, 2),
        ({"Cache-Control": f"max-age={3 * DAY}", "Age": str(2 * DAY)}, 1),
        ({"Expires": formatdate(time.time() + 20 * DAY, usegmt=True)}, 20),
        ({"Expires": "0"}, 0),
        ({"Cache-Control": "no-cache"}, 0),
        ({"Cache-Control": "no-store"}, 0),
    ],
)
def test_a_tile_is_kept_until_it_expires(headers, life_days, monkeypatch):
    requests, now = [], time.time()
    with serve(headers=headers, requests=requests) as address:
        for days, n_requests in ((0, 1), (0.9 * life_days, 1 if life_days else 2), (life_days + 0.1, None)):
            before = len(requests)
            monkeypatch.setattr(time, "time", lambda days=days, tick=before: now + days * DAY + tick)
            fetch(address)
            assert len(requests) == (n_requests or before + 1)


def test_an_expired_tile_is_checked_by_its_etag():
    requests = []
    with serve(headers={"ETag": '"one"', "Cache-Control": "max-age=0"}, requests=requests) as address:
        assert fetch(address) == fetch(address) == fetch(address)
    assert [request["If-None-Match"] for request in requests] == [None, '"one"', '"one"']


def test_a_damaged_or_unwritable_cache_does_no_harm(tile_folder):
    with serve(headers={"ETag": '"one"'}) as address:
        tile = fetch(address)
        (path,) = tile_folder.iterdir()
        path.write_bytes(path.read_bytes()[:100])
        assert fetch(address) == tile
        path.unlink()
        tile_folder.rmdir()
        tile_folder.touch()
        assert fetch(address) == tile


def test_what_is_no_image_is_not_kept_and_old_tiles_go(tile_folder):
    with serve("Blocked") as address:
        with pytest.raises(InputError, match="Could not get tiles"):
            fetch(address, "/")
        fetch(address), fetch(address, "/tiles/1/1/1")
    old, fresh = tile_folder.iterdir()
    os.utime(old, (0, time.time() - 31 * DAY))
    tile_cache.remove_old_tiles()
    assert list(tile_folder.iterdir()) == [fresh]
