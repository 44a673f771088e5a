# shellcheck shell=bash disable=SC2034
# Bugs given by symptom, in a large project. The pinned commit comes before their fixes, which are
# 6282de716, 28aea6d32, 622a6d3b2, de8583515 and ccf2c7b22. The check passes at de8583515.
# Needs Python 3.11 or later.
SOURCE=https://github.com/mozman/ezdxf
COMMIT=526a95113ae7ff2b5f4730596b2c7b2cd877e404
# Large fonts, which every run would have to copy.
LEFT_OUT=(fonts/Noto/NotoSansSC-Regular.otf "fonts/strokefonts/azomix*" "fonts/strokefonts/kst32b*")

install() {
    pip_install pyparsing==3.3.4 typing_extensions==4.16.0 numpy==2.4.6 fonttools==4.69.1 \
        pillow==13.0.0
}

format() {
    echo "This project has no formatter."
}

# The tests that are deselected need a font that is left out.
tests() {
    if [ $# = 0 ]; then
        mapfile -t changed < <(git ls-files --modified --others --exclude-standard 'tests/*.py')
        set -- "${changed[@]}"
    fi
    if [ $# = 0 ]; then
        echo "No test file has changed. Name the files to run."
        return 1
    fi
    run_pytest --disable-warnings --maxfail 5 -k "not chinese and not NotoSansSC" "$@" | tail -40
}

# The project's own tests of the parts that the fixes touch. The whole suite takes too long.
check() {
    run_pytest -c /dev/null "$SET/check.py" &&
        tests tests/test_02*/test_{229,232}* tests/test_05*/test_535* \
            tests/test_07*/*trace* tests/test_08*/test_81[01]*
}
