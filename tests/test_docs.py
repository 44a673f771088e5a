"""The manual's examples run as printed, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys

from tests.support import ROOT, Project, needs_sh

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)


class Docs(Project):
    def shell(self, command):
        launcher = self.scratch / "fstate"
        code = f"import sys\nsys.path[0] = {str(ROOT)!r}\nimport fstate\nsys.exit(fstate.main())\n"
        launcher.write_text(f"#!{sys.executable}\n{code}", "utf-8")
        launcher.chmod(0o755)
        env = {**self.env, "PATH": f"{self.scratch}{os.pathsep}{self.env['PATH']}", "UV": None}
        env = {name: value for name, value in env.items() if value is not None}
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.work,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return done.stdout.decode()

    def replay(self, page, least_steps):
        session = "".join(blocks(ROOT / page, "console"))
        steps = re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", session, re.M)
        self.assertGreaterEqual(len(steps), least_steps)
        for command, output in steps:
            self.assertEqual(self.shell(command.replace("\n> ", "\n")), output, command)

    @needs_sh
    def test_the_command_line_session_replays(self):
        self.replay("docs/commands.md", 15)

    @needs_sh
    def test_the_readmes_exchange_replays(self):
        self.put("cart.py", "RATE = 0.2\n\n\ndef tax(amount):\n    return amount * RATE\n")
        self.replay("README.md", 4)

    def test_the_batch_example_lands(self):
        (example,) = map(json.loads, blocks(ROOT / "docs/mcp.md", "json"))
        self.put("a.py", "".join(f"n{number} = 0\n" for number in range(1, 21)))
        self.put("b.py", "load(reload)\n")
        self.ok(self.mcp().call(**example))
        self.assertFile("b.py", "fetch(reload)\n")

    def test_json_examples_parse(self):
        self.assertGreater(
            len([json.loads(block) for page in PAGES for block in blocks(page, "json")]), 3
        )

    def test_links_lead_to_a_file_and_a_heading(self):
        for page in PAGES:
            for path, heading in re.findall(
                r"\]\((?!https:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")
            ):
                text = (page.parent / path if path else page).read_text("utf-8")
                headings = [
                    re.sub(r"\W+", "-", title.lower())
                    for title in re.findall(r"^#+ (.*)", text, re.M)
                ]
                self.assertIn(heading, ["", *headings], (page.name, path))
