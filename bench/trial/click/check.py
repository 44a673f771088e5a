"""What the click tasks ask for, judged from outside."""

import inspect
import io

import click
from click import _colors, _compat, _termui_impl, utils

assert "38;5;0" in click.style("x", fg=0)
for bad in (True, 256, "nope", (1, 2)):
    try:
        click.style("x", bg=bad)
        raise SystemExit(f"accepted {bad!r}")
    except ValueError:
        pass
assert _compat.strip_ansi("\x1b[38:2::1:2:3ma\x1b[2 q") == "a"
command = click.Command("c", params=[click.Argument(["help"])], callback=lambda help: help)
assert command.main(["v"], standalone_mode=False) == "v"
assert command.get_help_option(click.Context(command)).name == "_click_default_help"
names = ["--z", "-h", "--help", "--a", "--m"]
assert command.get_help_option_names(click.Context(command, help_option_names=names)) == names
with click.progressbar(length=7, update_min_steps=5, file=io.StringIO()) as bar:
    for _ in range(7):
        bar.update(1)
assert bar.pos == 7
assert _colors._interpret_color.__module__ == "click._colors" and _colors._ansi_colors
for name in "LazyFile KeepOpenFile make_default_short_help PacifyFlushWrapper safecall".split():
    assert hasattr(utils, "_" + name) and not hasattr(utils, name)
assert "finally" in inspect.getsource(_termui_impl.ProgressBar.render_progress)
