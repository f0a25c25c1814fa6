//! How long raw samples show pods to have been quiet.

use std::collections::HashMap;

use crate::{
    api::dehydration::Activity,
    engine::Millis,
    prometheus::{Answer, Query, Sample, Series, selector},
};

/// Holds two samples even at a scrape interval of 2 min.
const WINDOW: Millis = 300_000;
/// How late a sample may be on top of two intervals, for remote writes and cAdvisor's own clock.
const SLACK: Millis = 10_000;

/// One sign of use, followed from one read to the next.
pub struct Signal {
    pub spec: Activity,
    /// By the identity of a series.
    runs: HashMap<u64, Quiet>,
    pods: HashMap<Box<str>, PodSignal>,
}

/// A stretch without use, from one sample to another. It is empty if the last sample showed use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quiet {
    pub from: Millis,
    pub until: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unknown {
    Absent,
    Stale,
}

#[derive(Clone, Copy)]
struct PodSignal {
    quiet: Quiet,
    is_fresh: bool,
}

impl Quiet {
    /// The time in which both were quiet.
    pub fn and(self, other: Self) -> Self {
        Self { from: self.from.max(other.from), until: self.until.min(other.until) }
    }

    pub fn length(self) -> Millis {
        (self.until - self.from).max(0)
    }
}

impl Signal {
    pub fn new(spec: Activity) -> Self {
        Self { spec, runs: HashMap::new(), pods: HashMap::new() }
    }

    pub fn metric(&self) -> &str {
        let named = self.spec.counter.as_deref().or(self.spec.gauge.as_deref());
        named.unwrap_or("container_cpu_usage_seconds_total")
    }

    pub fn query(&self, namespace: &str, at: Millis) -> Query {
        let labels = self.spec.match_labels.iter().map(|(name, value)| (&**name, &**value));
        let series = selector(self.metric(), namespace, labels);
        Query::Instant { expression: format!("{series}[{WINDOW}ms]"), at }
    }

    /// Takes in the answer to `query`.
    pub fn read(&mut self, answer: &Answer, at: Millis) {
        let earlier = std::mem::take(&mut self.runs);
        self.pods.clear();
        let mut last_seen_busy = Vec::new();
        for series in answer.series() {
            // cAdvisor also has series for the pod's own cgroup and its sandbox, which are no containers.
            if self.spec.cpu_below.is_some() && matches!(&*series.container, "" | "POD") {
                continue;
            }
            let Some(quiet) = self.last_run(series, earlier.get(&series.identity)) else {
                continue;
            };
            self.runs.insert(series.identity, quiet);
            let gaps = series.samples.windows(2).map(|pair| pair[1].time - pair[0].time);
            // The median, or one outage of Prometheus would make old samples pass for fresh.
            let mut gaps: Vec<Millis> = gaps.collect();
            gaps.sort_unstable();
            let interval = gaps.get(gaps.len().saturating_sub(1) / 2).copied().unwrap_or(WINDOW);
            let is_fresh = at - quiet.until <= 2 * interval + SLACK;
            if !is_fresh
                && self.spec.gauge.is_some()
                && series.samples.last().is_some_and(|last| last.value != 0.0)
            {
                last_seen_busy.push(&series.pod);
            }
            // A series that has ended, as at a container's restart, does not hold the others back.
            let pod = self.pods.entry(series.pod.clone()).or_insert(PodSignal { quiet, is_fresh });
            pod.quiet.from = pod.quiet.from.max(quiet.from);
            pod.quiet.until = pod.quiet.until.max(quiet.until);
            pod.is_fresh |= is_fresh;
        }
        for pod in last_seen_busy {
            self.pods.entry(pod.clone()).and_modify(|pod| pod.is_fresh = false);
        }
    }

    pub fn of_pod(&self, pod: &str) -> Result<Quiet, Unknown> {
        let signal = self.pods.get(pod).ok_or(Unknown::Absent)?;
        signal.is_fresh.then_some(signal.quiet).ok_or(Unknown::Stale)
    }

    fn last_run(&self, series: &Series, earlier: Option<&Quiet>) -> Option<Quiet> {
        let samples = &series.samples;
        let quiet_pairs = samples.windows(2).rev().take_while(|it| self.is_quiet(it[0], it[1]));
        let start = samples.len().checked_sub(1 + quiet_pairs.count())?;
        let (from, until) = (samples[start].time, samples.last()?.time);
        // A run that fills the window goes on from the last read's, if the two overlap.
        let earlier = earlier.filter(|earlier| start == 0 && earlier.until >= from);
        Some(Quiet { from: earlier.map_or(from, |earlier| earlier.from), until })
    }

    /// NaN is never quiet, and neither is a counter's reset.
    fn is_quiet(&self, before: Sample, after: Sample) -> bool {
        match (&self.spec.gauge, self.spec.cpu_below) {
            (Some(_), _) => before.value == 0.0 && after.value == 0.0,
            (None, Some(limit)) => {
                let cores =
                    (after.value - before.value) * 1000.0 / (after.time - before.time) as f64;
                (0.0..limit.value()).contains(&cores)
            }
            (None, None) => after.value - before.value == 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signal(yaml: &str) -> Signal {
        Signal::new(serde_saphyr::from_str(yaml).unwrap())
    }

    /// One sample every 10 s, from `first` s.
    fn series(identity: u64, first: i64, values: &[f64]) -> Series {
        let times = (0..).map(|index| (first + 10 * index) * 1000);
        let samples = times.zip(values).map(|(time, &value)| Sample { time, value }).collect();
        Series { pod: "a".into(), container: "main".into(), identity, samples, ..Series::default() }
    }

    fn seconds_quiet(signal: &mut Signal, at: i64, all: Vec<Series>) -> Result<i64, Unknown> {
        signal.read(&Answer::new(all), at * 1000);
        signal.of_pod("a").map(|quiet| quiet.length() / 1000)
    }

    #[test]
    fn counts_from_the_first_sample_after_the_last_use() {
        let (nan, inf) = (f64::NAN, f64::INFINITY);
        let cases = [
            ("counter: a", [5.0, 7.0, 7.0, 7.0], 20),
            ("counter: a", [7.0, 7.0, 7.0, 8.0], 0),
            ("counter: a", [7.0, 7.0, 0.0, 0.0], 10),
            ("counter: a", [nan; 4], 0),
            ("counter: a", [inf; 4], 0),
            ("gauge: a", [0.0, 2.0, 0.0, 0.0], 10),
            ("gauge: a", [1.0; 4], 0),
            ("gauge: a", [0.0, 0.0, 0.0, nan], 0),
            ("cpuBelow: 10m", [1.0, 1.2, 1.25, 1.3], 20),
            ("cpuBelow: 10m", [1.0, 1.0, 1.0, 0.0], 0),
        ];
        for (yaml, values, expected) in cases {
            let quiet = seconds_quiet(&mut signal(yaml), 30, vec![series(1, 0, &values)]);
            assert_eq!(quiet, Ok(expected), "{yaml}: {values:?}");
        }
    }

    #[test]
    fn one_sample_shows_nothing_and_no_sample_is_not_quiet() {
        let mut gauge = signal("gauge: a");
        assert_eq!(seconds_quiet(&mut gauge, 100, vec![series(1, 0, &[0.0])]), Ok(0));
        assert_eq!(seconds_quiet(&mut gauge, 40, vec![series(1, 0, &[0.0; 2])]), Ok(10));
        assert_eq!(
            seconds_quiet(&mut gauge, 41, vec![series(1, 0, &[0.0; 2])]),
            Err(Unknown::Stale)
        );
        assert_eq!(seconds_quiet(&mut gauge, 41, vec![]), Err(Unknown::Absent));
    }

    #[test]
    fn neither_an_earlier_outage_nor_a_fresh_neighbour_makes_a_stale_series_fresh() {
        let mut with_outage = series(1, 0, &[0.0; 4]);
        with_outage.samples[0].time -= 120_000;
        assert_eq!(
            seconds_quiet(&mut signal("gauge: a"), 100, vec![with_outage]),
            Err(Unknown::Stale)
        );
        let both = vec![series(1, 0, &[0.0; 10]), series(2, 0, &[3.0; 2])];
        assert_eq!(seconds_quiet(&mut signal("gauge: a"), 90, both), Err(Unknown::Stale));
    }

    #[test]
    fn a_run_outlasts_the_window_but_not_a_gap_between_reads() {
        let mut counter = signal("counter: a");
        let mut read =
            |first| seconds_quiet(&mut counter, first + 20, vec![series(1, first, &[3.0; 3])]);
        assert_eq!([read(0), read(20), read(40), read(70)], [Ok(20), Ok(40), Ok(60), Ok(20)]);
    }

    #[test]
    fn a_new_series_is_use_and_an_ended_one_is_not() {
        let all = vec![series(1, 0, &[3.0; 10]), series(2, 70, &[1.0; 3]), series(3, 0, &[1.0; 2])];
        assert_eq!(seconds_quiet(&mut signal("counter: a"), 90, all), Ok(20));
    }
}
