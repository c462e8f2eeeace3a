"""Download tiles as their servers ask: say who is calling, and keep each tile until it expires.

A tile's file holds a line with its ETag and then the image. Its modification time is when it expires.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from hashlib import sha256
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

import matplotlib

Tile = TypeVar("Tile")

_TIMEOUT_SECONDS = 15
_DAY_SECONDS = 86_400
_DEFAULT_LIFE_SECONDS = 7 * _DAY_SECONDS  # OpenStreetMap asks for this where a server names no expiry.
_KEPT_AFTER_EXPIRY_SECONDS = 30 * _DAY_SECONDS


def cache_folder() -> Path:
    """Where tiles are kept: beside matplotlib's own cache, which is the user's and can be written."""
    return Path(matplotlib.get_cachedir(), "geocluster-tiles")


def fetch(url: str, decode: Callable[[bytes], Tile]) -> Tile:
    """The tile at `url`, from the cache if it is fresh there. What `decode` refuses is never kept."""
    path = cache_folder() / sha256(url.encode()).hexdigest()  # The URL itself may hold a key.
    headers = {"User-Agent": f"geocluster/{version('geocluster')} (Python toolkit for clustering places)"}
    etag = image = b""
    with suppress(OSError):  # A missing or damaged file is downloaded again.
        etag, _, image = path.read_bytes().partition(b"\n")
        tile = decode(image)
        if path.stat().st_mtime > time.time():
            return tile
        if etag:
            headers["If-None-Match"] = etag.decode("latin-1")
    try:
        with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as response:
            image, answer = response.read(), response.headers
            etag = "".join(answer.get("ETag", "").splitlines()).encode("latin-1")
    except HTTPError as error:
        error.close()
        if error.code != HTTPStatus.NOT_MODIFIED:
            raise
        answer = error.headers
    tile = decode(image)
    if "no-store" not in _cache_control(answer):
        _keep(path, etag + b"\n" + image, time.time() + _life_seconds(answer))
    return tile


def remove_old_tiles() -> None:
    """Delete the tiles that expired long ago, so that the cache doesn't grow for ever."""
    with suppress(OSError):
        for path in cache_folder().iterdir():
            if path.stat().st_mtime < time.time() - _KEPT_AFTER_EXPIRY_SECONDS:
                path.unlink()


def _cache_control(answer: Message) -> str:
    return ",".join(answer.get_all("Cache-Control", [])).lower()


def _life_seconds(answer: Message) -> float:
    """How much longer the server says that a tile is fresh, as RFC 9111 reckons it."""
    control = _cache_control(answer)
    if "no-cache" in control:
        return 0
    try:
        if max_age := re.search(r"max-age=(\d{1,10})", control):
            return max(0, int(max_age[1]) - int(answer.get("Age", 0)))
        if "Expires" in answer:
            return max(0, parsedate_to_datetime(answer["Expires"]).timestamp() - time.time())
    except ValueError:
        return 0
    return _DEFAULT_LIFE_SECONDS


def _keep(path: Path, contents: bytes, expiry: float) -> None:
    with suppress(OSError):  # A full or read-only cache is no reason to refuse the map.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_name(uuid4().hex)
        draft.write_bytes(contents)
        os.utime(draft, (expiry, expiry))
        draft.replace(path)
