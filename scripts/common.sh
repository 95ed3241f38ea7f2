# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the tree and adds what .deps holds to the search paths.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

deps=${TESSERA_DEPS:-$PWD/.deps}
PATH=$PATH:$deps/bin
export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$deps/pkgconfig

say() { printf '==> %s\n' "$*"; }
die() { printf '%s: %s\n' "${0##*/}" "$*" >&2; exit 1; }
has_program() { command -v "$1" >/dev/null; }

# Sets $scratch to a folder that is removed on exit. It is in .deps so that finished files move atomically.
make_scratch() {
    mkdir -p "$deps"
    scratch=$(mktemp -d "$deps/partial.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
}
