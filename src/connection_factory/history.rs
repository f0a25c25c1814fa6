//! What can only be told from several readings of the backlog and the replicas. It does no I/O.

use std::collections::BTreeMap;

use super::{
    backlog::Backlog,
    growth::{Growth, Sample, Trend},
    replicas::Replicas,
};
use crate::{
    api::connection_factory::{Measure, NotSlowedReason, Thresholds},
    engine::Millis,
};

/// Replicas may arm and disarm every few seconds. Following that would be a write and an Event each.
const SHOWN_ARMED_FOR: Millis = 30_000;

/// All that is known of a factory's traffic in one round.
pub struct Observation<'a> {
    pub backlog: &'a Backlog,
    pub replicas: &'a Replicas,
    /// The measure by which a replica has armed itself lately.
    pub self_armed_by: Option<Measure>,
    /// Of each measure that can be read.
    pub trends: Vec<(Measure, Trend)>,
}

#[derive(Default)]
pub struct History {
    last_self_armed: Option<(Measure, Millis)>,
    /// Each pod's last count of messages.
    counts: BTreeMap<Box<str>, u64>,
    /// The sum of their increases, which does not fall when a pod goes.
    passed: u64,
    growth: [Growth; 2],
}

impl History {
    pub fn observe<'a>(
        &mut self,
        thresholds: &Thresholds,
        backlog: &'a Backlog,
        replicas: &'a Replicas,
        now: Millis,
    ) -> Observation<'a> {
        let armed_now = replicas.each(|it| Some((it.armed_by?, now))).next();
        self.last_self_armed =
            armed_now.or(self.last_self_armed.filter(|(_, at)| now - at < SHOWN_ARMED_FOR));
        let passed = self.count_passed(replicas);
        // Producers that are answered after maxWait are slowed, only not enough.
        let some_are_not_slowed =
            replicas.not_slowed().iter().any(|it| it.reason != NotSlowedReason::MaxWait);
        let trends = thresholds.iter().filter_map(|(measure, threshold)| {
            let length = match (&threshold.metric, measure) {
                (Some(_), _) => backlog.values[measure as usize],
                (None, Measure::Messages) => {
                    replicas.each(|it| it.length).max().map(|it| it as f64)
                }
                (None, Measure::Bytes) => None,
            }?;
            let passed = passed.filter(|_| measure == Measure::Messages);
            let (growth, sample) =
                (&mut self.growth[measure as usize], Sample { at: now, length, passed });
            Some((measure, growth.judge(sample, threshold.ceiling(), some_are_not_slowed)))
        });
        Observation {
            backlog,
            replicas,
            trends: trends.collect(),
            self_armed_by: self.last_self_armed.map(|(measure, _)| measure),
        }
    }

    /// `None` unless every replica reports.
    fn count_passed(&mut self, replicas: &Replicas) -> Option<u64> {
        let counts = replicas.reports.iter().map(|(pod, report)| (pod.clone(), report.messages));
        let before = std::mem::replace(&mut self.counts, counts.collect());
        for (pod, count) in &self.counts {
            let increase = before.get(pod).map_or(0, |before| count.saturating_sub(*before));
            self.passed = self.passed.saturating_add(increase);
        }
        (replicas.silence.is_none() && !replicas.reports.is_empty()).then_some(self.passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::connection_factory::GatewayReport, connection_factory::growth::Cause};

    fn thresholds() -> Thresholds {
        serde_saphyr::from_str("{messages: {queue: tasks, high: 50, low: 10}}").unwrap()
    }

    #[test]
    fn a_replica_that_arms_now_and_then_is_shown_armed_throughout() {
        let (mut history, backlog) = (History::default(), Backlog::default());
        let shown = [(0, false), (5, true), (10, false), (30, true), (55, false), (60, false)].map(
            |(second, is_armed)| {
                let armed_by = is_armed.then_some(Measure::Messages);
                let report = GatewayReport { armed_by, ..GatewayReport::default() };
                let replicas = Replicas { reports: [("a".into(), report)].into(), silence: None };
                let seen = history.observe(&thresholds(), &backlog, &replicas, second * 1000);
                seen.self_armed_by.is_some()
            },
        );
        assert_eq!(shown, [false, true, true, true, true, false]);
    }

    #[test]
    fn a_pod_that_is_replaced_does_not_make_growth_look_like_a_bypass() {
        let (mut history, backlog) = (History::default(), Backlog::default());
        let [.., last] =
            [(0, "old", 9000), (1, "new", 0), (2, "new", 40)].map(|(step, pod, sent)| {
                let length = Some(200 + step * 100);
                let report =
                    |messages| GatewayReport { length, messages, ..GatewayReport::default() };
                let reports = [("a".into(), report(step * 80)), (pod.into(), report(sent))].into();
                let replicas = Replicas { reports, silence: None };
                history.observe(&thresholds(), &backlog, &replicas, step as Millis * 10_000).trends
            });
        assert_eq!(last, [(Measure::Messages, Trend::Growing(Cause::SlowConsumers))]);
    }
}
