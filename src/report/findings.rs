//! What `overdraft doctor` found.

use std::fmt;

use serde::Serialize;

use super::printable;

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum FindingLevel {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: FindingLevel,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mend: Option<String>,
}

/// Makes the findings of one check.
#[derive(Clone, Copy)]
pub struct Check(pub &'static str);

impl Check {
    pub fn ok(self, message: impl Into<String>) -> Finding {
        Finding { check: self.0, level: FindingLevel::Ok, message: message.into(), mend: None }
    }

    pub fn warning(self, message: impl Into<String>, mend: impl Into<String>) -> Finding {
        Finding { level: FindingLevel::Warning, mend: Some(mend.into()), ..self.ok(message) }
    }

    pub fn failed(self, message: impl Into<String>, mend: impl Into<String>) -> Finding {
        Finding { level: FindingLevel::Failed, ..self.warning(message, mend) }
    }
}

#[derive(Serialize)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn failures(&self) -> usize {
        self.0.iter().filter(|finding| finding.level == FindingLevel::Failed).count()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { check, level, message, mend } in &self.0 {
            let level = match level {
                FindingLevel::Ok => "ok",
                FindingLevel::Warning => "warning",
                FindingLevel::Failed => "FAILED",
            };
            writeln!(f, "{level:<9}{check}: {}", printable(message))?;
            mend.iter().try_for_each(|mend| writeln!(f, "{:<9}{}", "", printable(mend)))?;
        }
        Ok(())
    }
}
