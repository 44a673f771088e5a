# shellcheck shell=bash disable=SC2034
# Tasks 1-7 restate 3c190d6, c80f64c, 69252d4, 6840275, 31fa24b, e6fa9ac and f40f1a2, which follow
# the pinned commit. Needs Node 20.19 or later.
SOURCE=https://github.com/unjs/citty
COMMIT=02283183a0934cf07d2bf91faaf4802bb57b25aa

install() {
    cp "$SET"/package{,-lock}.json "$TOOLS" && cd "$TOOLS" && npm ci --silent --ignore-scripts
}

# Node finds packages above the repository too, where no search of the model's meets them.
prepare() {
    ln -s "$TOOLS/node_modules" ../node_modules
}

format() {
    "$TOOLS/node_modules/.bin/oxfmt" src test
}

vitest() {
    "$TOOLS/node_modules/.bin/vitest" run --reporter=dot --silent --no-cache --pool=threads \
        --typecheck.enabled=false --configLoader=runner "$@"
}

tests() {
    vitest "$@" 2>&1 | tail -60
}

check() {
    vitest && REPO=$PWD vitest --root "$SET"
}
