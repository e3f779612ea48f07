#!/usr/bin/env bash
# Sees that the system has what a job needs: system_packages.sh python|offscreen|window|bundle
# As root on Debian or Ubuntu it installs what is missing. Otherwise it says what to install.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# The libraries that Qt's wheel links to and does not carry, each with its Debian package.
OFFSCREEN="
libEGL.so.1:libegl1
libGL.so.1:libgl1
libX11.so.6:libx11-6
libbrotlidec.so.1:libbrotli1
libdbus-1.so.3:libdbus-1-3
libfontconfig.so.1:libfontconfig1
libfreetype.so.6:libfreetype6
libglib-2.0.so.0:libglib2.0-0
libgssapi_krb5.so.2:libgssapi-krb5-2
libxkbcommon.so.0:libxkbcommon0
libzstd.so.1:libzstd1"
WINDOW="
libX11-xcb.so.1:libx11-xcb1
libwayland-client.so.0:libwayland-client0
libwayland-cursor.so.0:libwayland-cursor0
libxcb-cursor.so.0:libxcb-cursor0
libxcb-icccm.so.4:libxcb-icccm4
libxcb-image.so.0:libxcb-image0
libxcb-keysyms.so.1:libxcb-keysyms1
libxcb-randr.so.0:libxcb-randr0
libxcb-render-util.so.0:libxcb-render-util0
libxcb-render.so.0:libxcb-render0
libxcb-shape.so.0:libxcb-shape0
libxcb-shm.so.0:libxcb-shm0
libxcb-sync.so.1:libxcb-sync1
libxcb-util.so.1:libxcb-util1
libxcb-xfixes.so.0:libxcb-xfixes0
libxcb-xkb.so.1:libxcb-xkb1
libxkbcommon-x11.so.0:libxkbcommon-x11-0"

missing=()

need_python() {
    local python=${PYTHON:-python3}
    if ! command -v "$python" >/dev/null; then
        missing+=(python3 python3-venv)
    elif ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "Framewalk needs Python 3.11 or later. Name one: make PYTHON=python3.12 ..." >&2
        exit 1
    elif ! "$python" -c 'import ensurepip' 2>/dev/null; then
        missing+=("$(basename "$python")-venv")
    fi
}

need_qt() {
    local known pair
    known=$(ldconfig -p 2>/dev/null) || return 0 # only glibc's Linux lists its libraries
    for pair in "$@"; do
        [[ $known == *"${pair%:*} "* ]] || missing+=("${pair#*:}")
    done
    [[ -n $(fc-list 2>/dev/null) ]] || missing+=(fontconfig fonts-dejavu-core)
}

need_bundler() {
    [[ $(uname) == Linux ]] || return 0
    command -v objdump >/dev/null || missing+=(binutils)
}

case ${1:-} in
    python) need_python ;;
    offscreen) need_qt $OFFSCREEN ;;
    window) need_qt $OFFSCREEN $WINDOW ;;
    bundle) need_qt $OFFSCREEN $WINDOW; need_bundler ;;
    *) echo "usage: $0 python|offscreen|window|bundle" >&2; exit 2 ;;
esac

if ((${#missing[@]} == 0)); then
    exit 0
elif ! command -v apt-get >/dev/null; then
    echo "Install your system's equivalent of these Debian packages: ${missing[*]}" >&2
    exit 1
elif (($(id -u) != 0)); then
    echo "Some system packages are missing. Run this, then try again:" >&2
    echo "  sudo apt-get update && sudo apt-get install ${missing[*]}" >&2
    exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
