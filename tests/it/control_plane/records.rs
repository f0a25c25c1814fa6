//! The stored records: a Capacity that is made again, and records that vanish, are damaged, grow
//! too large or cannot be written.

use overdraft::{
    capacity::{Checkpoint, Totals},
    cluster::Record,
    engine::{CU_HOUR, CU_SECOND, Stage},
};
use serde_json::{Value, json};

use crate::support::{
    api::{Api, condition_message, path},
    assert_contains,
    objects::{self, With, marks, pod},
    process::{overdraft, stdout},
    records::{bill, month, sample, usage_in},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

/// In this month and the last, since a test may run at the turn of one.
fn billed_usage(tenant: &Tenant) -> f64 {
    let of = |month: String| {
        let output = tenant.api.overdraft(&["bill", "-o", "json", "--month", &month]).output();
        serde_json::from_slice(&output.unwrap().stdout)
            .map_or(0.0, |it| usage_in(&it, &tenant.name))
    };
    of(month(0)) + of(month(1))
}

/// An F1 pays one CU-second a second, so this time stands still while nothing is used or lost.
fn paid_at(checkpoint: &Checkpoint) -> i64 {
    checkpoint.account.closed_until() / 1000 + (checkpoint.account.outstanding() / CU_SECOND) as i64
}

/// Changes the checkpoint while the operator is stopped.
fn rewrite(stack: &Stack, tenant: &Tenant, change: impl FnOnce(&mut Checkpoint)) {
    stack.replicas.iter().for_each(|replica| assert!(replica.stop().success()));
    let mut checkpoint = tenant.checkpoint();
    change(&mut checkpoint);
    let bytes = checkpoint.encode(&tenant.name).unwrap().0.binary_data;
    tenant.api.patch(&tenant.checkpoint_path(), json!({"binaryData": bytes})).ok();
    stack.start_operator();
}

fn last_months_totals(namespace: &str) -> Totals {
    let usage = [(namespace.into(), vec![2 * CU_HOUR])].into();
    let (ledger, meters) = ("earlier".into(), vec!["load".into()]);
    Totals { ledger, month: month(1), usage, meters, ..Totals::default() }
}

#[test]
fn a_capacity_that_is_made_again_goes_on_with_its_debt_also_with_another_timepoint() {
    let tenant = Tenant::new("made-again", json!({}));
    tenant.use_at_once(36_000);
    let (spec, before) = (tenant.capacity()["spec"].take(), paid_at(&tenant.checkpoint()));
    for (earlier, timepoint) in [(0, "1s"), (1, "2s")] {
        tenant.api.delete(&path("Capacity", "", "made-again")).ok();
        wait_eq(|| marks(&tenant.namespace()), [""; 0]);
        let spec = spec.clone().with(json!({"timepoint": timepoint}));
        tenant.api.create("", &objects::capacity("made-again", spec)).ok();
        wait_eq(|| tenant.condition("Throttling"), "True/AllRejected");
        wait_eq(|| tenant.events("LedgerResumed").len(), earlier + 1);
        tenant.wait_for_timepoints(2);
        assert!((paid_at(&tenant.checkpoint()) - before).abs() <= 2 * earlier as i64);
        assert_eq!(billed_usage(&tenant), 10.0);
    }
    assert_contains(&tenant.events("LedgerResumed")[0], "which still owes 9.9");
    tenant.create(&pod("a")).refused();
    tenant.recover();
}

#[test]
fn a_backup_in_format_1_is_taken_up_by_a_capacity_with_a_new_uid() {
    let api = &Stack::shared().api;
    let backup = sample("checkpoint-1")["stored"]
        .take()
        .with(json!({"metadata": {"resourceVersion": null}}));
    let backup = api.create("overdraft", &backup).ok();
    let old = Checkpoint::decode(&serde_json::from_value(backup.clone()).unwrap()).unwrap();
    let tenant = Tenant::new("reports", json!({}));
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 90_018);
    let new = tenant.checkpoint();
    assert_eq!(paid_at(&new), paid_at(&old).max(new.account.closed_until() / 1000));
    wait_eq(|| tenant.events("LedgerResumed").len(), 1);
    assert_eq!(api.get(&path("ConfigMap", "overdraft", "checkpoint-reports-a29795ef")), backup);
}

#[test]
fn a_checkpoint_that_is_deleted_is_written_again_even_while_no_timepoint_closes() {
    let tenant = Tenant::new("vanished", json!({}));
    tenant.use_at_once(36_000);
    let before = paid_at(&tenant.checkpoint());
    assert_eq!(tenant.api.get(&tenant.checkpoint_path())["metadata"]["managedFields"], Value::Null);
    let delete = || {
        tenant.api.delete(&tenant.checkpoint_path()).ok();
        wait_until("the checkpoint", || !tenant.api.get(&tenant.checkpoint_path()).is_null());
        assert_eq!((paid_at(&tenant.checkpoint()), billed_usage(&tenant)), (before, 10.0));
    };
    delete();
    tenant.edit(json!({"meters": [{"name": "broken", "gauge": "sum(("}]}));
    wait_eq(|| tenant.condition("MetricsAvailable"), "False/BadQuery");
    delete();
}

/// The output, standard error and exit code of this month's bill.
fn bill_with_faults(api: &Api) -> (Value, String, Option<i32>) {
    let output = api.overdraft(&["bill", "-o", "json", "--month", &month(0)]).output().unwrap();
    let rows = serde_json::from_slice(&output.stdout).unwrap();
    (rows, String::from_utf8(output.stderr).unwrap(), output.status.code())
}

/// On a stack of its own, since an unreadable checkpoint makes every `bill` exit with 1.
#[test]
fn records_that_cannot_be_read_are_kept_and_named_and_disturb_no_other_capacity() {
    let stack = Stack::start("unreadable", &[]);
    let api = &stack.api;
    let [tenant, neighbour] =
        ["unreadable", "neighbour"].map(|name| Tenant::on(api, name, json!({})));
    tenant.overdraw(Stage::AllRejected);
    tenant.create(&pod("a")).refused();
    let message = |kind| condition_message(&tenant.capacity(), kind);

    let labels = json!({"metadata": {"labels": {"overdraft.dev/month": month(0)}}});
    api.create("overdraft", &json!(Totals::default().encode("unreadable").unwrap()).with(labels))
        .ok();
    for name in ["totals.unreadable", "refusals.unreadable"] {
        let path = path("ConfigMap", "overdraft", name);
        wait_until(name, || !api.get(&path).is_null());
        let newer = api.patch(&path, json!({"data": {"format": "99"}})).ok();
        wait_eq(|| tenant.condition("Recorded"), "False/RecordUnreadable");
        assert_contains(
            &message("Recorded"),
            &format!("{name}: this release does not know its format"),
        );
        let doctor =
            String::from_utf8(api.overdraft(&["doctor"]).output().unwrap().stdout).unwrap();
        assert_contains(
            &doctor,
            &format!("FAILED   records: unreadable: cannot read the ConfigMap {name}"),
        );
        tenant.create(&pod("b")).refused();
        // Longer than a replica collects refusals for.
        tenant.wait_for_timepoints(3);
        assert_eq!((api.get(&path), neighbour.condition("Recorded")), (newer, "/".into()));
        api.delete(&path).ok();
        wait_eq(|| tenant.condition("Recorded"), "True/Whole");
    }

    let path = tenant.checkpoint_path();
    let newer = api.patch(&path, json!({"data": {"format": "99"}})).ok();
    wait_eq(|| tenant.condition("Ready"), "False/CheckpointUnreadable");
    assert_contains(&message("Ready"), "does not know its format, \"99\"");
    // The leader goes on from memory, and the next cannot.
    tenant.wait_for_timepoints(1);
    tenant.create(&pod("c")).refused();
    stack.start_operator();
    wait_eq(|| marks(&tenant.namespace()), ["capacity", "stage"]);

    let damage = json!({"data": {"format": "2"}, "binaryData": {"checkpoint": "AAAA"}});
    let damaged = api.patch(&path, damage).ok();
    wait_until("the new cause", || !message("Ready").contains("format"));
    neighbour.use_at_once(3600);
    let (rows, complaint, code) = bill_with_faults(api);
    assert_eq!((usage_in(&rows, "neighbour"), code), (1.0, Some(1)));
    assert_contains(&complaint, "unreadable: cannot read the ConfigMap checkpoint.unreadable");
    assert_eq!(api.get(&path), damaged);

    api.patch(&path, json!({"binaryData": newer["binaryData"]})).ok();
    wait_eq(|| tenant.condition("Throttling"), "True/AllRejected");
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 40_000);
}

#[test]
fn a_quota_that_refuses_new_config_maps_stops_no_enforcement_and_loses_nothing() {
    let stack = Stack::start("quota", &[]);
    let (api, tenant) = (&stack.api, Tenant::on(&stack.api, "quota", json!({})));
    let create = "create quota full --hard=configmaps=0 -n overdraft";
    stdout(&mut api.kubectl(&create.split(' ').collect::<Vec<_>>()));
    let dry_run = path("ConfigMap", "overdraft", "") + "?dryRun=All";
    wait_until("the quota", || {
        api.post(&dry_run, &json!({"metadata": {"name": "a"}}))
            .body
            .to_string()
            .contains("exceeded quota")
    });

    rewrite(&stack, &tenant, |checkpoint| checkpoint.unarchived.push(last_months_totals("quota")));
    wait_eq(|| tenant.condition("Recorded"), "False/ArchiveFailed");
    assert_contains(&condition_message(&tenant.capacity(), "Recorded"), "exceeded quota: full");
    tenant.overdraw(Stage::InteractiveRejected);
    tenant.create(&pod("a")).refused();
    assert_eq!(tenant.condition("Ready"), "True/Metering");
    assert_eq!(usage_in(&bill(api, overdraft(), &month(1)), "quota"), 2.0);

    // Now not even the checkpoint can be written.
    api.delete(&tenant.checkpoint_path()).ok();
    wait_eq(|| tenant.condition("Ready"), "False/WriteFailed");
    tenant.wait_for_timepoints(2);
    tenant.create(&pod("b")).refused();
    assert_contains(&tenant.events("RefusalsNotStored").concat(), "exceeded quota: full");
    let (_, complaint, code) = bill_with_faults(api);
    assert_contains(&complaint, "may be incomplete:\n  quota: ");
    assert_eq!(code, Some(1));

    api.delete(&path("ResourceQuota", "overdraft", "full")).ok();
    wait_eq(
        || ["Ready", "Recorded"].map(|kind| tenant.condition(kind)),
        ["True/Metering", "True/Whole"],
    );
    wait_until("the part to leave the checkpoint", || tenant.checkpoint().unarchived.is_empty());
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 12_000);
    assert_eq!(usage_in(&bill(api, overdraft(), &month(1)), "quota"), 2.0);
}

#[test]
fn a_checkpoint_that_outgrows_its_config_map_is_trimmed_and_goes_on_throttling() {
    let stack = Stack::start("outgrown", &[]);
    let tenant = Tenant::on(&stack.api, "outgrown", json!({}));
    tenant.overdraw(Stage::AllRejected);
    tenant.edit(json!({"meters": [{"name": "work", "counter": "outgrown_total"}]}));
    tenant.wait_for_timepoints(1);

    // Noise takes the place of the 70,000 series that would nearly fill it.
    let mut random = fastrand::Rng::with_seed(1);
    rewrite(&stack, &tenant, |checkpoint| {
        let size =
            |it: &Checkpoint| it.encode("").unwrap().0.binary_data.unwrap()["checkpoint"].0.len();
        while let room @ 8000.. = (1 << 20) - size(checkpoint) {
            let noise = (0..room - 6000).map(|_| random.alphanumeric()).collect();
            checkpoint.overrides.forgiven.push_front(noise);
        }
        checkpoint.overrides.forgiven.push_back("last".into());
    });
    wait_eq(|| tenant.status()["lastForgivenId"].take(), "last");
    assert_eq!(tenant.condition("Recorded"), "/");

    let series = (0..1500).map(|n| format!(r#"outgrown_total{{namespace="outgrown",n="{n}"}}"#));
    series.for_each(|series| stack.exporter.set(&series, 0.0));
    wait_eq(|| tenant.condition("Recorded"), "False/CheckpointTrimmed");
    assert_contains(
        &condition_message(&tenant.capacity(), "Recorded"),
        "how far each series is charged",
    );
    tenant.create(&pod("a")).refused();

    tenant.edit(json!({"meters": [{"name": "work", "counter": "outgrown_total{n=\"0\"}"}]}));
    wait_eq(|| tenant.condition("Recorded"), "True/Whole");
    assert_eq!((tenant.events("WriteFailed").len(), tenant.events("StageChanged").len()), (0, 1));
}
