//! Two tenants in one of Kueue's queues, of which one is throttled.

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    kueue::{GATE, Kueue},
    objects::{With, is_gated, job, marks, owned_by, pod},
    process::stdout,
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

fn is_held(workload: &Value) -> bool {
    workload["spec"]["active"] == false && marks(workload) == ["held"]
}

fn is_untouched(workload: &Value) -> bool {
    workload["spec"]["active"] == true && marks(workload).is_empty()
}

/// One test, because its steps follow one queue. Kueue is installed after the operator has started.
#[test]
fn a_throttled_tenants_queued_work_takes_no_quota_and_starts_after_the_recovery() {
    let stack = Stack::start("kueue", &[]);
    let [debtor, other] = ["debtor", "other"].map(|name| Tenant::on(&stack.api, name, json!({})));
    let kueue = Kueue::install(&stack.api, 2);
    let workload = |name| debtor.get("Workload", name);

    kueue.submit_job(&debtor, "preempted");
    kueue.submit_job(&debtor, "reserved");
    assert_eq!(kueue.reserve(), ["preempted", "reserved"]);
    kueue.start(&debtor, "Job", "preempted");
    kueue.submit_job(&debtor, "queued-before");
    kueue.submit_job(&debtor, "switched-off");
    debtor.patch("Workload", "switched-off", json!({"spec": {"active": false}})).ok();
    debtor.overdraw(Stage::AllRejected);

    wait_until("the sweep", || is_held(&workload("queued-before")));
    assert!(is_held(&kueue.submit_job(&debtor, "queued-during")));
    assert!(is_held(&kueue.submit_pod(&debtor, "pod")));
    for name in ["queued-before", "queued-during"] {
        let events = || debtor.api.events("debtor", name, "HeldByCapacity");
        wait_eq(|| events().len(), 1);
        assert_contains(&events()[0], "Held: capacity \"debtor\" has used ");
    }
    nobody_else_starts_what_is_held(&debtor);
    what_has_had_quota_goes_on(&kueue, &debtor);

    kueue.submit_job(&other, "neighbour");
    assert_eq!(kueue.reserve(), ["neighbour"]);
    kueue.start(&other, "Job", "neighbour");
    kueue.finish(&other, "neighbour");

    debtor.recover();
    for name in ["queued-before", "queued-during", "pod"] {
        wait_until("the reactivation", || is_untouched(&workload(name)));
    }
    assert_eq!(workload("switched-off")["spec"]["active"], false);
    wait_until("the pod's gate to go", || !is_gated(&debtor.get("Pod", "pod")));
    debtor.api.delete(&debtor.path("Workload", "queued-during")).ok();
    assert_eq!(kueue.reserve(), ["pod", "queued-before"]);
    debtor.overdraw(Stage::AllRejected);
    kueue.start(&debtor, "Job", "queued-before");
    kueue.start(&debtor, "Pod", "pod");

    assert!(is_held(&kueue.submit_job(&debtor, "left-behind")));
    assert!(stack.replicas.iter().all(|replica| replica.stop().success()));
    let released = stdout(&mut stack.api.overdraft(&["release"]));
    assert_contains(&released, "released kueue of workloads/left-behind in debtor");
    assert!(is_untouched(&workload("left-behind")));
}

fn nobody_else_starts_what_is_held(debtor: &Tenant) {
    let forged = json!({"spec": {"active": true}, "status": {"admission": {}}});
    assert!(is_held(&debtor.patch("Workload", "queued-during", forged).ok()));

    let account = debtor.admit_user("system:serviceaccount:debtor:default");
    let start = json!({"spec": {"suspend": false}});
    account.patch(&debtor.path("Job", "queued-during"), start.clone()).refused();
    account.patch(&debtor.path("Pod", "pod"), json!({"spec": {"schedulingGates": []}})).refused();
    // Not even a Job that has quota is a person's to start.
    debtor.patch("Job", "reserved", start).refused();
    let gated = json!({"spec": {"schedulingGates": [{"name": GATE}]}});
    assert!(is_gated(&debtor.create(&pod("never-queued").with(gated)).ok()));
}

fn what_has_had_quota_goes_on(kueue: &Kueue, debtor: &Tenant) {
    kueue.start(debtor, "Job", "reserved");
    kueue.preempt(debtor, "preempted");
    debtor.wait_for_timepoints(1);
    assert!(["preempted", "reserved"].iter().all(|it| is_untouched(&debtor.get("Workload", it))));
    assert_eq!(kueue.reserve(), ["preempted", "reserved"]);
    kueue.start(debtor, "Job", "preempted");

    // As a RayJob's pods, whose owner is not the object that Kueue knows.
    let controller = debtor.admit_user("system:serviceaccount:ray:operator");
    let part_of = |workload: &str| {
        let owner = json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "a", "uid": workload}});
        let marked = json!({"metadata": {"annotations": {"kueue.x-k8s.io/workload": workload}}});
        job("part").with(json!({"spec": {"template": marked}})).with(owned_by(&owner))
    };
    controller.create("debtor", &part_of("queued-during")).refused();
    debtor.create(&part_of("reserved")).refused();
    controller.create("debtor", &part_of("reserved")).ok();
    kueue.finish(debtor, "preempted");
    kueue.finish(debtor, "reserved");
}
