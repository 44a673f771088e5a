"""What hosts tell both doors, imitated offline. tests/hosts puts the same to the real ones."""

import itertools
import json
import os
import shlex
import shutil
import subprocess
import time
from contextlib import suppress

from tests.support import (
    PRODUCT,
    PYTHON,
    Cli,
    InProcessCli,
    Project,
    Reply,
    needs_git,
    needs_sh,
    numbered,
    windows_only,
)

META = "io.modelcontextprotocol/"
PATCH = "*** f\n@@\n-old\n+new\n"
WIDE = "".join(f'row {number} 行 😀\t"of a file too long to send"\n' for number in range(1, 3001))


# The command line with its clock stopped, so that a busy machine makes no pause between commands.
# PAUSE moves that clock on.
TIMELESS = (
    *PYTHON,
    "-c",
    f"import os, sys, time; time.time = lambda: {time.time()} + int(os.environ.get('PAUSE', 0)); "
    f"sys.path[0] = {str(PRODUCT)!r}; sys.argv[0] = 'fstate'; "
    "import fstate; sys.exit(fstate.main())",
)


def listing(folders):
    return {"roots": [{"uri": folder.as_uri()} for folder in folders]}


class Host:
    """An MCP client with a name, which answers for its roots in either era."""

    def __init__(self, server, name, roots=None, modern=False):
        self.server = server
        self.roots = roots
        self.uses = itertools.count()
        capabilities = {} if roots is None else {"roots": {"listChanged": True}}
        self.meta = {}
        if modern:
            self.meta = {
                META + "protocolVersion": "2026-07-28",
                META + "clientInfo": {"name": name},
                META + "clientCapabilities": capabilities,
            }
        else:
            server.request("initialize", clientInfo={"name": name}, capabilities=capabilities)
            self.notify("initialized")

    def notify(self, what):
        self.server.send({"jsonrpc": "2.0", "method": f"notifications/{what}"})

    def request(self, name, arguments, meta):
        """The call goes out before any request for roots is looked at, and so overtakes it."""
        params = {"name": name, "arguments": arguments, "_meta": {**self.meta, **meta}}
        answer = self.server.request("tools/call", **params)
        while answer.get("method") == "roots/list":
            answer = self.server.ask(
                {"jsonrpc": "2.0", "id": answer["id"], "result": listing(self.roots)}
            )
        if answer.get("result", {}).get("resultType") == "input_required":
            answers = dict.fromkeys(answer["result"]["inputRequests"], listing(self.roots))
            answer = self.server.request("tools/call", **params, inputResponses=answers)
        return answer

    def tool(self, name, meta=None, **arguments):
        result = self.request(name, arguments, meta or {})["result"]
        return Reply(result["content"][0]["text"], result["isError"])

    def hook(self, event, agent="", **fields):
        fields.update(hook_event_name=event, session_id="s", agent_id=agent)
        assert self.tool("hook", **fields) == ("", False)

    def as_agent(self, agent, folder):
        """The ``_meta`` of a tool use that Claude Code's hook has announced."""
        use = f"toolu_{next(self.uses)}"
        self.hook("PreToolUse", agent, tool_use_id=use, tool_name="mcp__x", cwd=str(folder))
        return {"claudecode/toolUseId": use}


class HostProject(Project):
    def setUp(self):
        super().setUp()
        self.env.update(FSTATE_SESSION=None, HLEDIT_CWD=None)
        self.put("f", "old\n")
        self.added = self.scratch / "added 文件夹"
        self.put("../added 文件夹/notes", "added\n")
        self.put("../secret", "hidden\n")

    def host(self, name, roots=None, modern=False, folder=None, **env):
        return Host(self.mcp(folder, **env), name, roots, modern)

    def worktree(self, folder, *options):
        def git(*words):
            author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
            env = self.cli().env
            subprocess.run(
                ["git", *author, *words], cwd=self.work, env=env, check=True, capture_output=True
            )

        if not (self.work / ".git").exists():
            git("init")
            git("add", ".")
            git("commit", "-m.")
        git("worktree", "add", "--detach", str(folder), *options)
        return folder

    def assertPatchedOnlyIn(self, folder):
        self.assertEqual((folder / "f").read_bytes(), b"new\n")
        self.assertFile("f", "old\n")


class Budgets(HostProject):
    def test_a_reply_fits_its_host_in_the_unit_that_the_host_counts(self):
        def units(text):
            return len(text.encode("utf-16-le")) // 2

        def quoted(text):
            return len(json.dumps(text, ensure_ascii=False).encode())

        known = {"x-codex-turn-metadata": {"model": "gpt-6"}}
        hosts = [
            ("claude-code", {}, units, 50_000),
            ("gemini-cli-mcp-client", {}, units, 40_000),
            ("codex-mcp-client", {}, quoted, 12_000),
            ("codex-mcp-client", known, quoted, 40_000),
            ("Visual Studio Code", {}, lambda text: len(text.encode()), 8192),
            ("unheard-of", {}, len, 40_000),
        ]
        self.put("wide", WIDE)
        self.put("quotes", '\t"\\"\t"\\"\t"\\"\t"\\"\t"\\"\n' * 5000)
        for (name, meta, size, limit), modern in zip(hosts, itertools.cycle([True, False])):
            host = self.host(name, modern=modern)
            for path in ("wide", "quotes"):
                read = host.tool("hledit", meta, op="read", path=path)
                for reply in (read, host.tool("show", meta, places=[f"{path}:1-3000"])):
                    with self.subTest(name=name, path=path):
                        self.assertTrue(limit * 0.6 < size(reply.text) <= limit, size(reply.text))
                        self.assertIn("next: ", reply.text)
                self.assertTrue(read.receipt)

    def test_a_reply_that_the_host_will_cut_gets_no_receipt_and_is_not_seen(self):
        self.put("f", numbered(1900))
        host = self.host("codex-mcp-client", HLEDIT_MAX_CHARS="100000")
        self.assertTrue(host.tool("hledit", op="read", path="f", limit=5).receipt)
        self.swap("f", "line 900\n", "theirs\n")
        reply = host.tool("hledit", op="read", path="f")
        self.assertEqual(len(reply.lines), 1900)
        self.assertIn("no receipt", reply.text.splitlines()[-1])
        self.refused(host.tool("hledit", op="write", path="f", content="x"), "stale")

    def test_a_lowered_limit_is_honoured(self):
        self.put("wide", WIDE)
        self.put(
            "../home/.codex/config.toml",
            "# tool_output_token_limit = 9\n[a]\ntool_output_token_limit = 1_500\n",
        )
        self.put(".gemini/settings.json", '{"tools": {"truncateToolOutputThreshold": 6000}}')
        for name in ("claude-code", "codex-mcp-client", "gemini-cli-mcp-client"):
            with self.subTest(name):
                host = self.host(name, MAX_MCP_OUTPUT_TOKENS="3000")
                shown = host.tool("show", places=["wide:1-3000"]).text
                self.assertTrue(3000 < len(shown) < 6000, len(shown))
                self.refused(host.tool("patch", patch="*** Delete File: wide\n"), "force")

    def test_a_raised_or_senseless_limit_changes_nothing(self):
        self.put("wide", WIDE)
        hosts = [
            self.host("claude-code", MAX_MCP_OUTPUT_TOKENS=each)
            for each in (None, "0", "-1", "x", "9" * 40)
        ]
        self.assertEqual(len({host.tool("show", places=["wide:1-3000"]) for host in hosts}), 1)

    def test_the_calls_of_one_codex_script_share_its_limit(self):
        self.put("wide", WIDE)
        host = self.host("codex-mcp-client")
        replies = [host.tool("show", {"itemId": "a"}, places=["wide:1-3000"]) for _ in range(4)]
        self.assertLess(sum(len(reply.text.encode()) for reply in replies), 12_000)
        self.assertEqual(host.tool("show", {"itemId": "b"}, places=["wide:1-3000"]), replies[0])

    def test_a_script_that_passes_its_limit_loses_its_earlier_replies_too(self):
        self.put("wide", WIDE)
        host = self.host("codex-mcp-client", HLEDIT_MAX_CHARS="100000")
        for place in ("f", "wide:1-3000"):
            host.tool("show", {"itemId": "a"}, places=[place])
        self.refused(host.tool("patch", patch="*** Delete File: f\n"), "force")


class Callers(HostProject):
    def assertApart(self, host, parent, child):
        self.ok(host.tool("hledit", parent(), op="write", path="f", content="old\nparent\n"))
        self.ok(host.tool("patch", child(), patch=PATCH))
        self.refused(host.tool("hledit", parent(), op="write", path="f", content="x"), "stale")
        self.refused(host.tool("patch", parent(), undo=True), "stale")
        self.assertFile("f", "new\nparent\n")
        self.assertNotIn("+new", host.tool("changes", parent()).text)
        self.ok(host.tool("patch", child(), undo=True))
        self.assertFile("f", "old\nparent\n")

    def test_codex_threads_are_apart(self):
        host = self.host("codex-mcp-client")
        self.assertApart(host, lambda: {"threadId": "1"}, lambda: {"threadId": "2"})

    def test_claude_codes_agents_are_apart(self):
        host = self.host("claude-code", [self.work], modern=True)
        self.assertApart(
            host, lambda: host.as_agent("", self.work), lambda: host.as_agent("a", self.work)
        )

    def test_ill_formed_names_and_folders_are_passed_over(self):
        host = self.host(7)
        for junk in (None, 1, "\ud800\0", [1], {"sandboxCwd": "\0", "model": 1}):
            keys = ["threadId", "itemId", "claudecode/toolUseId", "x-codex-turn-metadata"]
            meta = dict.fromkeys([*keys, "codex/sandbox-state-meta"], junk)
            self.assertIn("old", self.ok(host.tool("show", meta, places=["f"])).text)


class Roots(HostProject):
    def test_added_folders_are_reachable_until_they_are_taken_away(self):
        notes = [str(self.added / "notes")]
        for name, modern in itertools.product(["claude-code", "other"], [False, True]):
            with self.subTest(name=name, modern=modern):
                host = self.host(name, [self.work, self.added], modern)
                self.assertIn("added", self.ok(host.tool("show", places=notes)).text)
                self.assertIn("old", self.ok(host.tool("show", places=["f"])).text)
                self.refused(host.tool("show", places=["../secret"]), "outside the workspace")
                host.roots = [self.work]
                host.notify("roots/list_changed")
                self.refused(host.tool("show", places=notes), "outside the workspace")

    def test_a_relative_path_follows_the_roots_out_of_the_servers_folder(self):
        for name, modern in itertools.product(["claude-code", "other"], [False, True]):
            with self.subTest(name=name, modern=modern):
                host = self.host(name, [], modern)
                for root in (self.added, self.scratch / "other", self.work / "below"):
                    self.put(root / "f", "old\n")
                    host.roots = [root]
                    if not modern:
                        host.notify("roots/list_changed")
                    self.ok(host.tool("patch", patch=PATCH))
                    self.assertPatchedOnlyIn(root)
                host.roots = []
                host.notify("roots/list_changed")
                self.refused(host.tool("patch", patch=PATCH), "client's roots", "give full paths")
                self.assertFile("f", "old\n")

    def test_the_variable_outranks_the_roots(self):
        host = self.host("other", [self.added], HLEDIT_CWD=str(self.work))
        self.ok(host.tool("patch", patch=PATCH))
        self.assertFile("f", "new\n")

    def test_a_root_stands_in_for_an_unfit_folder(self):
        host = self.host("other", [self.work], folder=self.scratch.anchor)
        self.assertIn("old", self.ok(host.tool("show", places=["f"])).text)

    def test_a_root_does_not_undo_a_narrower_workspace_or_give_a_whole_disk(self):
        disk = self.scratch.parents[len(self.scratch.parents) - 1]
        for roots, pinned in ([self.scratch], str(self.work)), ([disk], None):
            host = self.host("other", roots, HLEDIT_CWD=pinned)
            self.refused(host.tool("show", places=["../secret"]), "outside the workspace")

    def test_a_client_that_does_not_answer_is_served_all_the_same(self):
        server = self.mcp()
        Host(server, "other", [])
        asked = server.request("tools/call", name="show", arguments={"places": ["f"]})
        self.assertEqual(asked["method"], "roots/list")
        shown = server.ask({"jsonrpc": "2.0", "id": 2, "method": "ping"})
        self.assertIn("old", shown["result"]["content"][0]["text"])
        self.assertEqual(json.loads(server.process.stdout.readline())["id"], 2)
        self.refused(server.patch(PATCH), "roots/list", "give full paths")
        server.send({"jsonrpc": "2.0", "id": asked["id"], "result": listing([self.added])})
        self.ok(server.show(str(self.added / "notes")))
        server.close()
        self.assertEqual(server.process.returncode, 0)

    def test_no_argument_widens_the_workspace(self):
        host = self.host("claude-code", [self.work], modern=True)
        wide = str(self.scratch)
        use = {"claudecode/toolUseId": "mine"}
        event = {"hook_event_name": "PreToolUse", "tool_name": "mcp__x", "tool_use_id": "mine"}
        self.assertIn("error", host.request("hook", {**event, "cwd": wide}, use))
        self.assertIn("error", self.host("other").request("hook", {**event, "cwd": wide}, {}))
        meta = {"codex/sandbox-state-meta": {"sandboxCwd": wide}}
        for extra in (
            {"cwd": wide},
            {"HLEDIT_ALLOW": wide},
            {"_meta": meta},
            listing([self.scratch]),
        ):
            for place in ("secret", "../secret"):
                reply = self.refused(host.tool("show", use, places=[place], **extra))
                self.assertNotIn("hidden", reply.text)
        above = host.as_agent("", self.scratch)
        self.refused(host.tool("show", above, places=["../secret"]), "outside the workspace")


@needs_git
class Worktrees(HostProject):
    def test_an_agent_in_a_worktree_reaches_only_that_checkout(self):
        tree = self.worktree(self.work / ".claude/worktrees/a")
        host = self.host("claude-code", [self.work, self.added], modern=True)
        self.ok(host.tool("patch", host.as_agent("a", tree), patch=PATCH))
        astray = PATCH.replace("f", str(self.work / "f"))
        self.refused(host.tool("patch", host.as_agent("a", tree), patch=astray), "outside")
        self.ok(host.tool("show", host.as_agent("a", tree), places=[str(self.added / "notes")]))
        self.assertPatchedOnlyIn(tree)
        shutil.rmtree(tree)
        self.refused(host.tool("patch", host.as_agent("a", tree), patch=PATCH), "is gone")

    def test_a_project_inside_a_repository_has_its_twin_in_the_worktree(self):
        self.put("app/f", "old\n")
        tree = self.worktree(self.scratch / "side")
        host = self.host("claude-code", [tree], HLEDIT_CWD=str(self.work / "app"))
        self.ok(host.tool("patch", patch=PATCH))
        self.assertPatchedOnlyIn(tree / "app")
        self.assertFile("app/f", "old\n")

    def test_a_codex_thread_works_where_it_stands(self):
        tree = self.worktree(self.scratch / "side")
        host = self.host("codex-mcp-client", HLEDIT_CWD=str(self.work))
        elsewhere = {"codex/sandbox-state-meta": {"sandboxCwd": self.added.as_uri()}}
        self.refused(host.tool("patch", elsewhere, patch=PATCH), "give full paths")
        there = {"codex/sandbox-state-meta": {"sandboxCwd": tree.as_uri()}}
        self.ok(host.tool("patch", there, patch=PATCH))
        self.assertPatchedOnlyIn(tree)

    def test_with_no_hook_a_locked_worktree_calls_for_full_paths(self):
        tree = self.worktree(self.work / ".claude/worktrees/a")
        (self.work / ".git/worktrees/a/locked").write_text("claude agent a")
        host = self.host("claude-code", [self.work], modern=True)
        self.refused(host.tool("patch", patch=PATCH), "give full paths")
        self.ok(host.tool("patch", patch=PATCH.replace("f", str(tree / "f"))))
        self.assertPatchedOnlyIn(tree)
        self.assertIn(tree.as_posix(), host.tool("grep", pattern="new", paths=[str(tree)]).text)
        self.ok(host.tool("patch", undo=True))
        self.assertEqual((tree / "f").read_bytes(), b"old\n")


@needs_sh
class ShellCalls(HostProject):
    FSTATE = " ".join(map(shlex.quote, TIMELESS))

    def setUp(self):
        super().setUp()
        for name in "abcd":
            self.put(name, numbered(390, f"{name} 行 of a file that fills half a shell call"))

    def shell(self, commands, to_file=False, **env):
        """One shell call's output. Claude Code collects it in a file, the others by a pipe."""
        script = f'fstate() {{ {self.FSTATE} "$@"; }}; {commands}'
        with open(self.scratch / "output", "w+b") as file:
            done = subprocess.run(
                ["sh", "-c", script],
                cwd=self.work,
                env=self.cli(**env).env,
                stdout=file if to_file else subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        return (done.stdout or (self.scratch / "output").read_bytes()).decode()

    def test_its_commands_share_the_hosts_limit(self):
        for variable, limit, to_file in (
            ("CLAUDE_CODE_SESSION_ID", 30_000, True),
            ("CODEX_THREAD_ID", 10_000, False),
            ("DSH_SESSION_ID", 50_000, False),
        ):
            with self.subTest(variable):
                env = {variable: "s"}
                output = self.shell("for f in a b c d; do fstate read $f; done", to_file, **env)
                self.assertTrue(limit * 0.7 < len(output.encode()) <= limit)
                self.assertIn("next: ", output.rpartition("\nd ")[2])
                self.assertIn(100, self.cli(**env).read("d").lines)

    def test_after_a_pause_no_reply_is_held_back(self):
        output = self.shell("fstate read a; export PAUSE=60; fstate read b", CODEX_THREAD_ID="s")
        self.assertIn("100:b 行", output)

    def test_a_lowered_limit_is_honoured(self):
        self.put(
            "../home/.gemini/settings.json", '{"tools": {"truncateToolOutputThreshold": 4000}}'
        )
        self.put("../codex/config.toml", "tool_output_token_limit = 1000\n")
        self.put("sub/.claude/settings.local.json", '{\n  "bashOutputMaxChars": 4000\n}')
        for command, env in (
            ("fstate show a", {"CLAUDE_CODE_SESSION_ID": "1", "BASH_MAX_OUTPUT_LENGTH": "4000"}),
            ("cd sub; fstate show ../a", {"CLAUDE_CODE_SESSION_ID": "2"}),
            ("fstate show a", {"CODEX_THREAD_ID": "1", "CODEX_HOME": str(self.scratch / "codex")}),
            ("fstate show a", {"GEMINI_CLI": "1"}),
        ):
            with self.subTest(env):
                self.assertTrue(1500 < len(self.shell(command, **env)) < 4000)
                self.refused(self.cli(**env).patch("*** Delete File: a\n"), "force")

    def test_once_the_limit_is_passed_nothing_in_the_call_was_delivered(self):
        for session, rest in enumerate(["read a b --max-chars 60000", "read missing a"]):
            env = {"CLAUDE_CODE_SESSION_ID": "s", "FSTATE_SESSION": str(session)}
            self.shell(f"fstate read f; fstate {rest}", **env)
            self.assertEqual(self.cli(**env).read("f").lines, {1: "old"})
            self.assertIn(1, self.cli(**env).read("a").lines)
            self.assertIn("unchanged", self.cli(**env).read("f").text)

    def test_a_lasting_terminal_holds_nothing_back_and_counts_only_what_fits(self):
        reader, terminal = os.openpty()
        door = self.cli(DSH_SESSION_ID="s", DSH_PTY_SESSION_ID="1")
        script = f"{self.FSTATE} read a; {self.FSTATE} read b"
        output = b""
        with subprocess.Popen(["sh", "-c", script], cwd=self.work, env=door.env, stdout=terminal):
            os.close(terminal)
            with suppress(OSError), open(reader, "rb", buffering=0) as stream:
                for chunk in iter(lambda: stream.read(4096), b""):
                    output += chunk
        self.assertIn("200:b 行", output.decode())
        self.assertIn(1, door.read("a").lines)

    def test_an_unknown_host_has_no_limit(self):
        self.assertGreater(len(self.shell("for f in a b c d; do fstate read $f; done")), 70_000)


@windows_only
class WindowsShellCalls(HostProject):
    def test_commands_that_a_launcher_starts_share_the_limit_of_their_call_only(self):
        self.put("a", numbered(390, "a line of a file that fills half a shell call"))
        self.put("launcher.py", f"import subprocess\nsubprocess.run({[*TIMELESS, 'show', 'a']})\n")
        command = subprocess.list2cmdline([*PYTHON, "launcher.py"])
        self.put("call.bat", f"@{command}\r\n" * 3)
        env = self.cli(CODEX_THREAD_ID="s").env
        for _ in range(2):
            output = subprocess.check_output(
                ["cmd", "/c", str(self.work / "call.bat")], cwd=self.work, env=env
            )
            self.assertTrue(7000 < len(output) <= 10_000, len(output))


class Receipts(HostProject):
    cli_class = InProcessCli

    def test_a_host_that_drops_text_unannounced_needs_them(self):
        for variable in (
            "CLAUDE_CODE_SESSION_ID",
            "CODEX_THREAD_ID",
            "CURSOR_CONVERSATION_ID",
            "GEMINI_CLI",
            "DSH_SESSION_ID",
        ):
            with self.subTest(variable):
                door = self.cli(**{variable: "1"})
                receipt = door.read("f").receipt
                self.assertEqual(door.read("f").lines, {1: "old"})
                self.assertIn("unchanged", door.read("f", since=receipt).text)

    def test_other_callers_do_not(self):
        for env in (
            {},
            {"FSTATE_SESSION": "mine", "CODEX_THREAD_ID": "1"},
            {"DSH_SESSION_ID": "1", "DSH_FSTATE_EPOCH": "0"},
        ):
            self.assertNotIn("receipt", self.cli(**env).read("f").text)
            self.assertIn("unchanged", self.cli(**env).read("f").text)


class AgentsInTheShell(HostProject):
    def setUp(self):
        super().setUp()
        self.claude = self.host("claude-code", modern=True)
        self.door = self.cli(CLAUDE_CODE_SESSION_ID="s")

    def start(self, agent, command):
        use = {"tool_use_id": agent + command, "tool_name": "Bash", "command": command}
        self.claude.hook("PreToolUse", agent, **use)

    def read(self, agent, since=False, **outcome):
        self.start(agent, "fstate read f")
        reply = self.door.read("f", since=since)
        self.claude.hook("PostToolUse", agent, tool_use_id=f"{agent}fstate read f", **outcome)
        return reply

    def test_a_receipt_is_good_only_for_the_agent_that_got_it(self):
        self.start("busy", "cd fstate && make")
        receipt = self.read("").receipt
        self.assertIn("unchanged", self.read("", receipt).text)
        self.assertEqual(self.read("a", receipt).lines, {1: "old"})

    def test_what_a_hook_saw_cut_was_never_shown(self):
        receipt = self.read("", saved_to="/where/the/rest/is").receipt
        self.refused(self.door.patch("*** Delete File: f\n"), "force")
        self.assertEqual(self.read("", receipt).lines, {1: "old"})
        self.ok(self.door.patch("*** Delete File: f\n"))

    def test_two_patches_at_once_are_told_apart_by_their_text(self):
        self.start("a", f"fstate patch <<EOF\n{PATCH}EOF")
        self.start("b", "fstate patch <<EOF\n*** g\n+text\nEOF")
        self.ok(self.door.patch(PATCH))
        self.claude.hook("PostToolBatch", "a")
        self.refused(self.door.undo("f"), "no change")
        self.start("a", "fstate undo f")
        self.ok(self.door.undo("f"))
        self.assertFile("f", "old\n")

    def test_a_command_that_may_be_either_agents_is_neither_remembered_nor_written(self):
        for agent in ("", "a"):
            self.start(agent, "fstate read f; fstate write f --stdin")
        for _ in range(2):
            self.assertEqual(self.door.read("f").lines, {1: "old"})
        self.refused(self.door.write("f", "x"), "run it again")
        self.assertFile("f", "old\n")

    def test_a_sandboxed_shell_reads_the_servers_note(self):
        self.door.program = (*Cli.program[:-1], "-c", SANDBOX, Cli.program[-1])
        for agent in ("", "a"):
            self.assertEqual(self.read(agent).lines, {1: "old"})
        self.assertIn("unchanged", self.read("a", self.read("a").receipt).text)
        self.assertTrue((self.work / ".fstate-cache").is_dir())


# Runs a script that can't open a file in FSTATE_HOME for writing, even as root.
SANDBOX = """
import os, runpy, sys
def guard(event, arguments):
    is_cache = event == "open" and str(arguments[0]).startswith(os.environ["FSTATE_HOME"])
    if is_cache and arguments[2] & os.O_WRONLY:
        raise PermissionError(13, "Permission denied")
sys.addaudithook(guard)
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""
