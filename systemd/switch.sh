# shellcheck shell=sh disable=SC2154
# The part of install.sh that moves the link $current to the environment $new, or back.
#
# The link $previous exists only while a switch is unproven. However the installer ends, it or its
# next run then puts the old version back, by renaming alone, which also works on a full disk.

is_first_layout() { [ -d "$current" ] && [ ! -L "$current" ]; } # as the first release made it

delete_unless_current() {
    for environment in "$@"; do
        [ "$(realpath "$environment")" = "$(realpath "$current")" ] || rm -rf "$environment"
    done
}

running_services() {
    is_live_system || return 0
    systemctl list-units --state=active --full --plain --no-legend 'coralseg@*.service' | cut -d ' ' -f 1
}

# restarts_well SERVICE: it becomes ready and stays up. If not, the end of its log is shown.
restarts_well() {
    echo "Starting $1"
    if systemctl restart "$1" 2>/dev/null; then
        pid=$(systemctl show --value --property=MainPID "$1")
        sleep 5 # it is ready before its first frame
        if [ "$pid" != 0 ] && [ "$pid" = "$(systemctl show --value --property=MainPID "$1")" ]; then return 0; fi
    fi
    journalctl --sync
    journalctl --no-pager --quiet --lines=10 --unit="$1" >&2
    return 1
}

# remember OLD SERVICES
remember() {
    echo "$2" >"$previous.services"
    [ ! -e "$unit" ] || ln -f "$unit" "$unit.previous"
    ln -s "$1" "$previous"
}

forget() { rm -f "$previous" "$previous.services" "$unit.previous" "$unit.partial" "$environments/link"; }

switch_back() {
    if [ -L "$previous" ]; then
        [ ! -e "$unit.previous" ] || cmp -s "$unit.previous" "$unit" || mv "$unit.previous" "$unit"
        is_first_layout || mv -T "$previous" "$current"
        if is_live_system; then
            systemctl daemon-reload
            xargs -r -a "$previous.services" systemctl restart || true
        fi
        echo "note: the upgrade was not completed, and has been undone." >&2 || true # the terminal may be gone
    fi
    forget
}

switch_to_new() {
    running=$(running_services)
    if is_first_layout; then old=coralseg.d/env-first; else old=$(readlink "$current") || true; fi
    ln -s "coralseg.d/${new##*/}" "$environments/link"
    [ -z "$old" ] || remember "$old" "$running"
    sync # so that a power cut cannot leave the link on files that were never written
    if is_first_layout; then mv -T "$current" "$environments/env-first"; fi
    mv -T "$environments/link" "$current"
    # These start only for a unit that asks for them, so they may stay if the old one comes back.
    for kind in socket service; do put "$here/coralseg-save@.$kind" "$saver.$kind"; done
    put "$here/coralseg@.service" "$unit"
    if is_live_system; then systemctl daemon-reload; fi
    mkdir -p "$commands"
    ln -sf /opt/coralseg/bin/coralseg /opt/coralseg/bin/coralseg-run "$commands"

    for service in $running; do
        if ! restarts_well "$service"; then
            [ -n "$old" ] || die "$service does not start, as shown above."
            switch_back
            die "$service does not start with the new version, as shown above, so the old one is back."
        fi
    done
    forget
    [ -z "$old" ] || (cd "$root/opt" && report_packages_left_behind "$old")
}
