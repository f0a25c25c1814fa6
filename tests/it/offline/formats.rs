//! Stored data opens, whole, in every later release.
//!
//! Each sample is a ConfigMap as its release encoded it, beside every value in it. Never change one.

use overdraft::{
    admission::refusals::Refusals,
    api::Capacity,
    capacity::{Checkpoint, StoredCheckpoint, Totals},
    cluster::{Record, records::FORMAT},
};
use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    objects::With,
    records::{sample, with_unknown_fields},
};

fn values_in<R: Record>(stored: &Value) -> Value {
    let record = R::decode(&serde_json::from_value(stored.clone()).unwrap()).unwrap();
    // Through text, as the sample came, because the parser may round a float differently.
    serde_json::to_string(&record).unwrap().parse().unwrap()
}

/// A field that has been added since the sample was made may have any value.
#[track_caller]
fn assert_holds(opened: Value, expected: &Value) {
    assert_eq!(opened.clone().with(json!({}).with(expected.clone())), opened);
}

#[test]
fn totals_and_refusals_of_format_1_open() {
    let (totals, refusals) = (sample("totals-1"), sample("refusals-1"));
    assert_holds(values_in::<Totals>(&totals["stored"]), &totals["values"]);
    assert_holds(values_in::<Refusals>(&refusals["stored"]), &json!({"rows": refusals["values"]}));
}

#[test]
fn a_checkpoint_of_format_1_keeps_every_value() {
    let old = sample("checkpoint-1");
    let (stored, old) = (&old["stored"], &old["values"]);
    let (account, metering) = (&old["account"], &old["metering"]);
    let (autoscaler, workspace) =
        (&account["autoscaler"], &account["workspaces"]["by_name"]["reports"]);
    let day = |day: &Value| json!({"newest_hour": day["newest_hour"], "hours": day["buckets"]});
    let (block, meters) = (&workspace["last_block"], &metering["meters"]);
    let cursor = &meters["tokens"]["cursors"]["18230236981261344349"];
    let expected = json!({
        "uid": stored["metadata"]["labels"]["overdraft.dev/capacity-uid"],
        "ledger": {
            "closed_until": account["closed_until"], "total_usage": account["total_usage"],
            "carry": account["ledger"]["carry"], "steps": account["ledger"]["steps"],
            "windows": [600, 3600, 14_400], "surging": account["surging"],
            "lag": old["lag"], "utilization": old["utilization"],
        },
        "autoscale": {
            "raised_to": 2, "resized_at": autoscaler["resized_at"],
            "day": day(&autoscaler["extra"]), "limit_reached": autoscaler["limit_reached"],
        },
        "trend": account["trend"],
        "overrides": {"was_auditing": old["was_auditing"], "forgiven": old["forgiven"], "announced": old["announced"]},
        "runs": old["traces"],
        "totals": old["totals"],
        "members": metering["members"],
        "workspaces": {"reports": {
            "day": day(&workspace["day"]),
            "block": {"until": block["until"], "hour": block["caused_by"]["hour"], "used_in_hour": block["caused_by"]["already_in_hour"]},
        }},
        "meters": {
            "load": {"expression": meters["load"]["expression"], "since": meters["load"]["since"], "series": []},
            "tokens": {
                "expression": "tokens_total", "since": meters["tokens"]["since"], "series": [18_230_236_981_261_344_349_u64.to_be_bytes()],
                "times": [cursor["time"]], "values": [cursor["value"]], "ended": [cursor["ended"]],
            },
        },
    });
    assert_holds(values_in::<StoredCheckpoint>(stored), &expected);

    // What format 1 also stored is now derived, and the engine goes on from it.
    let capacity: Capacity = serde_json::from_value(sample("capacity-v1alpha1")).unwrap();
    assert_eq!(json!(capacity.status), sample("capacity-v1alpha1")["status"]);
    let policy = capacity.spec.policy().unwrap();
    let mut opened =
        Checkpoint::decode(&serde_json::from_value(stored.clone()).unwrap()).unwrap().account;
    let owed = opened.outstanding();
    assert_eq!(
        json!(opened.loads(&policy)[0].owed - opened.carry()),
        account["ledger"]["windows"][0]["sum"]
    );
    assert_eq!(json!(opened.last_day().next().unwrap().1), workspace["day"]["total"]);
    let closed = opened.close(&policy);
    assert_eq!(json!(closed.utilization.owed), account["ledger"]["next"]);
    assert_eq!(opened.outstanding(), owed - closed.utilization.provided);
}

#[test]
fn format_2_opens_and_fields_that_it_does_not_know_change_nothing() {
    fn assert_opens<R: Record>() {
        let sample = sample(&format!("{}-2", R::KIND));
        let opened = values_in::<R>(&sample["stored"]);
        assert_eq!(values_in::<R>(&with_unknown_fields(sample["stored"].clone())), opened);
        assert_holds(opened, &sample["values"]);
    }
    assert_eq!(FORMAT, "2", "the format that is written needs samples");
    assert_opens::<StoredCheckpoint>();
    assert_opens::<Totals>();
    assert_opens::<Refusals>();
}

#[test]
fn a_record_with_any_byte_changed_or_cut_short_is_named_and_never_misread() {
    for name in ["checkpoint-1", "checkpoint-2"] {
        let whole: k8s_openapi::api::core::v1::ConfigMap =
            serde_json::from_value(sample(name)["stored"].take()).unwrap();
        let (bytes, expected) = (
            &whole.binary_data.as_ref().unwrap()["checkpoint"].0,
            Checkpoint::decode(&whole).unwrap(),
        );
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 0x10;
            for damaged in [changed, bytes[..index].to_vec()] {
                let mut record = whole.clone();
                record.binary_data =
                    Some([("checkpoint".into(), k8s_openapi::ByteString(damaged))].into());
                match Checkpoint::decode(&record) {
                    Ok(opened) => assert_eq!(opened, expected),
                    Err(error) => {
                        assert_contains(&error.to_string(), "cannot read the ConfigMap checkpoint")
                    }
                }
            }
        }
    }
}
