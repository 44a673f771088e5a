"""The real Gemini CLI, driven by a scripted model."""

import json

from harness import DELETION, FSTATE, LONG, ScriptedHost, use

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def tool(name, **arguments):
    return use(f"mcp_fstate_{name}", **arguments)


def shell(command):
    return use("run_shell_command", command=command)


class GeminiCli(ScriptedHost):
    def setUp(self):
        super().setUp()
        self.env.update(
            GOOGLE_GEMINI_BASE_URL=self.url,
            GEMINI_API_KEY="mock",
            GEMINI_CLI_TRUST_WORKSPACE="true",
            METADATA_SERVER_DETECTION="none",
        )
        settings = {**SETTINGS, **json.loads(self.documented("Gemini CLI", "json"))}
        (self.home / ".gemini").mkdir()
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))

    def answer(self, path, _, request):
        if "countTokens" in path:
            return 200, {"totalTokens": 100}
        parts = [part for content in request["contents"] for part in content["parts"]]
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        results = ["\n".join(map(str, row["response"].values())) for row in responses]
        turn = self.next_turn(request, results) if request.get("tools") else "Done."
        if isinstance(turn, str):
            part = {"text": turn}
        else:
            part = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
        content = {"role": "model", "parts": [part]}
        reply = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        return 200, [f"data: {json.dumps(reply)}"] if "stream" in path else reply

    def converse(self, script, *options):
        self.play(script, "gemini", "--model", "gemini-2.5-pro", *options, "--prompt", "go")

    def test_as_documented(self):
        def script():
            yield from self.show_grep_patch(tool)
            yield from self.reach_and_budget(tool)

        self.converse(script(), "--include-directories", self.added)

    def test_a_crowded_shell_call_is_not_cut(self):
        self.converse(self.crowded_shell_call(shell), "--yolo")
        # Gemini CLI runs no command unasked that a tool's output suggested, so look from outside.
        self.assertIn(LONG[20], self.call("sh", "-c", f"{FSTATE} read d.txt").stdout)

    def test_a_lowered_limit(self):
        (self.project / ".gemini").mkdir()
        settings = {"tools": {"truncateToolOutputThreshold": 4000}}
        (self.project / ".gemini/settings.json").write_text(json.dumps(settings))
        self.converse(self.tools_under_a_lowered_limit(tool))
        self.converse(self.shown_in_part(shell(f"{FSTATE} show short.txt")), "--yolo")
        # Gemini CLI's policy denies the model this command, so put it from outside.
        self.assert_not_deleted(
            self.call("sh", "-c", f"{FSTATE} patch", stdin=DELETION, status=2).stderr
        )

    def test_a_second_read_needs_the_receipt(self):
        self.converse(self.read_by_receipt(shell), "--yolo")
