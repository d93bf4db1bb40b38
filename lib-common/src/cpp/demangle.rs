//! C++ function names as their authors wrote them.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// Back-references let a short name expand exponentially.
const MAX_NAME_BYTES: usize = 16 << 10;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The name unchanged if it is not mangled, or cannot be demangled.
pub fn demangle(name: &str) -> Cow<'_, str> {
    // LLVM puts the file before the name of a function with internal linkage.
    let mangled = name.rsplit_once([':', ';']).map_or(name, |(_, rest)| rest);
    let mut text = Bounded(String::new());
    let demangled = mangled.starts_with("_Z")
        && Symbol::new(mangled).is_ok_and(|it| it.structured_demangle(&mut text, &DemangleOptions::new()).is_ok());
    if demangled { Cow::Owned(text.0) } else { Cow::Borrowed(name) }
}
