import os
import signal
from pathlib import Path

import pytest

from geocluster.errors import InputError
from geocluster.staging import staged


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
            raise PermissionError(13, "In use")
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
