# shellcheck shell=bash disable=SC2154 # bench.sh sets $repository
# Whether --affected-by chooses every test that a seeded change breaks, and how much time it saves.
# CHANGES sets the number of changes for each build, and PROJECTS the projects.

use_tool cmake
use_tool ninja
mutated=$repository/scripts/bench/mutated
jansson_source=$("$repository/scripts/tools.sh" jansson-source)
googletest_source=$("$repository/scripts/tools.sh" real-sources)/src/googletest/googletest
gcc=$("$repository/scripts/tools.sh" toolchain-gcc-12)
clang=$("$repository/scripts/tools.sh" toolchain-clang-14)
source_based='-fprofile-instr-generate -fcoverage-mapping'

# mutate TITLE TOOLCHAIN FLAGS ARGUMENT...
mutate() {
    CC=$2/cc CXX=$2/c++ CFLAGS=$3 CXXFLAGS=$3 \
        python3 "$repository/scripts/bench/mutate.py" "$1" --changes "${CHANGES:-10}" --jobs "$(nproc)" "${@:4}"
}

# Each takes the name of the build, a toolchain and flags.
demo() {
    mutate "Demo, $1" "$2" "$3" "$repository/scripts/demo" --files 'src/*.cpp' 'include/*/*.hpp' -- \
        -DTRACESTAT_KERNEL=OFF -DTRACESTAT_COVERAGE=OFF
}
variants() { mutate "One file built twice, $1" "$2" "$3" "$mutated/variants" --files meter.c; }
jansson() {
    mutate "Jansson, $1" "$2" "$3" "$jansson_source" --files 'src/*.[ch]' -- \
        -DJANSSON_BUILD_DOCS=OFF -DJANSSON_BUILD_SHARED_LIBS=ON -DCMAKE_LINK_DEPENDS_NO_SHARED=ON
}
googletest() {
    mutate "googletest, $1" "$2" "$3" "$googletest_source" --cmake-lists "$mutated/googletest.cmake" \
        --only-measured --files src/gtest-filepath.cc src/gtest-port.cc src/gtest-test-part.cc
}

table 'Tests chosen for seeded changes' Project Tests Changes 'That break a test' 'Failures' 'Failures missed' \
    'That run every test' 'Test time saved'
for project in ${PROJECTS:-demo variants jansson googletest}; do
    "$project" GCC "$gcc" '--coverage -fprofile-update=atomic'
    "$project" 'GCC -Og' "$gcc" '--coverage -fprofile-update=atomic -Og'
    "$project" 'clang --coverage' "$clang" '--coverage -fprofile-update=atomic'
    "$project" 'clang source-based -Og' "$clang" "$source_based -fprofile-update=atomic -Og"
done
