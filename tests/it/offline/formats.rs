//! Stored data opens, whole, in every later release.
//!
//! Each sample is a ConfigMap that an operator wrote, beside every value in it. Never change one.

use overdraft::{
    admission::refusals::Refusals,
    capacity::{Checkpoint, Totals},
    cluster::Record,
};
use serde_json::{Value, json};

use crate::support::process::ROOT;

fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{ROOT}/tests/formats/{name}.json")).unwrap())
        .unwrap()
}

fn assert_opens<R: Record>(format: &str) -> R {
    let sample = sample(&format!("{}-{format}", R::KIND));
    let record = R::decode(&serde_json::from_value(sample["stored"].clone()).unwrap()).unwrap();
    // Through text, as the sample came, because the parser may round a float differently.
    assert_eq!(serde_json::to_string(&record).unwrap().parse::<Value>().unwrap(), sample["values"]);
    record
}

#[test]
fn format_1_opens() {
    assert_opens::<Totals>("1");
    assert_opens::<Refusals>("1");
    let mut checkpoint = assert_opens::<Checkpoint>("1");

    let capacity: overdraft::api::Capacity =
        serde_json::from_value(sample("capacity-v1alpha1")).unwrap();
    assert_eq!(json!(capacity.status), sample("capacity-v1alpha1")["status"]);
    let owed = checkpoint.account.outstanding();
    let closed = checkpoint.account.close(&capacity.spec.policy().unwrap());
    assert_eq!(checkpoint.account.outstanding(), owed - closed.utilization.provided);
}

#[test]
fn the_formats_that_are_written_have_samples() {
    assert_opens::<Checkpoint>(Checkpoint::FORMAT);
    assert_opens::<Totals>(Totals::FORMAT);
    assert_opens::<Refusals>(Refusals::FORMAT);
}
