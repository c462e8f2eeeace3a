"""A damaged or unwritable cache only costs a compilation."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numba
import pytest
from numba.core import caching
from numba.experimental import jitclass

from geocluster.kernels.disk_cache import KernelCache

SOURCE = "from geocluster.kernels.decorators import kernel\n@kernel\ndef scale(x):\n    return {} * x\n"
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


def cached(source):
    [path] = source.parent.rglob("*.kernel")
    return path


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_mended(source, damage):
    assert call(source) == (42, True)
    path = cached(source)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [call(source), call(source)] == [(42, True), (42, False)]


def test_a_file_that_can_be_neither_read_nor_replaced_is_passed_over(source):
    call(source)
    (path := cached(source)).unlink()
    path.mkdir()
    assert call(source) == (42, True)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("change", ["source", "signature"])
def test_a_full_disk_never_gives_another_kernel(source, monkeypatch, change):
    def full(*_):
        raise OSError(28, os.strerror(28))

    call(source)
    if change == "source":
        source.write_text(SOURCE.format(10))
    value, expected = (21, 210) if change == "source" else (0.25, 0.5)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert call(source, value) == (expected, True)
    assert [call(source, value), call(source, value)] == [(expected, True), (expected, False)]


@pytest.mark.parametrize(
    ("other", "use"),
    [
        ("FACTOR = {}", "FACTOR"),
        ("import numpy\nFACTOR = numpy.array([{}])", "FACTOR[0]"),
        (
            "from geocluster.kernels.decorators import kernel\n@kernel\ndef FACTOR():\n    return {}",
            "FACTOR()",
        ),
    ],
    ids=["constant", "table", "callee"],
)
def test_a_change_to_an_imported_file_is_compiled_again(source, monkeypatch, other, use):
    monkeypatch.syspath_prepend(source.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source.write_text("from imported import FACTOR\n" + SOURCE.format(use))
    results = []
    for factor in (2, 2, 3):
        source.with_name("imported.py").write_text(other.format(factor))
        results.append(call(source))
        del sys.modules["imported"]
    assert results == [(42, True), (42, False), (63, True)]


def test_kernels_run_where_numba_lacks_a_name_that_the_cache_uses(source, monkeypatch):
    monkeypatch.delitem(sys.modules, KernelCache.__module__)
    monkeypatch.delattr(caching, "CompileResultCacheImpl")
    assert [call(source), call(source)] == [(42, True), (42, True)]


def test_fits_work_with_the_compiler_turned_off():
    script = """
import geocluster as geo
points = geo.datasets.sixteen_points()
for options in [{}, {"method": "kmedians"}, {"method": "kmedoids"}, {"balanced": True}, {"method": "sites"}]:
    print(*geo.cluster(points, 4, **options).centers.n)
"""
    settings = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    ran = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True)
    assert ran.stdout == "4 4 4 4\n" * 5, ran.stderr
    assert "Warning" not in ran.stderr


def test_other_packages_can_still_use_jitclass():
    @jitclass([("count", numba.int64)])
    class Counter:
        def __init__(self, count):
            self.count = count

    assert Counter(3).count == 3
