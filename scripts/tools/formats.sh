# shellcheck shell=bash disable=SC2154 # tools.sh sets $cache
# The tools that write coverage reports, and the peers that read them.

get_coverage-py() { from_pypi coverage-py coverage==7.18.0; }
get_coverage-py-6() { from_pypi coverage-py-6 coverage==6.5.0; }
get_diff-cover() { from_pypi diff-cover diff-cover==12.0.0; }
get_lcov-1() { from_debian lcov; }
get_grcov() { from_debian grcov; }

get_cargo-fuzz() {
    once cargo-fuzz cargo install --quiet --locked --debug --root "$cache/cargo-fuzz" cargo-fuzz@0.13.1
    echo "$cache/cargo-fuzz/bin"
}
