#!/usr/bin/env bash
# Runs the tests. Each installs the tools that it needs through scripts/tools.sh.
#
#   scripts/test.sh [FILTER]...         needs only Rust, gcc and Python; tools come from PyPI, without root
#   scripts/test.sh --all [FILTER]...   also the ignored tests, which need apt-get, micromamba and ../shared/data
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
options=()
if [[ ${1:-} == --all ]]; then
    options=(--include-ignored)
    shift
fi

# Installed here rather than by the first test that asks, so that the installs can be seen.
for tool in g++ make git jq cmake ninja cmake-3.16 cmake-3.25 cmake-4.4 cmake-newest; do
    folder=$(scripts/tools.sh "$tool")
    [[ $tool == cmake-* ]] || PATH=$PATH:$folder
done

cargo test --locked --no-fail-fast -- "${options[@]}" "$@"
