use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::{Checkpoint, Totals, checkpoint::MAX_BYTES, round::Ticks};
use crate::{
    api::capacity::CapacitySpec,
    cluster::Record,
    engine::{CU_HOUR, CU_SECOND, Millis, Smoothing},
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

#[test]
fn the_checkpoint_of_2000_namespaces_and_the_longest_windows_fits() {
    let spec: CapacitySpec = serde_json::from_value(json!({
        "sku": "F2048",
        "smoothing": {"interactiveMax": "168h", "background": "168h"},
        "throttling": {"backgroundRejectionAfter": "168h"},
        "autoscale": {"maxSku": "F8192"},
        "workspaceLimit": {"percent": 1},
    }))
    .unwrap();
    let (policy, mut random) = (spec.policy().unwrap(), fastrand::Rng::with_seed(1));
    let names: Vec<String> =
        (0..2000).map(|_| (0..63).map(|_| random.digit(36)).collect()).collect();
    let mut checkpoint = Checkpoint::new(&policy, START);
    let members: BTreeMap<String, Millis> = names.iter().map(|name| (name.clone(), 0)).collect();
    checkpoint.metering.set_members(&members, |_| None, START, START);

    // A week, so that every timepoint of the ledger and every hour of every namespace is in use.
    for name in names.iter().cycle().take(20_160 * 17).collect::<Vec<_>>().chunks(17) {
        for name in name {
            let amount = random.i128(CU_HOUR..100 * CU_HOUR);
            checkpoint.account.charge(name, Smoothing::Background, amount);
            checkpoint.totals.add_usage(name, "cpu", amount);
        }
        checkpoint
            .account
            .close(&crate::engine::Policy { workspace_limit: None, ..policy.clone() });
    }
    // Then five containers in each.
    let now = checkpoint.account.closed_until();
    let series = names.iter().cycle().take(10_000).map(|name| Series {
        namespace: name.as_str().into(),
        identity: random.u64(..),
        samples: [0, 30_000]
            .map(|time| Sample { time: now + time, value: random.f64() + time as f64 })
            .into(),
        ..Series::default()
    });
    let reading =
        Reading::of(vec![Arc::new(Answer::new(series.collect()))], now, now + 30_000, &policy);
    assert_eq!(
        checkpoint.book(&policy, &[Meter::from(&spec.meters[0])], &reading, NoPods).timepoints,
        1
    );

    let encoded = checkpoint.encode("large", "0-0").unwrap();
    let size = encoded.binary_data.as_ref().unwrap()["checkpoint"].0.len();
    assert!(size <= MAX_BYTES, "{size} bytes");
    assert_eq!(Checkpoint::decode(&encoded).unwrap(), checkpoint);
}

#[test]
fn a_timepoint_is_billed_to_the_month_that_it_starts_in() {
    let policy = CapacitySpec::new("F2".parse().unwrap()).policy().unwrap();
    let last: jiff::Timestamp = "2027-01-31T23:59:00Z".parse().unwrap();
    let Checkpoint { mut account, mut totals, .. } =
        Checkpoint::new(&policy, last.as_millisecond());
    let sealed: Vec<Option<Totals>> =
        (0..3).map(|_| totals.close(&account.close(&policy), &policy)).collect();
    let january = Totals { month: "2027-01".into(), base: 120 * CU_SECOND, ..Totals::default() };
    assert_eq!(sealed, [None, Some(january), None]);
    assert_eq!((totals.month.as_str(), totals.part, totals.base), ("2027-02", 1, 60 * CU_SECOND));
}

#[test]
fn prometheus_is_read_two_thirds_into_each_timepoint() {
    let ticks = Ticks::new(30_000);
    assert_eq!(
        [19_999, 20_000, 49_999].map(|time| ticks.latest(START + time) - START),
        [-10_000, 20_000, 20_000]
    );
    assert_eq!(Ticks::new(3_600_000).period, 30_000);
}
