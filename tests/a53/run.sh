#!/bin/bash
# run.sh FOLDER [PYTEST ARGUMENT...]: runs the headline command and the imaging tests on the emulated
# Cortex-A53 that setup.sh made in FOLDER.
set -euo pipefail
shopt -s nullglob
tests=$(cd "$(dirname "$0")/.." && pwd)

# Away from the checkout, so that the package under test is the one built for arm64.
cd "$1"
unset PYTHONPATH
PATH=$PWD/bin:$PATH # its cc builds the stand-ins
exec python -m pytest -q -p no:cacheprovider -m 'not hardware and not one_stack' --timeout 600 \
    "$tests/a53/headline.py" "$tests"/imaging/test_imaging*.py "$tests"/imaging/test_kernel.py "${@:2}"
