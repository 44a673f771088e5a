# shellcheck shell=bash disable=SC2034
# The long set. Most tasks restate commits of the two years after the pinned one, and colleagues
# land others, or only their tests, in between. Needs Python 3.10 or later.
SOURCE=https://github.com/marshmallow-code/marshmallow
COMMIT=f251dfb08d79c755c2e95371f2c5580bf5937e60

install() {
    pip_install pytz==2026.6 simplejson==4.3.0
}

format() {
    "$TOOLS/bin/ruff" format -q --no-cache src tests
}

widen_lines() {
    printf 'line-length = 100\ntarget-version = "py37"\n' >ruff.toml
    format
}

restyle() {
    if [ -f ruff.toml ]; then
        "$TOOLS/bin/ruff" format --no-cache --stdin-filename "$1"
    else
        cat
    fi
}

tests() {
    run_pytest --override-ini addopts= --disable-warnings --maxfail 2 "$@" | tail -40
}

check() {
    tests && run_pytest -c /dev/null "$SET/check.py"
}
