//! The function bodies in C or C++ text, which say what may be executable where coverage does not.

use lib_common::cpp::tokens;
use lib_common::ranges::Ranges;

#[derive(Default)]
pub struct Body {
    /// Those with more than a brace on them.
    pub lines: Vec<u32>,
    has_gpu_head: bool,
    /// It has a lambda for the GPU.
    holds_gpu_code: bool,
}

impl Body {
    /// A GPU also runs functions with no specifier, such as `constexpr` ones. Its `device` lines show those.
    pub fn is_of_host(&self, device: &Ranges) -> bool {
        !self.has_gpu_head && (self.holds_gpu_code || !self.lines.iter().any(|line| device.contains(*line)))
    }
}

/// A function's body is a block that follows a parameter list.
pub fn of(source: &str) -> Vec<Body> {
    // `depth` counts the braces that are open in one.
    let (mut bodies, mut body, mut depth, mut has_parameters) = (Vec::new(), Body::default(), 0usize, false);
    for token in tokens(source).iter().filter(|token| !token.is_directive()) {
        match token.text {
            "{" if depth > 0 || has_parameters => (depth, has_parameters) = (depth + 1, false),
            "}" | ";" if depth == 0 => (body.has_gpu_head, has_parameters) = (false, false),
            "=" | "namespace" | "class" if depth == 0 => has_parameters = false,
            "}" => {
                depth -= 1;
                if depth == 0 {
                    bodies.push(std::mem::take(&mut body));
                }
            }
            ")" if depth == 0 => has_parameters = true,
            _ if depth == 0 => body.has_gpu_head |= token.marks_gpu_code(),
            _ => {
                body.lines.push(token.line);
                body.holds_gpu_code |= token.marks_gpu_code();
            }
        }
    }
    // `#if` may leave the last one open.
    bodies.push(body);
    bodies
}
