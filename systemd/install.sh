#!/bin/sh
# Installs coralseg as a service. Run it again to upgrade; settings are never overwritten.
set -eu
umask 022

usage="usage: sudo $0 [--uninstall] [--python PYTHON] [--root FOLDER]"
here=$(cd "$(dirname "$0")" && pwd)
action=install_all python=python3 root=

die() {
    echo "error: $*" >&2
    exit 1
}

while [ $# -gt 0 ]; do
    case $1 in
    --uninstall) action=uninstall_all ;;
    --python) [ $# -gt 1 ] || die "$usage"; python=$2; shift ;;
    --root) [ $# -gt 1 ] || die "$usage"; root=$(realpath -m "$2"); shift ;;
    -h | --help) echo "$usage"; exit 0 ;;
    *) die "$usage" ;;
    esac
    shift
done

venv=$root/opt/coralseg
settings=$root/etc/coralseg/default.env
unit=$root/etc/systemd/system/coralseg@.service
rules=$root/etc/udev/rules.d/65-coralseg.rules
account=$root/etc/sysusers.d/coralseg.conf
commands=$root/usr/local/bin

is_live_system() { [ -z "$root" ] && [ -d /run/systemd/system ]; }

system_has() {
    "$python" -I -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))"
}

refuse_legacy_stack() {
    if system_has edgetpu && ! system_has tflite_runtime; then
        cat >&2 <<'STEPS'
error: this image has only the legacy Edge TPU library (python3-edgetpu), as the Tinker Edge T's
stock image does. Nothing was changed. Replace that library, then run this again:

    sudo apt-get update
    apt-get -s install libedgetpu1-std python3-tflite-runtime
    sudo apt-get install libedgetpu1-std python3-tflite-runtime

The second line only shows what the third will remove: the legacy library, its demos, and the
metapackages that need it. Do not run `apt-get autoremove` afterwards, since it may then take
system packages too. If apt cannot find the two packages, see docs/deployment.md.
STEPS
        exit 1
    fi
}

pip_install() {
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" ||
        die "pip failed, as shown above. Check the network and the clock, then run this again."
}

install_package() {
    # It sees the system's packages, for the tflite_runtime that is paired with libedgetpu.
    # Mendel has no python3-venv, without which a venv can only be made without pip.
    "$python" -m venv --system-site-packages --without-pip "$venv"
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$venv/bin/python" -m ensurepip >/dev/null ||
        die "$python has no pip. Run: sudo apt-get install python3-pip"
    # Mendel's pip 18.1 can neither build from pyproject.toml nor use current wheels.
    # 24.0 is the last for Python 3.7, and old pips do not always see that by themselves.
    pip_install pip==24.0

    # Built from a copy, so that root leaves nothing in the checkout.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    (cd "$here/.." && cp -r pyproject.toml README.md LICENSE NOTICE coralseg_runtime models "$scratch")
    pip_install --no-deps --force-reinstall "$scratch"

    sed -n '/extra ==/d; s/^Requires-Dist: //p' "$venv"/lib/python*/site-packages/coralseg-*.dist-info/METADATA >"$scratch/needs"
    if system_has tflite_runtime; then # keep it whatever its version, with a numpy that suits it
        sed -i '/^tflite.runtime/d' "$scratch/needs"
        if "$python" -I -c 'import numpy, sys; sys.exit(numpy.__version__ >= "2")' 2>/dev/null; then
            echo 'numpy<2' >>"$scratch/needs"
        fi
    fi
    pip_install --only-binary :all: --no-warn-conflicts --requirement "$scratch/needs"
    "$venv/bin/coralseg-run" --demo --frames 1 --jsonl /dev/null 2>"$scratch/trial" ||
        die "the installed program does not run: $(tail -n 1 "$scratch/trial")"
    mkdir -p "$commands"
    ln -sf /opt/coralseg/bin/coralseg /opt/coralseg/bin/coralseg-run "$commands"
}

add_user() {
    mkdir -p "$(dirname "$account")"
    echo 'u coralseg - "coralseg service" /var/lib/coralseg' >"$account"
    for group in video plugdev apex; do
        if grep -qs "^$group:" "$root/etc/group"; then echo "m coralseg $group" >>"$account"; fi
    done
    systemd-sysusers --root="${root:-/}" coralseg.conf
}

write_settings() {
    [ ! -e "$settings" ] || return 0
    token=$("$python" -c 'import secrets; print(secrets.token_urlsafe(18))')
    mkdir -p "$(dirname "$settings")"
    (umask 077 && sed "s/^CORALSEG_TOKEN=.*/CORALSEG_TOKEN=$token/" "$here/example.env" >"$settings")
    echo "The preview will be at http://127.0.0.1:8080/?token=$token"
}

install_all() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 7))' ||
        die "coralseg needs Python 3.7 or newer. Name one with --python."
    command -v systemd-sysusers >/dev/null || die "this system has no systemd. Install with pip instead."
    refuse_legacy_stack
    [ -e "$unit" ] && is_upgrade=true || is_upgrade=false
    install_package
    add_user
    write_settings
    install -D -m 644 "$here/65-coralseg.rules" "$rules"
    install -D -m 644 "$here/coralseg@.service" "$unit"
    if is_live_system; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb --subsystem-match=apex
        systemctl daemon-reload
        systemctl try-restart --no-block 'coralseg@*'
        $is_upgrade || systemctl enable --now --no-block coralseg@default
    fi
    echo "Installed. The settings are in $settings; see: systemctl status coralseg@default"
}

uninstall_all() {
    if is_live_system; then systemctl stop 'coralseg@*'; fi
    rm -rf "$venv" "$root/var/cache/coralseg"
    rm -f "$unit" "$rules" "$account" "$commands/coralseg" "$commands/coralseg-run" \
        "$root"/etc/systemd/system/*.wants/coralseg@*.service
    if is_live_system; then
        systemctl daemon-reload
        udevadm control --reload
    fi
    echo "Removed. Kept: $root/etc/coralseg, $root/var/lib/coralseg, and the user coralseg."
}

[ -n "$root" ] || [ "$(id -u)" = 0 ] || die "run this with sudo."
$action
