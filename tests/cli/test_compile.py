import subprocess
import sys

import pytest
from numba.core import caching

from geocluster.cli import main

# This shares the other tests' cache, so it compiles only what they would.
LIST_UNREACHED_KERNELS = """
import importlib, pathlib, numba, geocluster
from geocluster.cli import main
try:
    main(["compile"])
except SystemExit as ending:
    assert ending.code == 0
root = pathlib.Path(geocluster.__file__).parent
kernels = {}
for path in root.rglob("*.py"):
    if "from geocluster.kernels.decorators import" in path.read_text(encoding="utf-8"):
        module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
        kernels |= {each: name for name, each in vars(module).items() if numba.extending.is_jitted(each)}
functions = [each.py_func for each in kernels]
called = {id(each.__globals__.get(name)) for each in functions for name in each.__code__.co_names}
for each, name in kernels.items():
    if not (each.signatures or id(each) in called):
        print(each.py_func.__module__, name)
"""


def test_it_reaches_every_kernel():
    result = subprocess.run([sys.executable, "-c", LIST_UNREACHED_KERNELS], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert all(line.startswith("Compiling ") for line in result.stderr.splitlines())


def test_it_refuses_where_nothing_can_be_kept(monkeypatch, capsys):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    with pytest.raises(SystemExit, match="1"):
        main(["compile"])
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
