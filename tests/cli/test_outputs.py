"""A command's outputs: all or none, never another run's, and CSV that Excel can read."""

import codecs
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.command_line import geocluster, succeed

from geocluster import staging
from geocluster.cli.outputs import _identity
from geocluster.layers import open_layer, write_layer
from geocluster.layers.writers.tables import csv


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_failure_in_the_last_output_leaves_all_as_they_were(folder, monkeypatch):
    def full(*_):
        raise OSError(28, os.strerror(28))

    for name in ("c.geojson", "m.png"):
        Path(name).write_text("old")
    before = files_in(folder)
    monkeypatch.setattr(csv, "_blocks", full)
    outputs = "-o a.gpkg --centers c.geojson --hulls h.shp --territories t.csv --map m.png --dpi 20"
    finished = geocluster(f"run shops.csv -k 3 {outputs} --overwrite")
    assert finished.code == 2
    assert "Can't write t.csv: No space" in finished.err
    assert files_in(folder) == before


@pytest.mark.parametrize(
    ("command", "contested"),
    [
        ("run shops.csv -k 3 -o a.shp --centers b.gpkg", "b.gpkg"),
        ("run shops.csv -k 3 -o a.shp --centers b.gpkg", "a.dbf"),
        ("assign shops.csv --to shops.csv -o a.csv", "a.csv"),
        ("map shops.csv --column sales -o a.png --dpi 20", "a.png"),
        ("choose-k shops.csv --range 2:3 --plot a.svg", "a.svg"),
        ("demo -o .", "sixteen_points_centers.geojson"),
    ],
)
def test_a_run_that_loses_a_race_writes_nothing(folder, monkeypatch, command, contested):
    commit, before = staging._commit, files_in(folder)

    def just_too_late(batch):
        if any(move.target == folder / contested for move in batch.moves):
            Path(contested).write_text("theirs")
        commit(batch)

    monkeypatch.setattr(staging, "_commit", just_too_late)
    finished = geocluster(command)
    assert finished.code == 2
    assert f"{contested} exists already" in finished.err
    assert files_in(folder) == before | {contested: b"theirs"}


def test_a_closed_pipe_does_not_cost_the_files(monkeypatch):
    def closed(_):
        raise BrokenPipeError(32, os.strerror(32))

    monkeypatch.setattr(csv, "_print", closed)
    assert geocluster("run shops.csv -k 3 -o - --centers c.csv").code == 1
    assert len(open_layer("c.csv")) == 3


def test_files_differ_on_a_drive_that_numbers_them_all_0(monkeypatch):
    Path("other.csv").touch()
    stat = Path.stat
    monkeypatch.setattr(Path, "stat", lambda path, **_: os.stat_result((stat(path)[0], 0, *stat(path)[2:])))
    assert _identity("other.csv") != _identity("shops.csv") == _identity("./shops.csv")


@pytest.mark.parametrize("marked", [True, False])
def test_csv_keeps_the_byte_order_mark_except_in_a_pipe(monkeypatch, marked):
    layer = open_layer("shops.csv")
    layer = replace(layer, _contents=replace(layer.contents(), byte_order_mark=marked))
    write_layer(layer, "a.csv")
    assert (expected := Path("a.csv").read_bytes()).startswith(codecs.BOM_UTF8 * marked + b"town,")
    reader, writer = os.pipe()
    for target, mode in (("redirected.csv", "w"), ("redirected.csv", "a"), (writer, "w")):
        with open(target, mode) as stream, monkeypatch.context() as patch:  # noqa: PTH123
            patch.setattr(sys, "stdout", stream)
            write_layer(layer, "-")
    with os.fdopen(reader, "rb") as pipe:
        assert pipe.read() == (plain := expected.removeprefix(codecs.BOM_UTF8))
    assert Path("redirected.csv").read_bytes() == expected + plain


def test_arguments_are_not_expanded_on_windows(monkeypatch):
    from geocluster.cli.program import program

    calls = []
    monkeypatch.setattr(program, "main", lambda *_, **options: calls.append(options))
    succeed("demo")
    assert calls[0]["windows_expand_args"] is False
