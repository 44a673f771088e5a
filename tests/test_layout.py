"""The shape of the source: flat modules that import downward, and one table of operations."""

import ast
import importlib
import inspect
import re
import unittest

from tests.support import ROOT, InProcessProject

BASICS = """
__future__ abc argparse array ast bisect builtins codecs collections contextlib ctypes difflib
enum errno fcntl functools hashlib heapq importlib io itertools json operator os posixpath re
resource signal stat symtable sys threading time typing unicodedata warnings
""".split()
DOORS = ["fstate", "mcp_stdio"]


def layers():
    """The modules, in the order of the manual's table."""
    return re.findall(
        r"^\| `(\w+)\.py` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M
    )


def imports(name):
    for node in ast.walk(ast.parse((ROOT / f"{name}.py").read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


class Layout(unittest.TestCase):
    def test_the_manual_lists_every_module(self):
        self.assertCountEqual([path.stem for path in ROOT.glob("*.py")], [*layers(), "test_all"])

    def test_imports_point_down_or_to_the_basics(self):
        names = layers()
        for at, name in enumerate(names):
            allowed = {*BASICS, *names[at + 1 :]} - {*DOORS}
            self.assertEqual(set(imports(name)) - allowed, set(), name)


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
