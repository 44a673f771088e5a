"""The real Codex, driven by a scripted model."""

import json

from harness import CART, FSTATE, LONG, PATCH, PATCHED, ScriptedHost, server_sent, text_of, use

SETTINGS = """\
model_provider = "mock"
model_providers.mock = {{ name = "mock", base_url = "{url}", wire_api = "responses" }}
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ apps = false, plugins = false, daemon_auto_start = false }}
"""
SCRIPTING_MODEL = "gpt-6.2-sol"  # it reaches tools only from a script


def tool(name, **arguments):
    return use(f"mcp__fstate.{name}", **arguments)


def shell(command, **options):
    return use("exec_command", cmd=command, **options)


def script_line(name, **arguments):
    return f"text(await tools.mcp__fstate__{name}({json.dumps(arguments)}));"


def tool_from_a_script(name, **arguments):
    return use("exec", code=script_line(name, **arguments))


def item(turn, number):
    if isinstance(turn, str):
        content = [{"type": "output_text", "text": turn}]
        return {"type": "message", "role": "assistant", "content": content}
    namespace, _, name = turn.tool.rpartition(".")
    call = {"call_id": f"call_{number}", "name": name, "namespace": namespace or None}
    if name == "exec":
        return {"type": "custom_tool_call", **call, "input": turn.arguments["code"]}
    return {"type": "function_call", **call, "arguments": json.dumps(turn.arguments)}


class Codex(ScriptedHost):
    def setUp(self):
        super().setUp()
        self.config = self.home / ".codex/config.toml"
        self.config.parent.mkdir()
        self.config.write_text(SETTINGS.format(url=self.url) + self.documented("Codex", "toml"))

    def answer(self, _path, _headers, request):
        outputs = [row for row in request["input"] if row.get("type", "").endswith("call_output")]
        turn = self.next_turn(request, [text_of(row["output"]) for row in outputs])
        response = {"id": f"response_{self.turns}"}
        return 200, server_sent(
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item(turn, self.turns)},
            {"type": "response.completed", "response": response},
        )

    def converse(self, script, *options, model="unknown", sandbox="workspace-write"):
        self.play(script, "codex", "exec", "--model", model, "--sandbox", sandbox, *options, "go")

    def as_documented(self, tool):
        yield from self.show_grep_patch(tool)
        yield from self.reach_and_budget(tool)

    def test_as_documented(self):
        self.converse(self.as_documented(tool), "--add-dir", self.added)

    def test_as_documented_with_a_model_that_writes_scripts(self):
        script = self.as_documented(tool_from_a_script)
        self.converse(script, "--add-dir", self.added, model=SCRIPTING_MODEL)

    def test_the_replies_of_one_script_fit_together(self):
        def script():
            reply = yield use("exec", code=3 * script_line("show", places=["long.txt:1-2000"]))
            self.assertNotIn("truncated", reply)
            self.assertEqual(reply.count("next: "), 3)
            self.assertGreater(len(reply.encode()), 30_000)

        self.converse(script(), model=SCRIPTING_MODEL)

    def test_only_a_patch_needs_approval(self):
        def script():
            self.assertIn("    return sum(items)", (yield tool("show", places=["cart.py"])))
            self.assertIn("approval", (yield tool("patch", patch=PATCH)))

        self.config.write_text(self.config.read_text().replace("default_tools_approval", "# "))
        self.converse(script())
        self.assertEqual((self.project / "cart.py").read_text(), CART)

    def test_a_pinned_workspace_follows_the_thread_into_a_worktree(self):
        def script():
            reply = yield tool("patch", patch=PATCH)
            (patched,) = self.home.glob(".codex/worktrees/*/project/cart.py")
            self.assertEqual(patched.read_text(), PATCHED, reply)

        pinned = f'env = {{ HLEDIT_CWD = "{self.project}" }}\n'
        self.config.write_text(self.config.read_text() + pinned)
        self.converse(script(), "--worktree")
        self.assertEqual((self.project / "cart.py").read_text(), CART)

    def test_a_crowded_shell_call_is_not_cut(self):
        script = self.read_what_was_crowded_out(shell)
        self.converse(script, sandbox="danger-full-access")  # CI may have no namespaces for one

    def test_a_lowered_limit(self):
        self.config.write_text("tool_output_token_limit = 1000\n" + self.config.read_text())
        self.converse(self.tools_under_a_lowered_limit(tool))
        self.converse(self.shell_under_a_lowered_limit(shell), sandbox="danger-full-access")

    def test_a_read_that_the_model_cut_short_is_given_again(self):
        def script():
            read = f"{FSTATE} read long.txt --end 100"
            self.assertNotIn(LONG[50], (yield shell(read, max_output_tokens=200)))
            self.assertIn(LONG[50], (yield shell(read)))
            yield from self.read_by_receipt(shell)

        self.converse(script(), sandbox="danger-full-access")
