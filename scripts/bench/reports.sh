# shellcheck shell=bash disable=SC2154 # bench.sh sets $repository
# Merging 100 reports of googletest's libraries into one of the same format, beside lcov, grcov and gcovr.

use_tool merge-peers
use_tool grcov
lcov1=$("$repository/scripts/tools.sh" lcov-1)/lcov
lcov2=$("$repository/scripts/tools.sh" lcov-2)/lcov
build=$("$repository/scripts/tools.sh" googletest-build)

cov-merge --quiet "$build"/google{test/CMakeFiles/gtest,mock/CMakeFiles/gmock}.dir |
    report-render --quiet --lcov one.info --cobertura one.xml >/dev/null
# Each copy misses another tenth of the lines, as the shards of a run would.
mkdir in
for number in {1..100}; do
    awk -v n="$number" '/^DA:/ && (NR + n) % 10 == 0 { sub(/,[0-9]+/, ",0") } 1' one.info >"in/$number.info"
    awk -v n="$number" '/<line / && (NR + n) % 10 == 0 { sub(/hits="[0-9]+"/, "hits=\"0\"") } 1' one.xml >"in/$number.xml"
done

# measure NAME RUNS COMMAND: a row for a command that merges in/*.$kind into out.$kind.
measure() {
    local time lines
    rm -f "out.$kind"
    time=$(seconds "$2" "$3")
    ours=${ours:-$time}
    lines=$(cov-merge --quiet --raw "out.$kind" | jq -r 'select(.type == "coverage-total").lines | "\(.hit) of \(.found)"')
    row "$1" "$(calculate "$time")" "$(calculate "$megabytes / $time")" "$(calculate "$time / $ours")" "$lines"
}

# start KIND TITLE
start() {
    kind=$1 ours=
    megabytes=$(calculate "$(cat in/*."$kind" | wc --bytes) / 1e6")
    table "Merging 100 $2 reports, $megabytes MB" Command Seconds MB/s 'Times ours' 'Lines hit'
}

start info LCOV
traces=$(printf -- '-a %s ' in/*.info)
measure 'cov-merge, then report-render' 7 'cov-merge in/*.info | report-render --lcov out.info'
measure "$(grcov --version)" 3 'grcov in/*.info --branch --no-demangle -t lcov -o out.info'
measure "lcov $("$lcov1" --version | awk '{ print $NF }')" 1 "$lcov1 -q --rc lcov_branch_coverage=1 $traces -o out.info"
measure "lcov $("$lcov2" --version | awk '{ print $NF }')" 1 \
    "$lcov2 -q --branch-coverage --parallel $(nproc) --rc check_data_consistency=0 --ignore-errors inconsistent $traces -o out.info"

start xml Cobertura
measure 'cov-merge, then report-render' 7 'cov-merge in/*.xml | report-render --cobertura out.xml'
measure "$(gcovr --version | sed -n 1p)" 1 "gcovr --root /usr/src/googletest --cobertura-add-tracefile '$PWD/in/*.xml' \
    --merge-lines --merge-mode-functions separate --cobertura '$PWD/out.xml'"
