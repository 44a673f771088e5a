"""The real DSH, driven by a scripted model."""

import json
import re
import shlex

from harness import PATCH, PATCHED, ROOT, TOOLS, ScriptedHost, use

SKILL = "file-state-cache"
# Over the 8,192 characters from which DSH prunes a result.
BODY = [f"line {number} of a file that is long enough to be pruned" for number in range(1, 251)]
OVERFLOW = {
    "error": {"code": "context_length_exceeded", "message": "over the maximum context length"}
}


def bash(command, **options):
    return use("bash", command=command, description="Run a step", **options)


def chunks(turn, number):
    if isinstance(turn, str):
        delta = {"content": turn}
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    else:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta = {"tool_calls": [call]}
        usage = {"prompt_tokens": turn.tokens, "completion_tokens": 1}
        last = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": usage}
    first = {"choices": [{"delta": delta}]}
    return [f"data: {json.dumps(first)}", f"data: {json.dumps(last)}", "data: [DONE]"]


class Dsh(ScriptedHost):
    def setUp(self):
        super().setUp()
        del self.env["FSTATE_HOME"]
        self.env.update(
            PATH=f"{TOOLS}/dsh/node_modules/.bin:{self.env['PATH']}",
            DSH_HOME=str(self.home / ".dsh"),
            DSH_TELEMETRY_DISABLED="1",
            DSH_PERMISSION_MODE="danger-full-access",
            DEEPSEEK_API_KEY="mock",
            DEEPSEEK_BASE_URL=self.url,
            DEEPSEEK_SEARCH_BASE_URL=self.url,
            npm_config_offline="true",
            npm_config_update_notifier="false",
        )
        (self.project / "src").mkdir()
        (self.project / "src/long.txt").write_text("\n".join(BODY) + "\n")
        self.commit(self.project)
        self.summaries = 0

    def answer(self, _, headers, request):
        if "x-deepseek-harness-compact" in headers:
            self.summaries += 1
            return 200, chunks("A summary.", 0)
        if not request.get("tools"):
            return 200, chunks("A title.", 0)
        messages = request["messages"]
        turn = self.next_turn(
            request, [row["content"] for row in messages if row["role"] == "tool"]
        )
        if turn is OVERFLOW:
            return 400, OVERFLOW
        return 200, chunks(turn, self.turns)

    @property
    def context(self):
        return "\n".join(str(message["content"]) for message in self.request["messages"])

    def install(self, source):
        self.call("dsh", "plugin", "--profile", "headless", "add", source)

    def converse(self, script, **env):
        self.play(script, "dsh", "--profile", "headless", "go", **env)

    def assert_body(self, reply):
        self.assertIn("\n".join(f"{number}:{line}" for number, line in enumerate(BODY, 1)), reply)

    def load_and_read_twice(self):
        """Do as the skill says, from the folder that DSH names."""
        _, header, instructions = (ROOT / "SKILL.md").read_text().split("---\n", 2)
        self.assertIn(SKILL, self.context)
        self.assertIn(re.search("description: (.{40})", header)[1], self.context)
        skill = yield use("skill", name=SKILL)
        self.assertIn(instructions.strip(), skill)
        self.assertNotIn(header, skill)
        base = re.search(r"Base directory.*?: (/.*)", skill)[1]
        self.fstate = f"sh {shlex.quote(base)}/scripts/fstate"
        self.read = f"{self.fstate} read {shlex.quote(str(self.project))}/src/long.txt"
        self.assert_body((yield bash(self.read, workdir="src")))
        self.assert_unchanged((yield bash(self.read)))

    def whole_conversation(self):
        yield from self.load_and_read_twice()

        yield use(
            "subagent", description="Read it", prompt="Read the file.", run_in_background=False
        )
        self.assertNotIn(BODY[125], self.context)  # this turn is the sub-agent's
        self.assert_body((yield bash(self.read)))
        yield "Read."
        self.assert_unchanged((yield bash(self.read)))

        self.assertIn(BODY[125], self.context)
        yield bash("true")._replace(tokens=900_000)
        self.assertNotIn(BODY[125], self.context)
        self.assertEqual(self.summaries, 0)  # so it was pruned
        self.assert_body((yield bash(self.read)))
        self.assert_unchanged((yield bash(self.read)))

        yield OVERFLOW
        self.assertNotIn(BODY[125], self.context)
        self.assertGreater(self.summaries, 0)
        self.assert_body((yield bash(self.read)))
        self.assert_unchanged((yield bash(self.read)))

    def test_as_documented(self):
        def script():
            yield from self.load_and_read_twice()
            shown = yield bash(f"{self.fstate} show cart.py::total")
            self.assertIn("    return sum(items)", shown)
            self.assertIn("1:RATE = 2", (yield bash(f"{self.fstate} grep RATE")))
            reply = yield bash(f"{self.fstate} patch <<'EOF'\n{PATCH}EOF")
            self.assertEqual((self.project / "cart.py").read_text(), PATCHED, reply)
            yield from self.read_what_was_crowded_out(bash)

        self.call("sh", "-ec", self.documented("DSH", "sh"))
        self.converse(script())

    def test_from_a_folder(self):
        self.install(self.checkout("我的 插件"))
        self.converse(self.whole_conversation())
        self.assertTrue((self.home / ".dsh/fstate-cache/v1").is_dir())

    def test_from_a_git_url(self):
        self.install(self.git_url())
        self.converse(self.whole_conversation())

    def test_as_a_copied_skill(self):
        self.checkout(f"home/.dsh/skills/{SKILL}")
        self.converse(self.load_and_read_twice())

    def test_when_the_default_cache_cannot_be_created(self):
        self.install(self.checkout())
        (self.home / ".dsh/fstate-cache").write_text("a file in the folder's place stops even root")
        self.converse(self.load_and_read_twice())
        self.assertTrue((self.project / ".fstate-cache/v1").is_dir())
        self.assertEqual(self.call("git", "status", "--porcelain").stdout, "")

        # With no repository to mark the workspace, only DSH can tell where its root is.
        self.call("rm", "-r", ".git", ".fstate-cache")
        self.converse(self.load_and_read_twice())
        self.assertEqual(
            list(self.project.rglob(".fstate-cache")), [self.project / ".fstate-cache"]
        )

    def test_what_a_program_reads_in_code_mode_is_not_delivered(self):
        def script():
            yield from self.load_and_read_twice()
            (self.project / "other.txt").write_text("seen by a program\n")
            read = self.read.replace("src/long.txt", "other.txt")
            code = (
                f"return await tools.bash({json.dumps({'command': read, 'description': 'Read'})})"
            )
            self.assertIn(
                "1:seen by a program", (yield use("run_code", code=code, description="Read"))
            )
            self.assertIn("1:seen by a program", (yield bash(read)))
            self.assertIn(
                "1:seen by a program", (yield use("run_code", code=code, description="Read"))
            )

        self.install(self.checkout())
        self.converse(script(), DSH_TOOLS_MODE="both")

    def test_the_glue_survives_a_dsh_that_lacks_its_sources(self):
        program = """
            const { apply } = await import(process.argv[1])
            const skills = [], values = []
            const calls = [{}, { agent: { session: { surface: {}, header: { cwd: '/project' } } } }]
            const register = ({ resolve }) => values.push(...calls.map(resolve))
            for (const shellEnv of [{ register }, {}]) {
              const registerProvider = (factory) => skills.push(factory().get())
              apply({ skills: { registerProvider }, inject: (_, run) => run({ shellEnv }) })
            }
            const names = (await Promise.all(skills)).map((skill) => skill.name)
            console.log(JSON.stringify([names, values]))
        """
        done = self.call(
            "node", "--input-type=module", "--eval", program, (ROOT / "dsh/index.js").as_uri()
        )
        self.assertEqual(
            json.loads(done.stdout), [[SKILL, SKILL], [{}, {"DSH_FSTATE_WORKSPACE": "/project"}]]
        )
