"""The shape of the source, as docs/architecture.md tabulates it, and the one table of commands."""

import ast
import functools
import importlib
import inspect
import re
import unittest
from collections import Counter

from tests.support import ROOT, InProcessProject

BASICS = """
__future__ abc argparse array ast bisect builtins codecs collections contextlib ctypes difflib
enum errno fcntl functools hashlib heapq importlib io itertools json operator os posixpath re
resource signal stat symtable sys threading time typing unicodedata warnings
""".split()
DOORS = ["fstate", "mcp_stdio"]
MOST_MODULES = 16
PURE = ["fstate_plan", "fstate_patch", "hledit_core", "fstate_outline", "fstate_languages"]
# What a pure module may take from those that can do I/O.
HARMLESS = {
    "os": {"path.basename", "path.splitext"},
    "sys": {"maxsize", "version_info"},
    "codecs": {"decode", "BOM_UTF8"},
    "fstate_files": {"Fault", "Refusal", "Text", "bare", "printable", "sha1", "split_lines"},
}
IMPURE = {*HARMLESS, "argparse", "ctypes", "fcntl", "importlib", "io", "resource", "signal", "time"}
IMPURE_BUILTINS = {"open", "print", "input", "exec", "eval", "__import__"}


def layers():
    """Each module's job, in the order of the manual's table."""
    manual = (ROOT / "docs/architecture.md").read_text("utf-8")
    return dict(re.findall(r"^\| `(\w+)\.py` \|(.*)", manual, re.M))


@functools.lru_cache(None)
def nodes(name):
    return list(ast.walk(ast.parse((ROOT / f"{name}.py").read_bytes())))


def dotted(node):
    """`a.b.c` as text, or "" for any other expression."""
    if isinstance(node, ast.Attribute) and dotted(node.value):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def borrowed(name):
    """Each name that a module takes from another, as (module, name)."""
    whole = {
        alias.asname or alias.name: alias.name
        for node in nodes(name)
        if isinstance(node, ast.Import)
        for alias in node.names
    }
    inner = {node.value for node in nodes(name) if isinstance(node, ast.Attribute)}
    for node in nodes(name):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and node not in inner:
            first, _, rest = dotted(node).partition(".")
            if first in whole:
                yield whole[first], rest


def imports(name):
    for node in nodes(name):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


class Layout(unittest.TestCase):
    def test_the_manual_lists_every_module(self):
        self.assertCountEqual([path.stem for path in ROOT.glob("*.py")], [*layers(), "test_all"])

    def test_the_modules_are_few_flat_and_named_as_ours(self):
        self.assertLessEqual(len(layers()), MOST_MODULES)
        others = [name for name in layers() if not name.startswith("fstate_")]
        self.assertCountEqual(others, [*DOORS, "hledit_core"])
        self.assertEqual([path.parent.name for path in ROOT.glob("*/__init__.py")], ["tests"])

    def test_imports_point_down_or_to_the_basics(self):
        names = list(layers())
        for at, name in enumerate(names):
            allowed = {*BASICS, *names[at + 1 :]} - {*DOORS}
            self.assertEqual(set(imports(name)) - allowed, set(), name)

    def test_no_module_takes_another_s_private_name(self):
        for name in layers():
            ours = [taken for module, taken in borrowed(name) if module in layers()]
            self.assertEqual([taken for taken in ours if taken.startswith("_")], [], name)

    def test_the_pure_modules_do_no_input_or_output(self):
        marked = [name for name, job in layers().items() if re.search(r"\bpure\b", job, re.I)]
        self.assertCountEqual(marked, PURE)
        impure = {*IMPURE, *layers()} - {*PURE}
        for name in PURE:
            for module, taken in borrowed(name):
                if module in impure:
                    self.assertIn(taken, HARMLESS.get(module, ()), f"{name} uses {module}")
            used = {node.id for node in nodes(name) if isinstance(node, ast.Name)}
            self.assertEqual(used & IMPURE_BUILTINS, set(), name)

    def test_a_class_name_means_one_thing(self):
        classes = Counter(
            node.name.lstrip("_")
            for name in layers()
            for node in nodes(name)
            if isinstance(node, ast.ClassDef)
        )
        self.assertEqual([name for name, count in classes.items() if count > 1], [])


class Table(InProcessProject):
    def setUp(self):
        super().setUp()
        self.operations = importlib.import_module("fstate_commands").OPERATIONS.values()

    def test_each_function_takes_its_entrys_options(self):
        common = importlib.import_module("fstate_call").Common._fields
        for operation in self.operations:
            module, _, function = operation.run.partition(".")
            signature = inspect.signature(getattr(importlib.import_module(module), function))
            declared = [option.name for option in operation.options if option.name not in common]
            self.assertCountEqual(signature.parameters, ["call", *declared], operation.name)

    def test_each_command_has_its_own_help(self):
        for operation in self.operations:
            text = self.ok(self.cli().run(operation.name, "--help")).text
            self.assertIn(f"usage: fstate {operation.name}", text)
            self.assertIn(operation.summary, text)
            self.assertIn("--max-chars N", text)
