#!/bin/bash
# setup.sh FOLDER CHECKOUT: makes FOLDER/bin/python, an arm64 Python on an emulated Cortex-A53, with
# the wheels that pip gives a board, and installs CHECKOUT into it. Needs Debian 12 on x86, and root.
# FOLDER/bin/cc compiles for it. Run it again to install a changed checkout.
set -euo pipefail
[ $# = 2 ] || { echo "usage: $0 FOLDER CHECKOUT" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/bin"
rig=$(cd "$1" && pwd) checkout=$(cd "$2" && pwd)
root=$rig/root site=$rig/root/usr/lib/python3/dist-packages

unpack_debian_11() { # the oldest release still served; its Python is 3.9
    local apt=$rig/apt mirror
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
    mkdir -p "$apt"/{lists/partial,archives/partial,empty}
    touch "$apt/status"
    echo "deb [arch=arm64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bullseye main" >"$apt/sources.list"
    local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$apt"
        -o Dir::State::status="$apt/status" -o Dir::State::lists="$apt/lists" -o APT::Sandbox::User=root
        -o Dir::Etc::sourcelist="$apt/sources.list" -o Dir::Etc::sourceparts="$apt/empty" -o Debug::NoLocking=1)
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install -y --download-only --no-install-recommends python3.9 python3-distutils libpython3.9-dev libstdc++6 libc6-dev libusb-1.0-0
    for deb in "$apt"/archives/*.deb; do dpkg -x "$deb" "$root"; done
    find "$root" -type l -lname '/*' | while read -r link; do ln -sfn "$root$(readlink "$link")" "$link"; done
}

make_tools() {
    # qemu would show the host's /proc/cpuinfo, on which LiteRT crashes. This hides the listing of /proc.
    mkdir -p "$root/proc"
    for core in 0 1 2 3; do
        printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid\n' $core
        printf 'CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n'
    done >"$root/proc/cpuinfo"
    gcc -O2 -shared -fPIC -o "$rig/count.so" "$here/count.c"
    cat >"$rig/bin/cc" <<EOF
#!/bin/sh
exec /usr/bin/aarch64-linux-gnu-gcc --sysroot=$root -isystem $root/usr/include/aarch64-linux-gnu \\
    -isystem $root/usr/include -B$root/usr/lib/aarch64-linux-gnu -L$root/usr/lib/aarch64-linux-gnu "\$@"
EOF
    chmod +x "$rig/bin/cc"
    python3 -m venv "$rig/uv" && "$rig/uv/bin/pip" -q install uv
    gcc -O2 -static -DRIG="\"$rig\"" -o "$rig/bin/python" "$here/launcher.c"
}

if [ ! -x "$rig/bin/python" ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 \
        qemu-user gcc-aarch64-linux-gnu gcc libc6-dev python3-venv >/dev/null
    unpack_debian_11
    make_tools
fi

# The newest that Python 3.7 can have.
printf '%s\n' numpy==1.21.6 pillow==9.5.0 opencv-python-headless==5.1.0.95 tflite-runtime==2.11.0 >"$rig/pins"
"$rig/uv/bin/uv" pip install -q --target "$site" --python-version 3.9 --python-platform aarch64-manylinux_2_28 \
    --only-binary :all: --override "$rig/pins" -r "$checkout/pyproject.toml" --extra test pip setuptools wheel

# Built from a copy, so that no arm64 file is left in the checkout.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git -C "$checkout" ls-files -z --cached --others --exclude-standard | tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C "$copy" -x
CC=$rig/bin/cc "$rig/bin/python" -m pip -q --disable-pip-version-check install --root-user-action ignore --no-index --no-deps --no-build-isolation --upgrade --target "$site" "$copy"
