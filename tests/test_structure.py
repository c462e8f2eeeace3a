"""Rules for the source that no linter checks."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
NODES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): list(
        ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    )
    for path in (ROOT / "geocluster").rglob("*.py")
}


def imported_modules(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in NODES else node.module


def test_no_import_cycle_even_inside_functions():
    graph = {module: set(imported_modules(nodes)) & NODES.keys() for module, nodes in NODES.items()}
    del graph["geocluster"]  # It imports each public name on first use.
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


def test_no_class_name_is_used_twice():
    counts = Counter(
        node.name for nodes in NODES.values() for node in nodes if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in counts.items() if count > 1] == []
