//! The PTX that holds the counters and adds to them.

/// Threads on different multiprocessors add to different rows. With one row, kernels wait for each other's atomics.
const MAX_ROWS: usize = 128;
const MAX_BYTES: usize = 16 << 20;
const COUNTER_BYTES: usize = 8;
const CACHE_LINE_BYTES: usize = 128;
/// Atomic additions to rows in adjacent cache lines are slower.
const ROW_ALIGNMENT: usize = 2 * CACHE_LINE_BYTES;

pub struct Counters {
    module: u64,
    row_bytes: usize,
    rows: usize,
    is_hit_or_miss: bool,
}

impl Counters {
    pub fn new(module: u64, count: u32, is_hit_or_miss: bool) -> Self {
        let row_bytes = (count as usize * COUNTER_BYTES).next_multiple_of(ROW_ALIGNMENT);
        let rows = if is_hit_or_miss { 1 } else { 1 << (MAX_BYTES / row_bytes).clamp(1, MAX_ROWS).ilog2() };
        Self { module, row_bytes, rows, is_hit_or_miss }
    }

    fn name(&self) -> String {
        format!("__kernel_cov_counters_{:x}", self.module)
    }

    pub fn declaration(&self) -> String {
        format!(
            "\n.global .align {CACHE_LINE_BYTES} .u64 {}[{}];",
            self.name(),
            self.rows * self.row_bytes / COUNTER_BYTES
        )
    }

    /// The runtime's table, filled in.
    pub fn table(&self, table: &str) -> String {
        let (name, row_length, Self { rows, module, .. }) = (self.name(), self.row_bytes / COUNTER_BYTES, self);
        format!(".global .align 8 .u64 {table}[4] = {{generic({name}), {row_length}, {rows}, {module:#x}U}};")
    }

    pub fn probe(&self, counter: u32) -> String {
        let (name, offset) = (self.name(), counter as usize * COUNTER_BYTES);
        let steps = if self.is_hit_or_miss {
            // A load from the cache is far cheaper than a store that all threads make to one address.
            vec![
                ".reg .b32 %kc_seen".to_owned(),
                ".reg .pred %kc_is_first".to_owned(),
                format!("ld.global.ca.u32 %kc_seen, [{name}+{offset}]"),
                "setp.eq.u32 %kc_is_first, %kc_seen, 0".to_owned(),
                format!("@%kc_is_first st.global.u32 [{name}+{offset}], 1"),
            ]
        } else {
            // The lowest active lane adds the number of active lanes.
            vec![
                ".reg .b32 %kc_lanes, %kc_below, %kc_row".to_owned(),
                ".reg .b64 %kc_threads, %kc_address".to_owned(),
                ".reg .pred %kc_is_lowest".to_owned(),
                "activemask.b32 %kc_lanes".to_owned(),
                "mov.u32 %kc_below, %lanemask_lt".to_owned(),
                "and.b32 %kc_below, %kc_below, %kc_lanes".to_owned(),
                "setp.eq.u32 %kc_is_lowest, %kc_below, 0".to_owned(),
                "popc.b32 %kc_lanes, %kc_lanes".to_owned(),
                "cvt.u64.u32 %kc_threads, %kc_lanes".to_owned(),
                "mov.u32 %kc_row, %smid".to_owned(),
                format!("and.b32 %kc_row, %kc_row, {}", self.rows - 1),
                format!("mov.u64 %kc_address, {name}"),
                format!("mad.wide.u32 %kc_address, %kc_row, {}, %kc_address", self.row_bytes),
                format!("@%kc_is_lowest red.global.add.u64 [%kc_address+{offset}], %kc_threads"),
            ]
        };
        format!("{{ {}; }}\n\t", steps.join("; "))
    }
}
