//! `--deny` and `--warn`: the user's changes to the severity of finding codes.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::cli::CommonArgs;
use crate::codes::{self, Code, Level};
use crate::config::Config;
use crate::records::{Finding, Severity};
use crate::{Status, text, usage_error};

#[derive(Default)]
pub struct Overrides(BTreeMap<&'static str, Severity>);

impl Overrides {
    /// Options override the config, code by code.
    pub fn resolve(args: &CommonArgs, config: &Config) -> Result<Self> {
        let in_config = format!("{}: [findings] ", config.name());
        let mut all = parse(&in_config, &config.findings.deny.0, &config.findings.warn.0)?;
        all.extend(parse("--", &args.deny, &args.warn)?);
        Ok(Self(all))
    }

    pub fn denies(&self, finding: &Finding) -> bool {
        finding.severity == Severity::Warning && self.0.get(finding.code.as_str()) == Some(&Severity::Error)
    }

    pub fn apply(&self, finding: Finding) -> Finding {
        if self.denies(&finding) {
            return finding.with_status(Status::CHECK_FAILED);
        }
        let is_allowed = self.0.get(finding.code.as_str()) == Some(&Severity::Warning)
            && Code::named(&finding.code).is_some_and(|code| code.can_warn);
        if is_allowed || finding.severity == Severity::Warning { finding.with_status(Status::OK) } else { finding }
    }
}

fn parse(place: &str, deny: &[String], warn: &[String]) -> Result<BTreeMap<&'static str, Severity>> {
    let mut severities = BTreeMap::new();
    for name in deny.iter().filter(|name| !name.is_empty()) {
        severities.insert(known(&format!("{place}deny"), name)?.name, Severity::Error);
    }
    for name in warn.iter().filter(|name| !name.is_empty()) {
        let code = known(&format!("{place}warn"), name)?;
        if !code.can_warn && code.level != Level::Warning {
            let allowed: Vec<&str> = codes::all().filter(|code| code.can_warn).map(|code| code.name).collect();
            let allowed = allowed.join(", ");
            return Err(usage_error(format!(
                "{place}warn: `{name}` is always an error; only these can be warnings: {allowed}"
            )));
        }
        ensure!(
            severities.insert(code.name, Severity::Warning) != Some(Severity::Error),
            usage_error(format!("{place}warn: `{name}` is also denied; remove one of the two"))
        );
    }
    Ok(severities)
}

fn known(place: &str, name: &str) -> Result<Code> {
    Code::named(&name.trim().to_lowercase()).ok_or_else(|| {
        let advice = "a finding's code is in brackets after its message, and docs/findings.md lists them";
        let hint = text::did_you_mean(name, codes::all().map(|code| code.name), advice);
        usage_error(format!("{place}: unknown finding code `{name}`; {hint}"))
    })
}
