"""Each way to install, into a fresh environment; then both commands, away from the checkout."""

import os
import shutil
import sys
import zipfile

from harness import PYTHON, ROOT, TOOLS, HostTest

from tests.test_packaging import MODULES, VERSION


class Installs(HostTest):
    def setUp(self):
        super().setUp()
        # Building fetches setuptools, so the installers need this machine's way to the registry.
        wanted = ("PIP_", "UV_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
        self.env.update(
            {name: value for name, value in os.environ.items() if name.upper().startswith(wanted)}
        )
        self.env.update(UV_PYTHON=str(PYTHON), UV_PYTHON_DOWNLOADS="never")

    def assert_installed(self, folder):
        self.assert_command_works(folder / "fstate")
        self.assert_command_works("fstate", PATH=f"{folder}:{self.env['PATH']}")
        self.assert_server_works(folder / "fstate-mcp")

    def pip_install(self, source):
        self.call(PYTHON, "-m", "venv", self.tmp / "venv")
        self.call(self.tmp / "venv/bin/pip", "install", source)
        return self.tmp / "venv/bin"

    def test_wheel(self):
        checkout = self.checkout()
        self.call(
            sys.executable, "-m", "build", "--outdir", self.tmp, checkout
        )  # by way of the sdist
        shutil.rmtree(checkout)
        wheel = self.tmp / f"fstate-{VERSION}-py3-none-any.whl"
        with zipfile.ZipFile(wheel) as archive:
            shipped = [name for name in archive.namelist() if ".dist-info/" not in name]
        self.assertCountEqual(shipped, [name + ".py" for name in MODULES])
        self.assert_installed(self.pip_install(wheel))

    def test_pip_from_a_checkout(self):
        self.assert_installed(self.pip_install(self.checkout()))

    def test_pip_from_a_git_url(self):
        self.assert_installed(self.pip_install(self.git_url()))

    def test_pipx(self):
        for source in (self.checkout(), self.git_url()):
            with self.subTest(source):
                self.call("pipx", "install", "--python", PYTHON, source)
                self.assert_installed(self.home / ".local/bin")
                self.call("pipx", "uninstall", "fstate")

    def test_uvx(self):
        for source in (self.checkout(), self.git_url()):
            with self.subTest(source):
                self.assert_command_works("uvx", "--quiet", "--from", source, "fstate")
                self.assert_server_works("uvx", "--quiet", "--from", source, "fstate-mcp")


class OldPythons(HostTest):
    def test_each_entry_gives_the_remedy(self):
        entries = {
            "2.7.15": ["scripts/fstate.py"],
            "3.7.12": ["scripts/fstate.py", "fstate.py", "mcp_stdio.py"],
        }
        for version, scripts in entries.items():
            folder = TOOLS / version / "bin"
            with self.subTest(version):
                self.assert_asks_for_python(
                    "/bin/sh", ROOT / "scripts/fstate", "hot", PATH=folder, FSTATE_PYTHON=""
                )
                self.assert_command_works(
                    "/bin/sh", ROOT / "scripts/fstate", FSTATE_PYTHON=folder / "python"
                )
                for script in scripts:
                    self.assert_asks_for_python(folder / "python", ROOT / script, "--version")


class Skill(HostTest):
    def test_agentskills_accepts_it(self):
        self.call("agentskills", "validate", self.checkout("file-state-cache"))
