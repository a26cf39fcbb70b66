#!/bin/sh
# Installs coralseg as a service. Run it again to upgrade; settings are never overwritten.
#
# /opt/coralseg is a link to an environment in /opt/coralseg.d. A new one is built and tried there
# before the link moves, and the old one is deleted only once the services run again.
set -eu
umask 022
unset PYTHONPATH CORALSEG_MODEL_DIR CORALSEG_KERNEL # the service will have none of them
PATH=$PATH:/usr/sbin:/sbin # for runuser, which Debian's plain `su` leaves out

usage="usage: sudo $0 [--uninstall] [--offline FOLDER] [--python PYTHON] [--root FOLDER]"
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.sh"
. "$here/environment.sh"
. "$here/switch.sh"
action=install_all python=python3 root='' offline='' why_no_tpu=''

while [ $# -gt 0 ]; do
    case $1 in
    --uninstall) action=uninstall_all ;;
    --offline) [ $# -gt 1 ] || die "$usage"; offline=$(realpath -m "$2"); shift ;;
    --python) [ $# -gt 1 ] || die "$usage"; python=$2; shift ;;
    --root) [ $# -gt 1 ] || die "$usage"; root=$(realpath -m "$2"); shift ;;
    -h | --help) echo "$usage"; exit 0 ;;
    *) die "$usage" ;;
    esac
    shift
done

current=$root/opt/coralseg
environments=$root/opt/coralseg.d
previous=$environments/previous
never_enabled=$environments/never-enabled # outlives an interrupted first install
settings=$root/etc/coralseg/default.env
unit=$root/etc/systemd/system/coralseg@.service
saver=$root/etc/systemd/system/coralseg-save@ # a .socket and its .service
rules=$root/etc/udev/rules.d/65-coralseg.rules
account=$root/etc/sysusers.d/coralseg.conf
commands=$root/usr/local/bin
cache=$root/var/cache
default_model=deeplab-pascal # as in example.env

is_live_system() { [ -z "$root" ] && [ -d /run/systemd/system ]; }

check_requirements() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 7))' ||
        die "coralseg needs Python 3.7 or newer. Name one with --python."
    command -v systemd-sysusers >/dev/null || die "this system has no systemd. Install with pip instead."
    [ -z "$offline" ] || [ -d "$offline/wheels" ] ||
        die "$offline has no folder wheels. Make it on a laptop with systemd/prepare-offline.sh."
    # Not one in a virtual environment, which an upgrade may delete, or the unit hide.
    python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
}

refuse_to_delete_users_files() {
    for path in "$current"/* "$current"/.[!.]*; do
        case ${path##*/} in bin | include | lib | lib64 | share | pyvenv.cfg | .gitignore) continue ;; esac
        [ ! -e "$path" ] || die "$path would be deleted with the environment, so nothing was changed. \
Move your own files out of $current (models go in /var/lib/coralseg), then run this again."
    done
}

lock() {
    mkdir -p "$environments"
    exec 9<"$environments"
    flock --nonblock 9 || die "another install.sh is running. Wait for it to end."
}

# put SOURCE TARGET: whole or not at all. systemd takes an empty unit for a masked one.
put() {
    install -D -m 644 "$1" "$2.partial"
    sync "$2.partial"
    mv "$2.partial" "$2"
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
    example=$(dirname "$settings")/example.yaml
    [ -e "$example" ] || put "$here/example.yaml" "$example" # someone may have edited it
    [ ! -e "$settings" ] || return 0
    config=${settings%.env}.yaml
    if [ ! -e "$config" ]; then # for the page to save to. Passwords may come to stand in it
        group=$(sed -n 's/^coralseg:[^:]*:\([0-9]*\):.*/\1/p' "$root/etc/group")
        install -m 640 "$here/default.yaml" "$config.new"
        [ "$(id -u)" != 0 ] || chgrp "${group:-coralseg}" "$config.new"
        mv "$config.new" "$config"
    fi
    token=$("$python" -c 'import secrets; print(secrets.token_urlsafe(18))')
    edits="s/^CORALSEG_TOKEN=.*/CORALSEG_TOKEN=$token/; /^#CORALSEG_CONFIG=/ { s/^#//; s/NAME/default/; }"
    (umask 077 && sed "$edits" "$here/example.env" >"$settings.new")
    mv "$settings.new" "$settings"
    echo "The preview will be at http://127.0.0.1:8080/?token=$token"
}

fetch_models() {
    if [ -n "$offline" ]; then # the whole catalogue, since there is no later chance
        CORALSEG_MODEL_URL=$(address_of "$offline/models")
        export CORALSEG_MODEL_URL
    else
        set -- "$default_model"
    fi
    XDG_CACHE_HOME=$cache "$new/bin/coralseg" models pull "$@" >/dev/null 2>"$scratch/pull"
}

report_missing_model() {
    echo "Installed, but a model is missing, and a service that needs it will wait for it."
    reason=$(sed -n '$ s/^error: //p' "$scratch/pull")
    [ -z "$offline" ] ||
        reason="A file in $offline/models is absent or damaged. Prepare the folder again, or put Coral's files in $cache/coralseg."
    echo "warning: $reason" >&2
}

add_udev_rules() {
    put "$here/65-coralseg.rules" "$rules"
    is_live_system || return 0
    { udevadm control --reload && udevadm trigger --subsystem-match=usb --subsystem-match=apex; } 2>/dev/null ||
        echo "note: udev is not running, so the rules that give access to a TPU are not applied yet. \
In a container, the host must give that access." >&2
}

enable_once() {
    [ -e "$never_enabled" ] || return 0 # from then on, that is the user's choice
    systemctl --quiet --root="${root:-/}" enable coralseg@default
    if is_live_system && ! restarts_well coralseg@default.service; then has_started=false; else has_started=true; fi
    rm "$never_enabled"
    $has_started || die "coralseg is installed, but its service does not start, as shown above. \
Change $settings, then run: sudo systemctl restart coralseg@default"
}

install_all() {
    check_requirements
    refuse_to_delete_users_files
    lock
    switch_back # after a power cut
    [ -e "$unit" ] || touch "$never_enabled"
    delete_unless_current "$environments"/env-*
    scratch=$(mktemp -d)
    new=$(mktemp -d "$environments/env-XXXXXX")
    trap 'trap "" HUP INT PIPE TERM; rm -rf "$scratch"; switch_back; delete_unless_current "$new"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    chmod 755 "$new"

    echo "Building the environment, which takes a board some minutes."
    create_environment
    install_package
    provide_libedgetpu
    add_user
    try_environment
    report_kernel
    fetch_models && has_models=true || has_models=false
    write_settings
    add_udev_rules
    switch_to_new
    delete_unless_current "$environments"/env-*
    enable_once

    if $has_models; then echo "Installed."; else report_missing_model; fi
    echo "The settings are in $settings; see: systemctl status coralseg@default"
    ls "$root"/etc/systemd/system/*.wants/coralseg@*.service >/dev/null 2>&1 ||
        echo "No service is enabled. To start one at boot: sudo systemctl enable --now coralseg@default"
    [ -z "$why_no_tpu" ] || echo "warning: no TPU can be used yet, so models run on the CPU. $why_no_tpu Then run this again." >&2
}

uninstall_all() {
    refuse_to_delete_users_files
    lock
    forget
    if is_live_system; then
        systemctl stop 'coralseg@*' 'coralseg-save@*'
        systemctl reset-failed 'coralseg@*' 'coralseg-save@*'
    fi
    rm -f "$unit" "$saver.socket" "$saver.service" "$rules" "$account" "$commands/coralseg" "$commands/coralseg-run" \
        "$root"/etc/systemd/system/*.wants/coralseg@*.service "$cache/coralseg/gstreamer-registry.bin"
    rm -rf "$current" "$environments"
    if is_live_system; then
        systemctl daemon-reload
        udevadm control --reload 2>/dev/null || true
    fi
    echo "Removed. Kept: $root/etc/coralseg, $root/var/lib/coralseg, the models in $cache/coralseg, and the user coralseg."
}

[ -n "$root" ] || [ "$(id -u)" = 0 ] || die "run this with sudo."
$action
