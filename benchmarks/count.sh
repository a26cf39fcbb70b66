#!/bin/bash
# count.sh FOLDER: prints the instruction counts of benchmarks/README.md, on the emulated Cortex-A53
# that tests/a53/setup.sh made in FOLDER. Needs ../shared/data.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

cd "$1" # away from the checkout, so that the package is the one built for arm64
COUNT_FILE=$(mktemp)
trap 'rm -f "$COUNT_FILE"' EXIT
truncate -s 4096 "$COUNT_FILE"
unset PYTHONDONTWRITEBYTECODE # an installed package is compiled only once
export COUNT_FILE PYTHONPATH=$here/../tests PATH=$PWD/bin:$PATH OPENBLAS_NUM_THREADS=1
python "$here/whole_run.py" mjpeg viewer yuyv keys h264 sparse
python "$here/count_frame.py"
python "$here/count_start.py"
python "$here/count_crop.py"
python "$here/count_tracking.py"
python "$here/teach_figures.py" instructions
