//! Faults in samples, and short pods: what the real Prometheus and kubelet cannot be made to give
//! on demand. `tests/it` covers the rest against the real ones.

mod reader;
mod reserved;

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::*;
use crate::{
    api::capacity::{self, CapacitySpec},
    engine::{Account, Millis, Policy, Sku, Smoothing, cu_seconds},
    prometheus::{Answer, Sample, Series},
};

/// Times are seconds after this.
const START: Millis = 1_800_000_000_000;

#[derive(Default)]
struct Facts {
    runs: Vec<Run>,
    ended: Option<Millis>,
}

impl PodFacts for Facts {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Interactive
    }

    fn ended(&self, _: &str, _: &str) -> Option<Millis> {
        self.ended
    }

    fn each_run<'a>(&'a self, _: &str, visit: &mut dyn FnMut(&'a str, &'a str, Run)) {
        self.runs.iter().for_each(|run| visit("p", "c", *run));
    }
}

fn at(seconds: i64) -> Millis {
    START + seconds * 1000
}

struct Rig {
    meters: [Meter; 1],
    policy: Policy,
    account: Account,
    metering: Metering,
    facts: Facts,
    anomalies: MeterAnomalies,
    fault: Option<&'static str>,
}

impl Rig {
    fn new(meter: serde_json::Value) -> Self {
        let meter: capacity::Meter = serde_json::from_value(meter).unwrap();
        let policy = CapacitySpec::new(Sku::new(1)).policy().unwrap();
        let mut metering = Metering::default();
        metering.set_members(&BTreeMap::from([("a".into(), 0)]), |_| None, START, START);
        let (account, facts, anomalies) =
            (Account::new(&policy, START), Facts::default(), MeterAnomalies::default());
        Self {
            meters: [Meter::from(&meter)],
            policy,
            account,
            metering,
            facts,
            anomalies,
            fault: None,
        }
    }

    fn counter() -> Self {
        Self::new(json!({"name": "m", "counter": "c_total"}))
    }

    fn cpu(started: i64, finished: Option<i64>) -> Self {
        let facts = Facts {
            runs: vec![Run { started: at(started), finished: finished.map(at), ..Run::default() }],
            ended: None,
        };
        Self { facts, ..Self::new(json!({"name": "m", "preset": "CpuUsage"})) }
    }

    /// Shows one series at `now`, and returns the usage of each timepoint that then closes.
    fn read(&mut self, now: i64, samples: &[(i64, f64)]) -> Vec<f64> {
        let samples: Vec<Sample> =
            samples.iter().map(|&(time, value)| Sample { time: at(time), value }).collect();
        let series = Series {
            namespace: "a".into(),
            pod: "p".into(),
            container: "c".into(),
            samples,
            ..Series::default()
        };
        let answer = Arc::new(Answer::new(
            Some(series).filter(|it| !it.samples.is_empty()).into_iter().collect(),
        ));
        let reading = Reading::of(vec![answer], self.account.closed_until(), at(now), &self.policy);
        let mut batch = Batch::new(&self.meters, &reading, &mut self.metering, &self.facts);
        let closed =
            std::iter::from_fn(|| batch.close_next(&mut self.account, &self.policy, |_| {}));
        let usage = closed.map(|closed| cu_seconds(closed.usage)).collect();
        self.fault = batch.faults().pop().map(|fault| fault.error.reason());
        self.anomalies = batch.finish(self.account.closed_until()).remove(0).1;
        usage
    }

    /// Charges a counter that is sampled every 10 s, until all has settled.
    fn total_of(&mut self, values: &[f64]) -> f64 {
        let samples: Vec<(i64, f64)> = (0..).step_by(10).zip(values.iter().copied()).collect();
        self.read(600, &samples).iter().sum()
    }
}

#[test]
fn a_timepoint_waits_for_a_sample_after_its_end_and_takes_its_share() {
    let mut rig = Rig::counter();
    assert_eq!(rig.read(35, &[(-5, 100.0), (25, 130.0)]), [0.0; 0]);
    assert_eq!(rig.read(50, &[(-5, 100.0), (25, 130.0), (45, 170.0)]), [35.0]);
    assert_eq!(rig.read(80, &[(25, 130.0), (45, 170.0), (60, 170.0)]), [30.0]);
}

#[test]
fn usage_that_comes_after_settle_is_booked_later() {
    let mut rig = Rig::counter();
    assert_eq!(rig.read(149, &[(0, 0.0), (10, 10.0)]), [0.0; 0]);
    assert_eq!(rig.read(150, &[(0, 0.0), (10, 10.0)]), [10.0]);
    assert_eq!(rig.read(160, &[(10, 10.0), (30, 30.0), (60, 60.0)]), [50.0]);
}

#[test]
fn unsound_values_are_dropped_and_later_samples_count() {
    for odd in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -5.0, 0.0, 1005.0, 1e15] {
        let mut rig = Rig::counter();
        assert_eq!(rig.total_of(&[1000.0, 1010.0, odd, 1030.0, 1040.0]), 40.0, "{odd}");
        assert_eq!(rig.anomalies.dropped_samples, 1, "{odd}");
    }
}

#[test]
fn a_reset_counts_from_zero_and_a_lasting_leap_counts_nothing() {
    assert_eq!(Rig::counter().total_of(&[1000.0, 1010.0, 4.0, 14.0]), 24.0);
    assert_eq!(Rig::counter().total_of(&[0.0, 10.0, 1e12, 1e12 + 10.0]), 20.0);
}

#[test]
fn a_glitch_is_judged_the_same_when_it_is_the_newest_sample() {
    let mut rig = Rig::counter();
    assert_eq!(rig.read(45, &[(0, 1000.0), (30, 1030.0), (40, 0.0)]), [30.0]);
    assert_eq!(rig.read(65, &[(30, 1030.0), (40, 0.0), (60, 1060.0)]), [30.0]);
}

#[test]
fn a_new_container_counts_from_zero_and_its_tail_to_its_finish() {
    let mut rig = Rig::cpu(5, Some(50));
    assert_eq!(rig.read(70, &[(20, 30.0), (35, 60.0)]), [50.0, 40.0]);
    assert_eq!(
        rig.read(100, &[(20, 30.0), (35, 60.0), (48, 87.0)]),
        [0.0],
        "the tail is charged once"
    );
}

#[test]
fn an_old_container_is_not_charged_its_life_when_its_series_appears() {
    let mut rig = Rig::cpu(-86_400, None);
    assert_eq!(rig.read(40, &[(15, 80_000.0), (30, 80_015.0)]), [15.0]);
}

#[test]
fn a_container_that_began_before_the_capacity_is_charged_from_then() {
    assert_eq!(Rig::cpu(-30, None).read(40, &[(30, 60.0)]), [30.0]);
}

#[test]
fn no_series_for_a_running_pod_is_missing_data_and_not_idleness() {
    let mut rig = Rig::cpu(-600, None);
    assert_eq!((rig.read(600, &[]), rig.fault), (vec![], Some("NoSeries")));
    let mut rig = Rig::counter();
    assert_eq!((rig.read(60, &[]), rig.fault), (vec![0.0, 0.0], None));
}

#[test]
fn containers_that_were_never_scraped_are_reported() {
    let mut rig = Rig::cpu(0, Some(10));
    assert_eq!(rig.read(40, &[]), [0.0]);
    assert_eq!(rig.anomalies.unmeasured_time, 10_000);
}

#[test]
fn a_gauge_is_not_charged_after_its_pod_has_ended() {
    let mut rig = Rig::new(json!({"name": "m", "preset": "MemoryUsage"}));
    rig.facts.ended = Some(at(40));
    assert_eq!(
        rig.read(95, &[15, 30, 45, 60, 75, 90].map(|time| (time, 2.0 * (1 << 30) as f64))),
        [60.0, 20.0, 0.0]
    );
}

#[test]
fn a_namespace_that_leaves_is_charged_until_then() {
    let mut rig = Rig::counter();
    rig.metering.set_members(&BTreeMap::new(), |_| Some(at(40)), START, at(55));
    assert_eq!(rig.read(95, &[(0, 0.0), (90, 90.0)]), [30.0, 10.0, 0.0]);
}
