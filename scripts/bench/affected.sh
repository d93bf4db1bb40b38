# shellcheck shell=bash disable=SC2154 # bench.sh sets $repository
# Whether --affected-by chooses every test that a seeded change breaks, and how much time it saves.
# CHANGES=100 makes the sample the proof in docs/selecting-tests.md.

use_tool cmake
use_tool ninja
mutate=(python3 "$repository/scripts/bench/mutate.py" --changes "${CHANGES:-15}" --jobs "$(nproc)")

table 'Tests chosen for seeded changes' Project Tests Changes 'That break a test' 'Failures' 'Failures missed' \
    'That run every test' 'Test time saved'
"${mutate[@]}" Demo "$repository/scripts/demo" --files 'src/*.cpp' 'include/*/*.hpp' -- -DTRACESTAT_KERNEL=OFF
"${mutate[@]}" Jansson "$("$repository/scripts/tools.sh" jansson-source)" --files 'src/*.[ch]' -- \
    -DCMAKE_C_FLAGS=--coverage -DJANSSON_BUILD_DOCS=OFF -DJANSSON_BUILD_SHARED_LIBS=ON -DCMAKE_LINK_DEPENDS_NO_SHARED=ON
