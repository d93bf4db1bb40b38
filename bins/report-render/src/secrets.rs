//! The tokens in the environment, which no output may show.

use std::env;

pub const GITHUB_TOKEN: &str = "GITHUB_TOKEN";
pub const CDASH_TOKEN: &str = "CDASH_TOKEN";

/// Anything shorter is a placeholder, and masking it would garble ordinary words.
const MIN_TOKEN_BYTES: usize = 6;

/// A variable that is blank counts as unset, which is how a workflow passes a secret that it lacks.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// For text that may echo the environment: a test's output or a server's reply.
pub fn masked(text: String) -> String {
    let tokens = [GITHUB_TOKEN, CDASH_TOKEN].into_iter().filter_map(variable);
    tokens.filter(|token| token.len() >= MIN_TOKEN_BYTES).fold(text, |text, token| text.replace(&token, "***"))
}
