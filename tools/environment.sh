# Shared by ./run, ./run-tests and .ci/run, which set $root to the checkout first.
# Messages go to standard error, because the commands' standard output is data.

venv=${VENV:-$root/.venv}
# Without bytecode every start parses the source again.
unset PYTHONDONTWRITEBYTECODE

say() { echo "$@" >&2; }

# Fails unless this is root on Debian or its like.
apt_install() {
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
    say "Installing $* with apt-get."
    apt-get -qq update >&2 </dev/null
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --yes --no-install-recommends "$@" \
        >/dev/null </dev/null
}

find_python() {
    for name in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    say "This needs Python 3.11 or later, on PATH or named in PYTHON."
    return 1
}

make_venv() {
    python=$(find_python)
    # Debian ships this part of Python separately.
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install python3-venv || true
    "$python" -m venv "$venv" >&2
}

# Install the checkout, with an optional extra, and put its commands on PATH.
# Does nothing more until pyproject.toml changes.
install_project() {
    stamp="$venv/installed${1:+-$1}"
    wanted="$root $(cksum <"$root/pyproject.toml")"
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        say "Installing stream-hawkes into $venv. This happens once, and takes a minute or two."
        "$venv/bin/python" -c 'import pip' 2>/dev/null || make_venv
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
            --editable "$root${1:+[$1]}" >&2 </dev/null
        echo "$wanted" | tee "$stamp" >"$venv/installed"
    fi
    export PATH="$venv/bin:$PATH"
}
