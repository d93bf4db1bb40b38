#!/usr/bin/env bash
# Prints the folder that holds a tool which the demo, the tests or the benchmarks need, and
# installs the tool first if it is missing. Each one is a function `get_NAME` under scripts/tools/.
#
#   PATH="$(scripts/tools.sh cmake-3.16):$PATH"
set -euo pipefail
shopt -s inherit_errexit

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${TEST_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/rocm-ci-tools}

say() { echo "tools.sh: $*" >&2; }

die() {
    say "$*"
    exit 3
}

# once FOLDER COMMAND...: fills FOLDER under the cache by running COMMAND, unless that same
# command has filled it before. Parallel tests wait for each other here.
once() {
    local folder=$cache/$1
    shift
    mkdir -p "$cache"
    (
        flock 9
        [[ -f $folder/.made-by && $(<"$folder/.made-by") == "$*" ]] && exit
        rm -rf "$folder"
        "$@" >&2 9>&-
        echo "$*" >"$folder/.made-by"
    ) 9>"$folder.lock"
}

install_pypi() {
    local folder=$1
    shift
    say "installing $* from PyPI into $folder"
    python3 -m venv "$folder" || die "python3 cannot make a virtual environment; install python3-venv"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

# from_pypi NAME REQUIREMENT...: needs no root.
from_pypi() {
    once "$1" install_pypi "$cache/$1" "${@:2}"
    echo "$cache/$1/bin"
}

install_conda() {
    local folder=$1
    shift
    command -v micromamba >/dev/null || die "$* comes from conda-forge; install micromamba first"
    say "installing $* from conda-forge into $folder"
    flock "$cache/conda.lock" micromamba create --yes --quiet --root-prefix "$cache/conda" \
        --prefix "$folder" --override-channels --channel conda-forge "$@"
}

# from_conda NAME PACKAGE...: needs no root.
from_conda() {
    once "$1" install_conda "$cache/$1" "${@:2}"
    echo "$cache/$1/bin"
}

# from_debian PACKAGE...: needs root or sudo, but only if a package is missing.
from_debian() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    for package; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        ((EUID == 0)) || apt=(sudo --non-interactive "${apt[@]}")
        say "installing ${missing[*]} with apt-get"
        mkdir -p "$cache"
        (flock 9 && "${apt[@]}" update 9>&- && "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" 9>&-) \
            9>"$cache/apt.lock" >&2 || die "as root, run: apt-get install ${missing[*]}"
    fi
    echo /usr/bin
}

# on_path PROGRAM: its folder, if the machine already has it.
on_path() {
    local found
    found=$(command -v "$1") && dirname "$found"
}

for recipes in "$scripts"/tools/*.sh; do
    # shellcheck source=/dev/null
    source "$recipes"
done

(($# == 1)) || die "usage: scripts/tools.sh NAME"
declare -F "get_$1" >/dev/null || die "no tool is called $1; there are: $(compgen -A function get_ | cut -c5- | xargs)"
"get_$1"
