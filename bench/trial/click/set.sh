# shellcheck shell=bash disable=SC2034
# Tasks 1-5 and 7 restate the commits that follow the pinned one. Needs Python 3.10 or later.
SOURCE=https://github.com/pallets/click
COMMIT=7925a3410d7098c28cfca3b2baa6c852666bbd14

# The released click is there for its metadata only: PYTHONPATH puts the run's source first.
install() {
    pip_install click==8.5.1
}

format() {
    "$TOOLS/bin/ruff" format -q --no-cache --line-length 80 \
        src/click/termui.py src/click/types.py src/click/_termui_impl.py
}

# The ignored file takes seconds to collect its 30,000 stress tests.
tests() {
    run_pytest -x -k "not pager and not stress" --ignore tests/test_stream_lifecycle.py \
        "$@" | tail -25
}

check() {
    tests && PYTHONPATH=src "$TOOLS/bin/python" -B "$SET/check.py"
}
