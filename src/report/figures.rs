//! Numbers, times and throttles, as people read them.

use jiff::Timestamp;

use crate::engine::{Reason, Stage};

/// To four decimals, for output that programs read.
pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

/// Whole from 100 on, with commas; below that, three digits.
pub fn number(value: f64) -> String {
    if value >= 100.0 {
        return indicatif::HumanCount(value.round() as u64).to_string();
    }
    let scale = match value {
        10.0.. => 1e1,
        1.0.. => 1e2,
        _ => 1e3,
    };
    ((value * scale).round() / scale).to_string()
}

pub fn percent_of(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

/// In its two largest units: `2 h 5 min`.
pub fn length(minutes: f64) -> String {
    let seconds = (minutes * 60.0).round() as u64;
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "min"),
        (seconds % 60, "s"),
    ];
    let largest = parts.into_iter().skip_while(|(count, _)| *count == 0).take(2);
    let shown: Vec<_> =
        largest.filter(|(count, _)| *count > 0).map(|(n, unit)| format!("{n} {unit}")).collect();
    if shown.is_empty() { "0 min".into() } else { shown.join(" ") }
}

pub fn length_between(from: Timestamp, to: Timestamp) -> String {
    length(to.duration_since(from).as_secs_f64() / 60.0)
}

/// In UTC.
pub fn instant(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn future(time: Timestamp, now: Timestamp) -> String {
    format!("{} UTC (in {})", instant(time), length_between(now, time))
}

/// The stage, or what else holds work back.
pub fn throttle_name(stage: Stage, reason: Reason) -> &'static str {
    if reason == Reason::CarryForward { stage.name() } else { reason.name() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_as_precise_as_they_are_large() {
        assert_eq!(
            [0.0, 0.0421, 2.0833, 99.96, 12_345.6].map(number),
            ["0", "0.042", "2.08", "100", "12,346"]
        );
        assert_eq!(
            [0.0, 0.5, 60.5, 125.0, 90_245.0].map(length),
            ["0 min", "30 s", "1 h", "2 h 5 min", "62 d 16 h"]
        );
    }
}
