#!/bin/sh
# On a laptop with a network: makes a folder from which coralseg installs on a board with none.
set -eu
unset PYTHONPATH CORALSEG_MODEL_DIR

usage="usage: $0 FOLDER [--python VERSION] [--arch aarch64|x86_64]
The options describe the board. Their defaults suit Mendel: 3.7 and aarch64."
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.sh"
folder='' version=3.7 arch=aarch64

while [ $# -gt 0 ]; do
    case $1 in
    --python) [ $# -gt 1 ] || die "$usage"; version=$2; shift ;;
    --arch) [ $# -gt 1 ] || die "$usage"; arch=$2; shift ;;
    -h | --help) echo "$usage"; exit 0 ;;
    -*) die "$usage" ;;
    *) [ -z "$folder" ] || die "$usage"; folder=$1 ;;
    esac
    shift
done
[ -n "$folder" ] || die "$usage"
case $version in 3.[7-9] | 3.[1-9][0-9]) ;; *) die "--python takes the board's version, such as 3.7, not '$version'." ;; esac
case $arch in aarch64 | x86_64) ;; *) die "--arch takes aarch64 or x86_64, which have the wheels needed, not '$arch'." ;; esac
[ -z "$(ls -A "$folder" 2>/dev/null)" ] || die "$folder is not empty. Name a new folder."
mkdir -p "$folder"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
tools=$scratch/tools/bin made=$scratch/made

install_tools() {
    python3 -m venv "$scratch/tools" || die "python3 cannot make an environment. On Debian, install python3-venv."
    copy_sources "$scratch/sources"
    "$tools/python" -m pip install --quiet --disable-pip-version-check --no-compile uv "$scratch/sources" ||
        die "pip failed, as shown above. Check the network, then run this again."
}

# download_wheels [REQUIREMENT]: what the board needs to build and run coralseg.
download_wheels() {
    # uv chooses them, since pip would judge "python_version < ..." by the laptop's Python.
    { printf '%s\n' "$current_pip" wheel "$@" && sed -n 's/^ *"\(setuptools.*\)",$/\1/p' "$here/../pyproject.toml"; } |
        "$tools/uv" pip compile --quiet --python "$tools/python" --python-version "$version" \
            --python-platform "$arch-manylinux_2_28" --only-binary :all: "$scratch/sources/pyproject.toml" - >"$scratch/pins" ||
        die "cannot choose wheels for Python $version on $arch, as shown above."

    set -- --platform "manylinux1_$arch" --platform "manylinux2014_$arch"
    for glibc in $(seq 17 28); do set -- "$@" --platform "manylinux_2_${glibc}_$arch"; done # Mendel has 2.28
    "$tools/python" -m pip download --quiet --disable-pip-version-check --no-deps --python-version "$version" "$@" \
        --requirement "$scratch/pins" --dest "$made/wheels" ||
        die "pip failed, as shown above. Check the network, then run this again."
}

download_libedgetpu() {
    "$tools/python" -I - "$arch-linux-gnu" "$made/libedgetpu.so.1" <<'PYTHON'
import pathlib, sys
from coralseg_runtime import errors
from coralseg_runtime.features.doctor.google_library import save_library
try:
    save_library(sys.argv[1], pathlib.Path(sys.argv[2]))
except errors.DownloadError as error:
    print(f"warning: the folder will not do for a board without libedgetpu, such as a Tinker Edge T. {error}", file=sys.stderr)
except errors.CoralSegError as error:
    sys.exit(f"error: {error}")
PYTHON
}

echo "Collecting wheels for Python $version on $arch, libedgetpu, and the catalogue's models."
install_tools
download_libedgetpu
download_wheels
case $version in 3.1[012]) download_wheels 'numpy<2' ;; esac # for a board with its own tflite_runtime
copy_sources "$made/coralseg"
mkdir "$made/models"
mv "$made"/* "$folder"

mkdir "$scratch/cache"
ln -s "$(cd "$folder/models" && pwd)" "$scratch/cache/coralseg"
XDG_CACHE_HOME=$scratch/cache "$tools/coralseg" models pull >/dev/null 2>"$scratch/pull" ||
    die "the wheels are ready, but not the models. $(sed -n "\$ { s/^error: //; s/ Fetch .*//; p; }" "$scratch/pull") \
Run this again with a new folder, or put Coral's files in $folder/models."

echo "Copy $folder to the board, and in that folder run:"
echo "    sudo sh coralseg/systemd/install.sh --offline ."
