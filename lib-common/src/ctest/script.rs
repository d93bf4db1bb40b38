//! Writing CMake code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Debug, Default)]
pub struct Script(Vec<u8>);

impl Script {
    pub fn code(&mut self, code: impl AsRef<[u8]>) {
        self.0.extend_from_slice(code.as_ref());
    }

    pub fn set(&mut self, variable: &str, value: impl AsRef<OsStr>) {
        self.call("set", &[variable.as_ref(), value.as_ref()]);
    }

    /// Nothing in the arguments is expanded.
    pub fn call(&mut self, command: &str, arguments: &[&OsStr]) {
        let arguments: Vec<Vec<u8>> = arguments.iter().map(|argument| bracketed(argument.as_bytes())).collect();
        self.code([command.as_bytes(), b"(", &arguments.join(&b' '), b")\n"].concat());
    }

    /// Sets or unsets a variable of the environment.
    pub fn export(&mut self, name: &OsStr, value: Option<&OsStr>) {
        let reference = [b"ENV{", name.as_bytes(), b"}"].concat();
        let reference = OsStr::from_bytes(&reference);
        let Some(value) = value else { return self.call("unset", &[reference]) };
        if value.is_empty() {
            // CMake can empty only a variable that has a value.
            self.call("set", &[reference, "-".as_ref()]);
        }
        self.call("set", &[reference, value]);
    }
}

impl AsRef<[u8]> for Script {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Any bytes as one CMake argument, in which nothing is expanded.
pub fn bracketed(text: &[u8]) -> Vec<u8> {
    let longest_run = text.split(|byte| *byte != b'=').map(<[u8]>::len).max().unwrap_or(0);
    let level = "=".repeat(longest_run + 1);
    // CMake drops a newline that follows the opening bracket.
    let guard = if text.starts_with(b"\n") { "\n" } else { "" };
    [format!("[{level}[{guard}").as_bytes(), text, format!("]{level}]").as_bytes()].concat()
}
