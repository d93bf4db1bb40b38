#!/usr/bin/env bash
# The job that follows submit.sh's array. The first COUNT options are cov-merge's.
#
#   merge.sh OUTPUT_DIR SHARDS COUNT [COV_MERGE_OPTION]... [REPORT_RENDER_OPTION]...
set -euo pipefail

output=$1 shards=$2 count=$3
shift 3

# By name and not by glob, so that a shard which never started is an error.
streams=()
for ((shard = 1; shard <= shards; shard++)); do streams+=("$output/shard-$shard.jsonl"); done

cov-merge "${streams[@]}" "${@:1:count}" | tee "$output/run.jsonl" |
    report-render --dir "$output/report" "${@:count+1}"
