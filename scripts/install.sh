# Sourced by the other scripts: finds what is missing, and installs only that.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/clsweep

has_library() {
    PATH="$PATH:/sbin:/usr/sbin" ldconfig -p 2>/dev/null | grep -F "$1" >/dev/null
}

# Installs Debian packages, or names them and exits where that cannot be done.
install_packages() {
    (($#)) || return 0
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-env}" >/dev/null; then
        echo "Please install these Debian packages, or your system's equivalents, and try again: $*" >&2
        exit 2
    fi
    echo "Installing with apt: $*" >&2
    # One broken source of the user's need not stop the install.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Rust links through the system's C compiler.
install_linker() {
    command -v cc >/dev/null || install_packages gcc libc6-dev
}

# Installs from PyPI into $cache/NAME, an environment of its own.
install_python_packages() {
    local environment=$cache/$1
    shift
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}
