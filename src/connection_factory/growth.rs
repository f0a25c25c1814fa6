//! Whether a backlog goes on growing past its ceiling, and why. It does no I/O.

use crate::engine::Millis;

/// The least time between two samples. It takes three to show a trend.
const SPACING: Millis = 10_000;
/// The length and the count of messages are not read at the same moment.
const TOLERANCE: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub at: Millis,
    pub length: f64,
    /// A running count of the messages that the gateways have passed on, if all of them report and
    /// the length counts messages too.
    pub passed: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trend {
    /// At or below the ceiling, or falling.
    Bounded,
    /// Above the ceiling, and neither rising nor falling steadily.
    Unclear,
    Growing(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Bypassed,
    ProducersNotSlowed,
    SlowConsumers,
    Unknown,
}

impl Cause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Bypassed => "Bypassed",
            Self::ProducersNotSlowed => "ProducersNotSlowed",
            Self::SlowConsumers => "SlowConsumers",
            Self::Unknown => "Growing",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Bypassed => {
                "It grows by more than the gateway counts, so producers bypass the gateway, or use \
                 commands that do not count as messages"
            }
            Self::ProducersNotSlowed => {
                "Some producers cannot be slowed; the condition ProducersSlowed says which"
            }
            Self::SlowConsumers => {
                "The consumers have stopped, or take less than the slowed producers still send"
            }
            Self::Unknown => {
                "The consumers are too slow, or producers bypass the gateway, wait for no answer, \
                 or use commands that do not count as messages"
            }
        }
    }
}

/// The last three samples since the length passed the ceiling.
#[derive(Default)]
pub struct Growth(Vec<Sample>);

impl Growth {
    /// `some_are_not_slowed` is whether there are producers that pacing does not reach.
    pub fn judge(&mut self, sample: Sample, ceiling: f64, some_are_not_slowed: bool) -> Trend {
        if sample.length <= ceiling {
            self.0.clear();
            return Trend::Bounded;
        }
        // A metric stands still between two scrapes, which says nothing of its trend.
        let is_news =
            |last: &Sample| sample.at - last.at >= SPACING && sample.length != last.length;
        if self.0.last().is_none_or(is_news) {
            self.0.push(sample);
            self.0.drain(..self.0.len().saturating_sub(3));
        }
        match self.0[..] {
            [first, second, third]
                if first.length < second.length && second.length < third.length =>
            {
                Trend::Growing(cause(first, third, some_are_not_slowed))
            }
            [first, second, third]
                if first.length > second.length && second.length > third.length =>
            {
                Trend::Bounded
            }
            _ => Trend::Unclear,
        }
    }
}

fn cause(from: Sample, to: Sample, some_are_not_slowed: bool) -> Cause {
    let passed = from.passed.zip(to.passed).map(|(from, to)| to.saturating_sub(from) as f64);
    match passed {
        Some(passed) if to.length - from.length > passed * TOLERANCE => Cause::Bypassed,
        _ if some_are_not_slowed => Cause::ProducersNotSlowed,
        Some(_) => Cause::SlowConsumers,
        None => Cause::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::{Cause::*, Trend::*, *};

    /// With a ceiling of 100, a sample every 10 s, and `rate` messages passed between two.
    fn trends(lengths: &[u32], rate: Option<u64>, some_are_not_slowed: bool) -> Vec<Trend> {
        let mut growth = Growth::default();
        let judge = |(step, length): (u32, &u32)| {
            let passed = rate.map(|rate| rate * u64::from(step));
            let sample =
                Sample { at: Millis::from(step) * 10_000, length: (*length).into(), passed };
            growth.judge(sample, 100.0, some_are_not_slowed)
        };
        (0..).zip(lengths).map(judge).collect()
    }

    #[test]
    fn steady_growth_past_the_ceiling_is_unbounded_until_the_length_falls() {
        let slow = Growing(SlowConsumers);
        assert_eq!(
            trends(&[10, 50, 100, 110, 120, 130, 130, 125, 120, 90], Some(10), false),
            [Bounded, Bounded, Bounded, Unclear, Unclear, slow, slow, Unclear, Bounded, Bounded]
        );
    }

    #[test]
    fn a_burst_or_a_wobble_above_the_ceiling_is_no_growth() {
        for lengths in
            [[0, 900, 900, 900, 900], [110, 120, 110, 120, 110], [110, 120, 90, 130, 140]]
        {
            let trends = trends(&lengths, Some(10), false);
            assert!(!trends.iter().any(|it| matches!(it, Growing(_))), "{lengths:?}");
        }
    }

    #[test]
    fn a_rise_of_a_few_seconds_is_no_growth() {
        let mut growth = Growth::default();
        for second in 0..20 {
            let sample = Sample { at: second * 1000, length: 101.0 + second as f64, passed: None };
            assert_eq!(growth.judge(sample, 100.0, false), Unclear);
        }
    }

    #[test]
    fn a_metric_that_is_scraped_seldom_still_shows_growth() {
        let lengths = [110, 110, 110, 140, 140, 140, 170];
        assert_eq!(trends(&lengths, Some(10), false)[6], Growing(SlowConsumers));
    }

    #[test]
    fn the_cause_follows_from_what_the_gateways_passed_on_and_could_not_slow() {
        for (rate, some_are_not_slowed, cause) in [
            (Some(1000), false, SlowConsumers),
            (Some(100), true, ProducersNotSlowed),
            (Some(10), true, Bypassed),
            (Some(0), false, Bypassed),
            (None, true, ProducersNotSlowed),
            (None, false, Unknown),
        ] {
            assert_eq!(trends(&[200, 300, 400], rate, some_are_not_slowed)[2], Growing(cause));
        }
    }
}
