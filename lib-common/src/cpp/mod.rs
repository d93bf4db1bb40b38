//! Reading C and C++ sources and symbol names.

mod demangle;
mod tokens;

pub use demangle::demangle;
pub use tokens::{Token, may_mark_gpu_code, tokens};
