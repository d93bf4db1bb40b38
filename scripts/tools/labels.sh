# shellcheck shell=bash
# For the tests of ctest-label-verify.

get_gtest-library() { from_debian libgtest-dev cmake; }
