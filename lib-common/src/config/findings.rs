//! The `[findings]` table: the defaults of `--deny` and `--warn`.

use serde::Deserialize;

use super::Texts;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FindingsConfig {
    pub deny: Texts,
    pub warn: Texts,
}
