"""What ships: the manifests agree, the wrappers find Python, and a bare copy runs.

tests/hosts builds on ``Scratch`` to put the same questions to real installers and hosts.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.support import ROOT, as_printed, needs_sh

VERSION = re.search(r'^VERSION = "(.+)"', (ROOT / "fstate_commands.py").read_text("utf-8"), re.M)[1]
MODULES = sorted(path.stem for path in ROOT.glob("*.py") if path.name != "test_all.py")
SH = shutil.which("sh")


def text(name):
    return (ROOT / name).read_text("utf-8")


def manifest(name):
    return json.loads(text(name))


def packed_files():
    patterns = manifest("package.json")["files"]
    return [path.relative_to(ROOT).as_posix() for each in patterns for path in ROOT.glob(each)]


def copy_files(names, folder):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


class Scratch(unittest.TestCase):
    """A project folder and a home of its own, and none of the caller's settings."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.tmp = Path(scratch.name).resolve()
        self.project, self.home = self.tmp / "project", self.tmp / "home"
        self.project.mkdir()
        self.home.mkdir()
        self.env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        self.env.update(
            HOME=str(self.home), USERPROFILE=str(self.home), FSTATE_HOME=str(self.tmp / "cache")
        )

    def call(self, *command, stdin="", status=0, cwd=None, **env):
        done = subprocess.run(
            [str(word) for word in command],
            input=stdin,
            cwd=cwd or self.project,
            env={**self.env, **{name: str(value) for name, value in env.items()}},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}\n{done.stderr}")
        return done

    def assert_unchanged(self, reply):
        self.assertIn("unchanged", reply)
        self.assertEqual(len(reply.splitlines()), 1, reply)

    def assert_command_works(self, *program, **env):
        """It pages by the command that it suggests, remembers, edits, and fails with 2."""
        path, lines = (
            self.project / "it's 文件.txt",
            [f"row {number}\n" for number in range(1, 451)],
        )
        path.write_bytes("".join(lines).encode())
        env["FSTATE_SESSION"] = os.urandom(4).hex()
        self.assertEqual(
            self.call(*program, "--version", **env).stdout.split(), ["fstate", VERSION]
        )
        first = self.call(*program, "read", path.name, **env).stdout
        self.assertNotIn("450:row 450", first)
        suggested = re.search(r"next: (.+) --$", first)[1]
        command = [SH, "-c", suggested] if os.name == "posix" else as_printed(suggested)
        self.assertIn("450:row 450", self.call(*command, **env).stdout)
        self.assert_unchanged(self.call(*program, "read", path.name, **env).stdout)
        self.call(*program, "edit", path.name, "--old", "row 450", "--stdin", stdin="末行", **env)
        self.assertEqual(path.read_bytes(), "".join(lines[:-1] + ["末行\n"]).encode())
        self.assertRegex(
            self.call(*program, "read", "missing.txt", status=2, **env).stderr, "^ERROR: "
        )

    def call_tool(self, server, arguments, **options):
        params = {"name": "hledit", "arguments": arguments}
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        result = json.loads(self.call(*server, stdin=request + "\n", **options).stdout)["result"]
        return result["isError"], result["content"][0]["text"]

    def assert_server_works(self, *server, **options):
        self.assertEqual(
            self.call(*server, "--version", **options).stdout.split(), ["fstate-mcp", VERSION]
        )
        path = self.project / "served.txt"
        path.write_bytes(b"one\ntwo\n")
        _, body = self.call_tool(server, {"op": "read", "path": path.name}, **options)
        self.assertRegex(body, r"(?m)^2#\w+:two$")
        edit = {
            "op": "edit",
            "path": path.name,
            "anchor": re.search(r"2#\w+", body)[0],
            "content": "二",
        }
        self.call_tool(server, edit, **options)
        self.assertEqual(path.read_bytes(), "one\n二\n".encode())

    def assert_asks_for_python(self, *command, **env):
        done = self.call(*command, status=2, **env)
        self.assertRegex(done.stderr, r"\AERROR: .*Python 3\.8.*install.*\n\Z")
        self.assertEqual(done.stdout, "")


class Manifests(Scratch):
    def test_names_and_versions_agree(self):
        project = dict(
            re.findall(r'^(name|version|description) = "(.+)"', text("pyproject.toml"), re.M)
        )
        self.assertEqual((project["name"], project["version"]), ("fstate", VERSION))
        names = {
            "package.json": "dsh-fstate",
            "plugin.json": "fstate",
            ".claude-plugin/plugin.json": "fstate",
        }
        for file, name in names.items():
            with self.subTest(file):
                self.assertEqual(
                    {key: manifest(file)[key] for key in project}, {**project, "name": name}
                )
        patch = text(manifest("package.json")["dsh"]["bundle"]["patch"])
        self.assertRegex(patch, r"- id: fstate\n +name: dsh-fstate\n")

    def test_every_module_ships_and_nothing_else_is_needed(self):
        listed = re.search(r"py-modules = \[(.*?)\]", text("pyproject.toml"), re.S)[1]
        self.assertEqual(re.findall(r'"(\w+)"', listed), MODULES)
        self.assertIn("\ndependencies = []\n", text("pyproject.toml"))
        package = manifest("package.json")
        glue = [
            f"{folder}/{path.name}"
            for folder in ("dsh", "scripts")
            for path in (ROOT / folder).glob("[a-z]*")
        ]
        shipped = [*(name + ".py" for name in MODULES), *glue, "LICENSE", "README.md", "SKILL.md"]
        self.assertCountEqual(packed_files(), shipped)
        self.assertFalse({"scripts", "dependencies", "peerDependencies"} & package.keys())
        imports = re.findall(r"^import .*'(.+)'$", text(package["main"]), re.M)
        self.assertEqual({name.partition(":")[0] for name in imports}, {"node"})

    def test_skill_header_is_simple_enough_for_the_dsh_glue(self):
        header = dict(
            line.split(": ", 1) for line in text("SKILL.md").split("---\n")[1].splitlines()
        )
        self.assertEqual(header["name"], "file-state-cache")
        self.assertRegex(
            header["description"], r"\A\w.{0,499}\Z"
        )  # unquoted, and DSH cuts it at 500

    def test_agent_plugins_manifest_has_only_the_keys_allowed(self):
        allowed = """$schema name version description author homepage repository license keywords
        extensions"""
        self.assertLessEqual(manifest("plugin.json").keys(), set(allowed.split()))
        self.assertEqual(
            manifest("mcp.json")["$schema"],
            manifest("plugin.json")["$schema"].replace("/plugin.", "/mcp."),
        )

    def test_agent_plugins_server_does_not_take_its_own_folder_for_the_workspace(self):
        arguments = manifest("mcp.json")["mcpServers"]["fstate"]["args"]
        server = [
            sys.executable,
            *(word.replace("${PLUGIN_ROOT}", str(ROOT)) for word in arguments),
        ]
        failed, reply = self.call_tool(
            server, {"op": "read", "path": "LICENSE"}, cwd=ROOT, PLUGIN_ROOT=ROOT
        )
        self.assertTrue(failed)
        self.assertIn("HLEDIT_CWD", reply)
        self.assert_server_works(*server, cwd=ROOT, PLUGIN_ROOT=ROOT, HLEDIT_CWD=self.project)

    def test_claude_hooks_need_no_shell(self):
        for groups in manifest(".claude-plugin/plugin.json")["hooks"].values():
            for hook in (hook for group in groups for hook in group["hooks"]):
                self.assertTrue(hook["type"] == "mcp_tool" or "args" in hook, hook)

    def test_claude_hook_resets_only_its_own_conversation(self):
        (self.project / "a.txt").write_bytes(b"body\n")
        read = [sys.executable, ROOT / "fstate.py", "read", "a.txt"]
        state = [*read[:2], "state", "a.txt"]
        for session in ("compacted", "other"):
            self.call(*read, CLAUDE_CODE_SESSION_ID=session)
        hook = manifest(".claude-plugin/plugin.json")["hooks"]["SessionStart"][0]["hooks"][0]
        words = [word.replace("${CLAUDE_PLUGIN_ROOT}", str(ROOT)) for word in hook["args"]]
        event = json.dumps({"session_id": "compacted", "source": "compact"})
        done = self.call(sys.executable, *words, stdin=event)
        self.assertEqual(done.stdout + done.stderr, "")  # it would go into the model's context
        before, after = (
            self.call(*state, CLAUDE_CODE_SESSION_ID=name).stdout for name in ("other", "compacted")
        )
        self.assertIn("delivered 1", before)
        self.assertNotIn("delivered 1", after)


@needs_sh
class Wrappers(Scratch):
    def setUp(self):
        super().setUp()
        self.bin, self.log = self.tmp / "my bin", self.tmp / "started"
        self.bin.mkdir()
        (self.bin / "readlink").symlink_to(shutil.which("readlink"))
        self.env["PATH"] = str(self.bin)
        self.wrapper = [SH, ROOT / "scripts/fstate"]

    def python(self, name, version=None, body=""):
        """Put a Python on PATH that logs its starts. It may claim to be old, or be a stub."""
        run = "import runpy, sys; del sys.argv[0]; sys.version_info = {}; "
        run += "runpy.run_path(sys.argv[0], None, '__main__')"
        real = shlex.join([sys.executable, *(["-c", run.format(version)] if version else [])])
        body = body or f'exec {real} "$@"'
        (self.bin / name).write_text(
            f"#!{SH}\necho {name} >> {shlex.quote(str(self.log))}\n{body}\n"
        )
        (self.bin / name).chmod(0o755)
        return self.bin / name

    def started(self):
        names = self.log.read_text().split()
        self.log.unlink()
        return names

    def test_the_first_python_found_starts_once(self):
        for name in ("py", "python", "python3"):
            self.python(name)
            self.call(*self.wrapper, "read", "missing.txt", status=2)
            self.assertEqual(self.started(), [name])
        self.call(*self.wrapper, "--version", FSTATE_PYTHON=self.python("chosen"))
        self.assertEqual(self.started(), ["chosen"])

    def test_old_pythons_and_placeholders_are_passed_over_with_the_input_intact(self):
        self.python("python3", body="exit 49")
        self.python("python", version=(3, 7, 16))
        self.python("py")
        done = self.call(
            *self.wrapper,
            "write",
            "a.txt",
            "--stdin",
            stdin="text\n",
            FSTATE_PYTHON=self.tmp / "gone",
        )
        self.assertEqual((self.started(), done.stderr), (["python3", "python", "py"], ""))
        self.assertEqual((self.project / "a.txt").read_bytes(), b"text\n")

    def test_a_run_that_died_is_not_repeated(self):
        self.python("python3", body="exit 137")
        self.python("python")
        self.call(*self.wrapper, "--version", status=137)
        self.assertEqual(self.started(), ["python3"])

    def test_no_python_or_an_old_one_gives_the_remedy(self):
        self.assert_asks_for_python(*self.wrapper, "--version")
        old = self.python("python3", version=(3, 7, 16))
        self.assert_asks_for_python(*self.wrapper, "--version")
        self.assert_asks_for_python(old, ROOT / "scripts/fstate.py", "--version")

    def test_through_a_chain_of_symlinks(self):
        self.python("python3")
        (self.tmp / "link").symlink_to(ROOT / "scripts/fstate")
        (self.bin / "fstate").symlink_to("../link")
        self.assert_command_works("fstate")
        self.assertIn(VERSION, self.call(SH, "fstate", "--version", cwd=self.bin).stdout)

    def test_the_projects_modules_are_not_imported(self):
        self.python("python3")
        for name in ("fstate", "fstate_commands", "hashlib", "linecache"):
            (self.project / f"{name}.py").write_text("raise SystemExit(9)\n")
        self.assertIn("1:raise", self.call(*self.wrapper, "read", "fstate.py").stdout)


class BareCopy(Scratch):
    def test_the_installed_server_starts_beside_a_users_packages(self):
        site = copy_files([name + ".py" for name in MODULES], self.tmp / "site")
        for name in ("mcp_stdio", "mcp_tools"):
            (site / name).mkdir()
            (site / name / "__init__.py").write_text("raise SystemExit(9)\n")
        module, function = re.search(r'fstate-mcp = "(.+):(.+)"', text("pyproject.toml")).groups()
        launcher = f"import sys, {module}; sys.exit({module}.{function}())"
        self.assert_server_works(sys.executable, "-c", launcher, PYTHONPATH=site)

    def test_read_only_in_a_path_with_spaces_and_chinese(self):
        copy = copy_files(packed_files(), self.tmp / "我的 插件" / "fstate copy")
        before = sorted(copy.rglob("*"))
        for path in [copy, *before]:
            path.chmod(0o555 if path.is_dir() else 0o444)
        self.assert_command_works(sys.executable, copy / "fstate.py")
        self.assert_command_works(sys.executable, copy / "scripts/fstate.py")
        if os.name == "posix":
            self.assert_command_works(
                SH, copy / "scripts/fstate", FSTATE_PYTHON=sys.executable, LC_ALL="C"
            )
        self.assert_server_works(sys.executable, copy / "mcp_stdio.py")
        # Modes don't stop root, so look: only Python's own optional bytecode may have appeared.
        self.assertEqual(
            sorted(path for path in copy.rglob("*") if "__pycache__" not in path.parts), before
        )
