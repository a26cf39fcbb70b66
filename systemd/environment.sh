# shellcheck shell=sh disable=SC2154
# The part of install.sh that builds the Python environment $new and tries it, with $python.

system_has() {
    "$python" -I -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))"
}

address_of() { "$python" -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$1"; }

pip_install() {
    remedy="Check the network, the clock and the free disk space. With no network, use --offline."
    if [ -n "$offline" ]; then
        set -- --no-index --find-links "$offline/wheels" "$@"
        remedy="Check the free disk space, and that $offline was made from this version with: \
prepare-offline.sh --python $("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])') --arch $(uname -m)"
    fi
    "$new/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-warn-conflicts "$@" ||
        die "pip failed, as shown above, and nothing was replaced. $remedy"
}

create_environment() {
    # It sees the system's packages, for a board's own tflite_runtime.
    # Mendel has no python3-venv, without which a venv can only be made without pip.
    "$python" -m venv --system-site-packages --without-pip "$new"
    # Debian 10's pip looks for its own dependencies in the prefix that it runs in.
    mkdir -p "$new/share"
    ln -s "$("$python" -c 'import sys; print(sys.base_prefix)')/share/python-wheels" "$new/share"
    "$new/bin/python" -I -m pip --version >/dev/null 2>&1 || "$new/bin/python" -I -m ensurepip >/dev/null 2>&1 ||
        die "$python has no pip. Run: sudo apt-get install python3-pip"
    pip_install "$current_pip"
    rm "$new/share/python-wheels"
}

install_package() {
    copy_sources "$scratch/sources" # so that root leaves nothing in the checkout
    pip_install --no-deps --ignore-installed "$scratch/sources"

    sed -n '/extra ==/d; s/^Requires-Dist: //p' "$new"/lib/python*/site-packages/coralseg-*.dist-info/METADATA >"$scratch/needs"
    # The system's tflite_runtime is used for the TPU, and numpy 2 would break it.
    if system_has tflite_runtime && "$python" -I -c 'import numpy, sys; sys.exit(numpy.__version__ >= "2")' 2>/dev/null; then
        echo 'numpy<2' >>"$scratch/needs"
    fi
    pip_install --only-binary :all: --requirement "$scratch/needs"
}

# fetch_libedgetpu ADDRESS: an empty one means Google's.
fetch_libedgetpu() {
    CORALSEG_LIBEDGETPU_URL=$1 "$new/bin/coralseg" doctor --fetch-libedgetpu 2>"$scratch/fetch"
}

# Unless the system has a usable libedgetpu, the environment gets Google's.
provide_libedgetpu() {
    "$new/bin/python" -I -c 'from coralseg_runtime.features.doctor import checks; exit(checks.needs_library())' && return

    kept=$current/lib/coralseg/libedgetpu.so.1 address=${CORALSEG_LIBEDGETPU_URL:-}
    [ -z "$offline" ] || address=$(address_of "$offline/libedgetpu.so.1")
    [ -e "$kept" ] && fetch_libedgetpu "$(address_of "$kept")" && return
    fetch_libedgetpu "$address" && return
    status=$?
    why_no_tpu=$(sed -n '$ { s/^error: //; p; }' "$scratch/fetch")
    [ -z "$offline" ] ||
        why_no_tpu=$(echo "$why_no_tpu" | sed 's/and set CORALSEG_.*/and put it in the offline folder as libedgetpu.so.1./')
    # A wrong file is refused, and so is an upgrade that would lose the TPU.
    if [ $status = 2 ] || [ -e "$kept" ]; then die "nothing was replaced. $why_no_tpu"; fi
}

try_environment() {
    # As the service's user, who may be unable to run what root can, such as a Python in /root.
    # On the CPU, since a running service has the TPU.
    [ -n "$root" ] || set -- runuser -u coralseg --
    (cd / && "$@" "$new/bin/coralseg-run" --demo --device cpu --frames 1 --jsonl /dev/null) 2>"$scratch/trial" ||
        die "the new version does not run, so nothing was replaced: $(tail -n 1 "$scratch/trial")"
}

report_kernel() {
    kernel=$("$new/bin/python" -I -c 'from coralseg_runtime.imaging import kernel; print(kernel.name())')
    echo "Kernel: $kernel"
    [ "$kernel" = native ] ||
        echo "The native one, which makes masks and overlays faster, was not built. For it, install gcc and libc6-dev, then run this again."
}

# report_packages_left_behind OLD: those that someone added by name, which pip marks as REQUESTED.
report_packages_left_behind() {
    for mark in "$1"/lib/python*/site-packages/*.dist-info/REQUESTED; do
        name=$(basename "$(dirname "$mark")" | sed 's/-.*//')
        if [ -e "$mark" ] && ! find "$new"/lib/python*/site-packages -maxdepth 1 -iname "$name-*" | grep -q .; then
            echo "note: $name was not carried over. If you need it: sudo /opt/coralseg/bin/python -m pip install $name" >&2
        fi
    done
}
