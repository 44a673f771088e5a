# shellcheck shell=bash
# What a set's set.sh may use. Its functions run in the run's repository, with these variables:
#   SET       the set's folder
#   TOOLS     the folder that its install() filled
#   UPSTREAM  a clone of the project, with its later history
#   PYTHON    the Python that runs the rig
set -o pipefail
export NO_COLOR=1

# Makes TOOLS a virtual environment with pytest, ruff and the packages given.
pip_install() {
    "$PYTHON" -m venv "$TOOLS" &&
        "$TOOLS/bin/pip" install --quiet pytest==9.2.0 iniconfig==2.3.1 packaging==26.4 \
            pluggy==1.7.0 Pygments==2.21.1 ruff==0.17.8 "$@"
}

# Leaves out the rows of dots.
run_pytest() {
    PYTHONPATH=src "$TOOLS/bin/python" -m pytest -q -p no:cacheprovider --tb=short "$@" 2>&1 |
        sed '/\[ *[0-9]*%\]$/d'
}

# A set may replace this with what must happen once, after the checkout.
prepare() {
    :
}

# restyle PATH
# A set may replace this with a filter that gives upstream's text the repository's present format.
restyle() {
    cat
}

# colleague MESSAGE COMMAND...
# Someone else commits what COMMAND does, and the model's work is carried over, as by a rebase.
# COMMAND runs once on a copy of HEAD and once on the work tree, so that `git diff` goes on
# showing only the model's own changes.
colleague() {
    local message=$1 scratch git_dir
    shift
    scratch=$(mktemp -d)
    git_dir=$(git rev-parse --absolute-git-dir)
    mkdir "$scratch/tree"
    (
        cd "$scratch/tree" || exit
        export GIT_DIR=$git_dir GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$scratch/index
        git read-tree HEAD && git checkout-index --all
        (unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE && "$@")
        git add --all
        git -c user.name=Colleague -c user.email=colleague@example.com -c commit.gpgsign=false \
            commit --quiet --no-verify --allow-empty --message "$message"
    )
    rm -rf "$scratch"
    git diff --name-only -z HEAD~1 HEAD | xargs -0 -r git reset --quiet HEAD --
    "$@"
    echo "A colleague committed \"$message\": $(git diff --name-only HEAD~1 HEAD | xargs)"
}

# pull COMMIT MESSAGE PATH...
# A colleague commits the part of an upstream commit that lies under those paths.
pull() {
    colleague "$2" merge_upstream "$1" "${@:3}"
}

merge_upstream() {
    local commit=$1 path
    shift
    git -C "$UPSTREAM" diff --name-only --diff-filter=M "$commit~1" "$commit" -- "$@" |
        while read -r path; do
            if [ -f "$path" ]; then merge_file "$commit" "$path"; fi
        done
}

# Never leaves a conflict, nor Python that doesn't parse. Where both sides changed the same lines,
# a test file keeps both, and any other file stays as the model wrote it.
merge_file() {
    local commit=$1 path=$2 scratch on_conflict=()
    scratch=$(mktemp -d)
    git -C "$UPSTREAM" show "$commit~1:$path" | restyle "$path" >"$scratch/base"
    git -C "$UPSTREAM" show "$commit:$path" | restyle "$path" >"$scratch/theirs"
    cp "$path" "$scratch/merged"
    # --diff3 keeps each side whole, where git would interleave their common lines.
    if [[ $path == test* ]]; then on_conflict=(--union --diff3); fi
    if git merge-file --quiet "${on_conflict[@]}" "$scratch"/{merged,base,theirs} &&
        { [[ $path != *.py ]] || "$PYTHON" -m ast "$scratch/merged" &>/dev/null; }; then
        cat "$scratch/merged" >"$path"
    else
        echo "(Their change to $path clashed with yours, and was left out.)" | tee -a "$SET/clashes"
    fi
    rm -rf "$scratch"
}
