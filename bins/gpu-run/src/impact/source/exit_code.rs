//! Which functions may run while a program exits.
//!
//! clang's source-based coverage writes its profile before global objects are destroyed, so the map lacks what their
//! destructors call. Calls are followed by name, which finds too many rather than too few.

use lib_common::cpp::{Token, tokens};

use super::calls::Macros;
use super::outline::Outline;

/// The name that all destructors go by, as does other code that runs at exit.
const DESTRUCTOR: &str = "~";
/// A statement or a declaration with one of these names a function that runs at exit.
const REGISTRARS: [&str; 5] = ["destructor", "__destructor__", "atexit", "__cxa_atexit", "on_exit"];

/// The project's macros, and its functions as if they were macros too.
pub struct ExitCode(Macros);

impl ExitCode {
    pub fn new(macros: &Macros, sources: impl Iterator<Item = String>) -> Self {
        let mut registrars = macros.users_of(REGISTRARS);
        registrars.extend(REGISTRARS);
        let mut callers = macros.clone();
        for text in sources {
            let tokens = tokens(&text);
            let Some(outline) = Outline::of(&tokens) else {
                callers.add_user(DESTRUCTOR, &tokens);
                continue;
            };
            for function in &outline.functions {
                let initializers = function.head.iter().skip_while(|token| token.text != ")");
                for name in function.names() {
                    callers.add_user(name, initializers.clone().chain(function.body));
                }
            }
            for statement in statements(&tokens) {
                if statement.iter().any(|token| registrars.contains(token.text)) {
                    callers.add_user(DESTRUCTOR, statement);
                }
            }
        }
        Self(callers)
    }

    /// Whether it may call a function with one of these names.
    pub fn reaches(&self, names: &[String]) -> bool {
        names.iter().any(|name| name == DESTRUCTOR)
            || self.0.users_of(names.iter().map(String::as_str)).contains(DESTRUCTOR)
    }
}

/// A lambda that is passed as an argument stays in its statement.
fn statements<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    let mut depth = 0;
    tokens.split(move |token| {
        depth += i64::from(token.text == "(") - i64::from(token.text == ")");
        depth == 0 && [";", "{", "}"].contains(&token.text)
    })
}
