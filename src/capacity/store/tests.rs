use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::*;
use crate::{
    api::capacity::CapacitySpec,
    engine::{CU_HOUR, CU_SECOND, Millis, Policy, Smoothing},
    metering::{Meter, PodFacts, Reading},
    prometheus::{Answer, Sample, Series},
};

/// 2027-01-15.
const START: Millis = 1_800_000_000_000;

struct NoPods;

impl PodFacts for NoPods {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Background
    }
}

/// A Capacity with the default meter, and namespaces whose names do not compress.
struct Run {
    policy: Policy,
    meters: [Meter; 1],
    namespaces: Vec<String>,
    checkpoint: Checkpoint,
    random: fastrand::Rng,
}

impl Run {
    fn new(spec: serde_json::Value, namespaces: usize) -> Self {
        let spec: CapacitySpec = serde_json::from_value(spec).unwrap();
        let (policy, mut random) = (spec.policy().unwrap(), fastrand::Rng::with_seed(1));
        let namespaces: Vec<String> =
            (0..namespaces).map(|_| (0..63).map(|_| random.digit(36)).collect()).collect();
        let mut checkpoint = Checkpoint::new(&policy, START);
        let members = namespaces.iter().map(|name| (name.clone(), 0)).collect();
        checkpoint.metering.set_members(&members, |_| None, START, START);
        Self { meters: [Meter::from(&spec.meters[0])], policy, namespaces, checkpoint, random }
    }

    /// Closes so many timepoints, in each of which the next `users` namespaces use something.
    fn use_for(&mut self, timepoints: usize, users: usize) {
        let mut names = self.namespaces.iter().cycle();
        for _ in 0..timepoints {
            for name in names.by_ref().take(users) {
                let amount = self.random.i128(CU_HOUR..100 * CU_HOUR);
                self.checkpoint.account.charge(name, Smoothing::Background, amount);
                self.checkpoint.totals.add_usage(name, "cpu", amount);
            }
            let closed = self.checkpoint.account.close(&self.policy);
            self.checkpoint.totals.add_provided(&closed, &self.policy);
        }
    }

    /// Books one timepoint of so many counters, each of which rises by one a second since `START`.
    fn book(&mut self, series: usize) {
        let (now, mut random) =
            (self.checkpoint.account.closed_until(), fastrand::Rng::with_seed(2));
        let series = self.namespaces.iter().cycle().take(series).map(|name| {
            let offset = random.f64();
            let sample = |time| Sample { time, value: offset + (time - START) as f64 / 1000.0 };
            let samples = [-45_000, -15_000, 15_000, 45_000].map(|time| now + time);
            let samples = samples.into_iter().filter(|time| *time >= START).map(sample).collect();
            Series {
                namespace: name.as_str().into(),
                identity: random.u64(..),
                samples,
                ..Series::default()
            }
        });
        let answers = vec![Arc::new(Answer::new(series.collect()))];
        let reading = Reading::of(answers, now, now + 45_000, &self.policy);
        assert_eq!(
            self.checkpoint.book(&self.policy, &self.meters, &reading, NoPods).timepoints,
            1
        );
    }

    /// As a failover does. Returns what was left out.
    fn save_and_load(&mut self) -> Option<&'static str> {
        let (record, left_out) = self.checkpoint.encode("a").unwrap();
        assert!(record.binary_data.as_ref().unwrap()["checkpoint"].0.len() <= MAX_BYTES);
        self.checkpoint = Checkpoint::decode(&record).unwrap();
        left_out
    }
}

#[test]
fn saving_and_loading_at_any_point_changes_nothing() {
    let spec = json!({
        "sku": "F2048",
        "timepoint": "10m",
        "autoscale": {"maxSku": "F8192", "dailyLimitCuHours": 20_000},
        "surgeProtection": {"rejectAbovePercent": 10, "recoverBelowPercent": 5},
        "workspaceLimit": {"percent": 1, "blockFor": "1h"},
    });
    let [mut kept, mut reloaded] = [(); 2].map(|()| Run::new(spec.clone(), 3));
    for step in 0..300 {
        assert_eq!(reloaded.save_and_load(), None);
        for run in [&mut kept, &mut reloaded] {
            run.use_for(1, step / 10 % 3 * 10);
        }
        assert_eq!(reloaded.checkpoint, kept.checkpoint, "at step {step}");
    }
}

#[test]
fn the_checkpoint_of_2000_namespaces_and_the_longest_windows_fits() {
    let spec = json!({
        "sku": "F2048",
        "smoothing": {"interactiveMax": "168h", "background": "168h"},
        "throttling": {"backgroundRejectionAfter": "168h"},
        "autoscale": {"maxSku": "F8192"},
    });
    let mut run = Run::new(spec, 2000);
    // A week, so that every timepoint of the ledger and every hour of every namespace is in use.
    run.use_for(20_160, 17);
    run.book(10_000);
    let before = run.checkpoint.clone();
    assert_eq!(run.save_and_load(), None);
    assert_eq!(run.checkpoint.metering, before.metering);
    assert_eq!(StoredCheckpoint::from(&run.checkpoint), StoredCheckpoint::from(&before));
}

#[test]
fn too_many_series_cost_only_their_cursors_and_nothing_is_charged_twice() {
    let mut run = Run::new(json!({"sku": "F2"}), 10);
    run.use_for(2, 0);
    run.book(90_000);
    assert_eq!(run.save_and_load(), Some(TRIMS[0].0));
    let before = run.checkpoint.account.total_usage();
    run.book(90_000);
    assert_eq!((run.checkpoint.account.total_usage() - before) / 90_000, 30 * CU_SECOND);
}

#[test]
fn too_many_namespaces_cost_their_rows_and_neither_debt_nor_the_sum_of_the_bill() {
    let mut run = Run::new(json!({"sku": "F2"}), 25_000);
    run.use_for(1, 25_000);
    let owed = run.checkpoint.account.outstanding();
    assert_eq!(run.save_and_load(), Some(TRIMS[2].0));
    assert_eq!(run.checkpoint.account.outstanding(), owed);
    assert_eq!(run.checkpoint.totals.usage, BTreeMap::from([("(other)".into(), vec![owed])]));
}

#[test]
fn a_timepoint_is_billed_to_the_month_that_it_starts_in() {
    let mut run = Run::new(json!({"sku": "F2"}), 0);
    let last: jiff::Timestamp = "2027-01-31T23:59:00Z".parse().unwrap();
    run.checkpoint = Checkpoint::new(&run.policy, last.as_millisecond());
    (0..3).for_each(|_| run.book(0));
    let parts = run.checkpoint.unarchived.iter().chain([&run.checkpoint.totals]);
    let parts: Vec<_> = parts.map(|it| (&*it.month, it.part, it.base / CU_SECOND)).collect();
    assert_eq!(parts, [("2027-01", 0, 120), ("2027-02", 1, 60)]);
}

#[test]
fn the_time_without_a_capacity_pays_debt_and_is_not_billed() {
    let mut run = Run::new(json!({"sku": "F1"}), 1);
    run.use_for(20, 1);
    let (mut checkpoint, month) = (run.checkpoint.clone(), 30 * 86_400_000);
    let hourly = Run::new(json!({"sku": "F1", "timepoint": "1h"}), 0).policy;
    checkpoint.resume(&hourly, checkpoint.account.closed_until() + month);
    assert_eq!(checkpoint.account.carry(), run.checkpoint.account.outstanding() - 720 * CU_HOUR);
    assert_eq!(checkpoint.unarchived, [run.checkpoint.totals]);
    assert_eq!((&*checkpoint.totals.month, checkpoint.totals.base), ("2027-02", 0));
}

#[test]
fn after_a_rollback_the_later_checkpoint_counts_and_no_totals_are_lost_or_doubled() {
    let mut run = Run::new(json!({"sku": "F1"}), 1);
    run.use_for(1, 1);
    let migrated = run.checkpoint.clone();
    run.use_for(5, 1);
    assert_eq!(later_of(run.checkpoint.clone(), migrated.clone()), run.checkpoint);
    assert_eq!(later_of(migrated, run.checkpoint.clone()), run.checkpoint);

    // The older release had no checkpoint of this Capacity, and began its own.
    let afresh = Checkpoint::new(&run.policy, START + 3_600_000);
    assert_eq!(
        later_of(run.checkpoint.clone(), afresh.clone()).unarchived,
        [run.checkpoint.totals.clone()]
    );

    // Its checkpoint had been deleted, so the one that it began has the same ledger's name.
    let mut same_name = afresh;
    same_name.totals.ledger.clone_from(&run.checkpoint.totals.ledger);
    let later = later_of(run.checkpoint.clone(), same_name);
    assert_eq!(later.unarchived[0].usage, run.checkpoint.totals.usage);
    assert_ne!(later.unarchived[0].ledger, later.totals.ledger);
}
