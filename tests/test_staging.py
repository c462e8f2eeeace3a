import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from geocluster.errors import InputError
from geocluster.staging import overwriting, staged, staged_unchecked, together


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_failed_write_leaves_the_previous_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="No space"), staged(tmp_path / "a") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert texts(tmp_path) == {"a": "old"}


def test_permissions_are_kept_and_links_written_through(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    with staged(link) as draft:
        assert draft.name == "link.csv"
        draft.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_impossible_targets_get_a_plain_error(tmp_path, monkeypatch):
    for path, message in ((tmp_path / "no" / "a", "doesn't exist"), (tmp_path, "is a folder")):
        with pytest.raises(InputError, match=message), staged(path):
            pass
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write anywhere.
    with pytest.raises(InputError, match="isn't writable"), staged(tmp_path / "a"):
        pass


def replace_set(folder):
    for name in "abc":
        (folder / name).write_text("old")
    with staged(folder / "a", [folder / "b", folder / "c"]) as draft:
        draft.write_text("new")
        draft.with_name("b").write_text("new")


@pytest.mark.parametrize("failing_step", range(5))
def test_a_set_is_put_back_whichever_rename_fails(tmp_path, monkeypatch, failing_step):
    steps, rename = iter(range(99)), Path.replace

    def failing(source, target):
        if next(steps) == failing_step:
            raise PermissionError("In use")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(InputError, match="In use"):
        replace_set(tmp_path)
    assert texts(tmp_path) == dict.fromkeys("abc", "old")


def test_ctrl_c_waits_until_the_whole_set_is_replaced(tmp_path, monkeypatch):
    rename = Path.replace

    def interrupted(source, target):
        signal.raise_signal(signal.SIGINT)
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        replace_set(tmp_path)
    signal.signal(signal.SIGINT, previous)
    assert texts(tmp_path) == {"a": "new", "b": "new"}


def write_all(folder, names, text):
    for name in names:
        with staged(folder / name) as draft:
            draft.write_text(text)


def test_files_wait_for_each_other(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyError), together():
        write_all(tmp_path, "ab", "new")
        raise KeyError
    assert texts(tmp_path) == {"a": "old"}
    with together():
        with together():
            write_all(tmp_path, "ab", "new")
        assert not (tmp_path / "b").exists()
    assert texts(tmp_path) == {"a": "new", "b": "new"}


def test_two_outputs_cannot_share_a_path(tmp_path):
    (tmp_path / "b").symlink_to(tmp_path / "a")
    for names in ("aa", "aA", "ab"):
        with pytest.raises(InputError, match="Two outputs"), together():
            write_all(tmp_path, names, "new")
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


@pytest.mark.parametrize("taken", ["a", "b", "folder/part"])
def test_what_appears_meanwhile_is_kept_and_nothing_is_written(tmp_path, taken):
    with pytest.raises(InputError, match="exists already"), overwriting(False), together():
        with staged_unchecked(tmp_path / "folder") as draft:
            draft.mkdir()
            write_all(draft, ["part"], "ours")
            assert texts(draft) == {"part": "ours"}
        write_all(tmp_path, "ab", "ours")
        (tmp_path / taken).parent.mkdir(exist_ok=True)
        (tmp_path / taken).write_text("theirs")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["theirs"]


def test_exactly_one_of_several_racing_writers_wins(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")  # Not every file system has hard links.
    orders = ["abc", "cba", "bca"]
    ready = threading.Barrier(len(orders), timeout=60)

    def race(folder, names):
        try:
            with overwriting(False), together():
                write_all(folder, names, names)
                ready.wait()
        except InputError as error:
            assert "exists already" in str(error)
            return None
        return names

    for attempt in range(30):
        (folder := tmp_path / str(attempt)).mkdir()
        with ThreadPoolExecutor(len(orders)) as pool:
            [winner] = filter(None, pool.map(race, [folder] * len(orders), orders))
        assert texts(folder) == dict.fromkeys("abc", winner)


def test_previous_files_survive_if_they_cannot_be_put_back(tmp_path, monkeypatch):
    steps, rename = iter(range(99)), Path.replace

    def failing(source, target):
        if next(steps) >= 2:
            raise OSError("The drive has gone")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(InputError, match="previous files are now"):
        replace_set(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()].count("old") == 3


def test_the_scratch_folder_is_as_readable_as_any_other(tmp_path):
    (tmp_path / "plain").mkdir()
    with staged(tmp_path / "a") as draft:
        [scratch] = tmp_path.glob(".geocluster-*")
        assert scratch.stat().st_mode == draft.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode
