"""A damaged or unwritable cache only costs a compilation."""

import os
import runpy
import sys
from types import ModuleType

import numba
import pytest
from numba.core.caching import IndexDataCacheFile
from numba.experimental import jitclass

import geocluster.compiler  # noqa: F401 (It registers the listener.)

SOURCE = "from geocluster.compiler import kernel\n@kernel\ndef scale(x):\n    return {} * x\n"
DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "one bit": lambda data: data[:150] + bytes([data[150] ^ 1]) + data[151:],
}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "scratch", ModuleType("scratch"))
    (path := tmp_path / "scratch.py").write_text(SOURCE.format(2))
    return path


def call(source, value=21):
    """Load the kernel afresh, as a new process would. Return its result, and whether it was compiled."""
    scale = runpy.run_path(str(source), run_name="scratch")["scale"]
    return scale(value), not scale.stats.cache_hits


def cached(source, ending):
    [path] = source.parent.rglob(f"*.{ending}")
    return path


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_mended(source, ending, damage):
    assert call(source) == (42, True)
    path = cached(source, ending)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [call(source), call(source)] == [(42, True), (42, False)]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_file_that_can_be_neither_read_nor_replaced_is_passed_over(source, ending):
    call(source)
    (path := cached(source, ending)).unlink()
    path.mkdir()
    assert call(source) == (42, True)


@pytest.mark.parametrize("change", ["source", "signature"])
def test_a_disk_that_fills_after_the_index_never_gives_another_kernel(source, monkeypatch, change):
    def full(*_):
        raise OSError(28, os.strerror(28))

    call(source)
    if change == "source":
        source.write_text(SOURCE.format(10))
        value, expected = 21, 210
    else:
        cached(source, "nbi").unlink()
        value, expected = 0.25, 0.5
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        assert call(source, value) == (expected, True)
    assert [call(source, value), call(source, value)] == [(expected, True), (expected, False)]


def test_other_packages_can_still_use_jitclass():
    @jitclass([("count", numba.int64)])
    class Counter:
        def __init__(self, count):
            self.count = count

    assert Counter(3).count == 3
