# shellcheck shell=bash disable=SC2154 # bench.sh sets $scratch
# rocm-detect beside cat, on a node with 32 partitions. DETECT_CAPTURE names a captured sysroot to
# use; without it a node of the same shape is made up.

nodes=node/sys/class/kfd/kfd/topology/nodes

make_up_node() {
    local node partition simds
    for node in {0..33}; do
        partition=$((node - 2))
        simds=$((node < 2 ? 0 : 80))
        mkdir -p "$nodes/$node/mem_banks/0"
        echo $((simds ? 1000 + node : 0)) >"$nodes/$node/gpu_id"
        printf 'heap_type %d\nsize_in_bytes 51539607552\n' $((simds > 0)) >"$nodes/$node/mem_banks/0/properties"
        {
            printf '%s %s\n' simd_count $simds simd_per_cu 4 gfx_target_version 90402 device_id 29858 domain 0 \
                location_id $((256 * ((partition + 4) / 4) + (partition + 4) % 4)) \
                drm_render_minor $((128 + partition)) unique_id $((1 + (partition + 4) / 4))
            # A real node has 38 lines.
            printf 'other_property_%d 1420\n' {1..30}
        } >"$nodes/$node/properties"
    done
}

if [[ -n ${DETECT_CAPTURE:-} ]]; then use_capture "$DETECT_CAPTURE"; else make_up_node; fi
add_devices
[[ $(rocm-detect --sysroot node --print gpu-count) == 32 ]] || echo "the node does not have 32 GPUs" >&2

# Without a shell, whose start would hide the difference.
milliseconds() { calculate "$(seconds 300 "$1" --shell none --warmup 20) * 1000"; }

files=("$nodes"/*/gpu_id "$nodes"/*/properties)
baseline=$(milliseconds "cat ${files[*]}")
table "rocm-detect on a node with 32 partitions" Command Milliseconds "Times cat"
row "\`cat\` of the ${#files[@]} files that \`--print gfx\` reads" "$baseline" 1
for arguments in "--print gfx" --json; do
    time_taken=$(milliseconds "rocm-detect --sysroot node $arguments")
    row "\`rocm-detect $arguments\`" "$time_taken" "$(calculate "$time_taken / $baseline")"
done
