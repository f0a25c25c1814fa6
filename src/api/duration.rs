//! Durations as Go writes them: `30s`, `1h30m`, `168h`.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::engine::Millis;

/// Leaves room to add a duration to any time.
const MAX_MILLIS: Millis = 1 << 60;

/// A duration that is not negative, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(Millis);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration such as 30s, 1h30m or 168h")]
pub struct InvalidDuration(String);

impl Duration {
    pub const fn from_millis(millis: Millis) -> Self {
        Self(millis)
    }

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn from_mins(minutes: i64) -> Self {
        Self(minutes * 60_000)
    }

    pub const fn from_hours(hours: i64) -> Self {
        Self(hours * 3_600_000)
    }

    pub const fn millis(self) -> Millis {
        self.0
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_millis(duration.0.unsigned_abs())
    }
}

/// On the command line a duration may also start with days, as in `7d` or `1d12h`.
impl FromStr for Duration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        let (days, rest) = text.split_once('d').unwrap_or(("0", text));
        let rest = if text.ends_with('d') && rest.is_empty() { "0" } else { rest };
        let parts = days.parse::<u32>().ok().zip(Self::try_from(rest.to_owned()).ok());
        let (days, rest) = parts.ok_or_else(|| InvalidDuration(text.to_owned()))?;
        Ok(Self(i64::from(days) * 86_400_000 + rest.0))
    }
}

/// In a resource there are no days, because the API server's rules could not read them.
impl TryFrom<String> for Duration {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, InvalidDuration> {
        kube::core::Duration::from_str(&text)
            .ok()
            .filter(|parsed| !text.is_empty() && !parsed.is_negative())
            .and_then(|parsed| std::time::Duration::from(parsed).as_millis().try_into().ok())
            .filter(|millis| *millis < MAX_MILLIS)
            .map(Self)
            .ok_or(InvalidDuration(text))
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

impl fmt::Display for Duration {
    /// In the largest unit that needs no fraction.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("0s"),
            millis if millis % 3_600_000 == 0 => write!(f, "{}h", millis / 3_600_000),
            millis if millis % 60_000 == 0 => write!(f, "{}m", millis / 60_000),
            millis if millis % 1000 == 0 => write!(f, "{}s", millis / 1000),
            millis => write!(f, "{millis}ms"),
        }
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": r"^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$",
            "maxLength": 32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [("0", 0), ("1h30m", 5_400_000), ("1.5s", 1500), ("250ms", 250)] {
            let duration: Duration = text.parse().unwrap();
            assert_eq!(duration.millis(), millis, "{text}");
            assert_eq!(duration.to_string().parse::<Duration>().unwrap(), duration);
        }
    }

    #[test]
    fn only_the_command_line_takes_days() {
        assert_eq!(
            ["7d", "1d12h"].map(|it| it.parse().ok()),
            [168, 36].map(|it| Some(Duration::from_hours(it)))
        );
        let error = Duration::try_from("1d".to_owned()).unwrap_err().to_string();
        assert!(error.contains("is not a duration"), "{error}");
    }

    #[test]
    fn rejects_negatives_and_bare_numbers() {
        for text in ["-5s", "-1d", "1d-5s", "1dd", "d", "30", ""] {
            let error = text.parse::<Duration>().unwrap_err().to_string();
            assert!(error.contains("is not a duration"), "{error}");
        }
    }
}
