//! Finds the functions that run only on a GPU.
//!
//! The host pass of hipcc or nvcc compiles a stub in place of such a body. The stub has counters on
//! the function's first and last lines, which say nothing about the code between them.

use lib_common::ranges::Ranges;
use lib_common::records::Coverage;
use memchr::memmem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The line of `__global__` or `__device__`.
    first: u32,
    /// The lines of its braces.
    open: u32,
    close: u32,
    /// Its first and last lines also hold the host code that it is passed to.
    is_lambda: bool,
}

/// The lines of the kernels that `record` has nothing of but a stub.
pub fn unmeasured(kernels: &[Kernel], record: &Coverage, is_gpu_language: bool) -> Ranges {
    let has_device_counts = kernels.iter().any(|kernel| has_line_in(record, kernel.open + 1, kernel.close - 1));
    let is_stub = |kernel: &&Kernel| {
        if kernel.close > kernel.open + 1 {
            return !has_line_in(record, kernel.open + 1, kernel.close - 1);
        }
        // With no line between the braces, a stub looks like a kernel that a CPU build really runs.
        let mut own = record.functions.iter().filter(|function| (kernel.first..=kernel.close).contains(&function.line));
        is_gpu_language && !has_device_counts
            || !has_line_in(record, kernel.first, kernel.close)
            || own.any(|function| function.name.contains("__device_stub__"))
    };
    let span = |it: &Kernel| if it.is_lambda { (it.open + 1, it.close - 1) } else { (it.first, it.close) };
    Ranges::from_spans(kernels.iter().filter(is_stub).map(span))
}

/// One stream may have only a kernel's stub while another input has its real counts.
pub fn forget_measured_kernels(record: &mut Coverage) {
    let is_stub = |&(first, last): &(u32, u32)| !has_line_in(record, first + 1, last.saturating_sub(1));
    record.unmeasured = Ranges::from_spans(record.unmeasured.spans().iter().copied().filter(is_stub));
}

fn has_line_in(record: &Coverage, first: u32, last: u32) -> bool {
    let next = record.lines.get(record.lines.partition_point(|(line, _)| *line < first));
    next.is_some_and(|(line, _)| *line <= last)
}

pub fn find(text: &[u8]) -> Vec<Kernel> {
    if memmem::find(text, b"__global__").is_none() && memmem::find(text, b"__device__").is_none() {
        return Vec::new();
    }
    let tokens: Vec<(&[u8], u32)> = Tokens { text, line: 1, at_line_start: true }.collect();
    let (mut kernels, mut index, mut is_host) = (Vec::new(), 0, false);
    while let Some(&(token, first)) = tokens.get(index) {
        index += 1;
        match token {
            b";" | b"{" | b"}" => is_host = false,
            b"__host__" => is_host = true,
            b"__global__" | b"__device__" if !is_host => {
                let is_lambda = matches!(tokens[..index - 1], [.., (before, _), (b"]", _)] if before != b"]");
                let (read, body) = body(&tokens[index..], is_lambda);
                index += read;
                kernels.extend(body.map(|(open, close)| Kernel { first, open, close, is_lambda }));
            }
            _ => {}
        }
    }
    kernels
}

/// How many tokens belong to a declaration, and the lines of its braces if it defines a function for the GPU alone.
fn body(tokens: &[(&[u8], u32)], is_lambda: bool) -> (usize, Option<(u32, u32)>) {
    let (mut parentheses, mut braces, mut open) = (0_usize, 0_usize, None);
    let (mut has_parameters, mut in_initialisers, mut previous) = (is_lambda, false, &b""[..]);
    for (index, &(token, line)) in tokens.iter().enumerate() {
        let at_top = parentheses == 0 && braces == 0;
        match token {
            b"__host__" | b";" | b")" | b"}" if at_top => return (index, None),
            b"(" if braces == 0 => parentheses += 1,
            b")" if braces == 0 => (parentheses, has_parameters) = (parentheses - 1, true),
            b":" if at_top && has_parameters => in_initialisers = true,
            b"{" => {
                let is_value = previous == b"=" || in_initialisers && !matches!(previous, b")" | b"}" | b".");
                if at_top && has_parameters && !is_value {
                    open = Some(line);
                }
                braces += 1;
            }
            b"}" => {
                braces = braces.saturating_sub(1);
                if let Some(open) = open.filter(|_| braces == 0) {
                    return (index, Some((open, line)));
                }
            }
            _ => {}
        }
        previous = token;
    }
    (tokens.len(), None)
}

/// Words and signs with their lines, without comments, literals and preprocessor lines.
struct Tokens<'a> {
    text: &'a [u8],
    line: u32,
    at_line_start: bool,
}

/// The length up to and with the first `end` that no backslash escapes. The end of the line ends it too.
fn until_unescaped(text: &[u8], end: u8) -> usize {
    let mut index = 1;
    while let Some(&byte) = text.get(index) {
        match byte {
            b'\\' => index += if text[index..].starts_with(b"\\\r\n") { 3 } else { 2 },
            b'\n' => return index,
            _ if byte == end => return index + 1,
            _ => index += 1,
        }
    }
    text.len()
}

fn raw_string_length(text: &[u8]) -> Option<usize> {
    let open = text.iter().take(18).position(|byte| *byte == b'(')?;
    let end = [b")", &text[1..open], b"\""].concat();
    Some(memmem::find(text, &end).map_or(text.len(), |at| at + end.len()))
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (&'a [u8], u32);

    fn next(&mut self) -> Option<Self::Item> {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        loop {
            let text = self.text;
            let (length, is_token) = match text {
                [] => return None,
                [b'/', b'/', ..] => (until_unescaped(text, b'\n'), false),
                [b'#', ..] if self.at_line_start => (until_unescaped(text, b'\n'), false),
                [b'/', b'*', rest @ ..] => (memmem::find(rest, b"*/").map_or(text.len(), |end| end + 4), false),
                [quote @ (b'"' | b'\''), ..] => (until_unescaped(text, *quote), false),
                [b':', b':', ..] => (2, true),
                [b'0'..=b'9', ..] => (text.iter().take_while(|byte| is_word(byte) || **byte == b'\'').count(), true),
                [first, ..] if is_word(first) => {
                    let (word, rest) = text.split_at(text.iter().take_while(|byte| is_word(byte)).count());
                    let is_raw = rest.starts_with(b"\"") && matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R");
                    (word.len() + is_raw.then(|| raw_string_length(rest)).flatten().unwrap_or(0), true)
                }
                [first, ..] => (1, !first.is_ascii_whitespace()),
            };
            let (piece, line) = (&text[..length], self.line);
            self.text = &text[length..];
            self.line += memchr::memchr_iter(b'\n', piece).count() as u32;
            self.at_line_start = piece == b"\n" || self.at_line_start && !is_token;
            if is_token {
                return Some((piece, line));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(source: &str) -> String {
        unmeasured(&find(source.as_bytes()), &Coverage::default(), true).to_string()
    }

    #[test]
    fn finds_definitions_for_the_gpu_alone() {
        let source = r#"#define KERNEL __global__ \
            void
        // __global__ void commented() {
        __global__ void declared(int* p);
        __device__ int table[2] = {1, 2};
        __host__ __device__ int both(int x) { return x; }
        __device__ __host__ int both_too(int x) { return x; }
        template <int N>
        __global__ void __launch_bounds__(1'024) scale(float* p, Pair q = {})
        {
            if (p) { printf("}\"", '}', R"x(}")x"); }
        }
        int host() { return 0; }
        __device__ Pair::Pair(int a) : first{a}, second(a) {
            third = a;
        }"#;
        assert_eq!(spans(source), "9-12,14-16");
    }

    #[test]
    fn a_device_lambda_leaves_the_lines_it_shares_with_the_host() {
        assert_eq!(spans("each(n, [=] __device__ (int i) {\n  p[i] = 0;\n});\nrun([] __device__ { f(); });"), "2");
    }

    #[test]
    fn a_body_with_counters_of_its_own_is_measured() {
        let kernels = find(b"__global__ void k(int* p)\n{\n  *p = 1;\n}\n");
        let with = |lines: &[(u32, u64)]| {
            unmeasured(&kernels, &Coverage { lines: lines.to_vec(), ..Coverage::default() }, true)
        };
        assert_eq!(with(&[(1, 3), (2, 3), (4, 3)]).to_string(), "1-4");
        assert!(with(&[(1, 0), (3, 0)]).is_empty());
    }

    #[test]
    fn any_text_is_survived() {
        let pieces =
            ["__device__", "{", "}", "(", ")", "]", "\"", "R\"", "'", "/*", "//", "#", "\\", "\n", ";", ":", "é"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let source: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let lines = source.lines().count() as u32;
            assert!(find(source.as_bytes()).iter().all(|kernel| kernel.first <= kernel.close && kernel.close <= lines));
        }
    }
}
