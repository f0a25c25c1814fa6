use std::sync::Arc;

use serde_json::{Value, json};

use crate::workload::{
    Kind, NamespaceInventory, Pod,
    fixtures::{at, manifest, merged, parse},
    requested,
};

fn container(name: &str, cpu: &str) -> Value {
    json!({"name": name, "resources": {"requests": {"cpu": cpu}}})
}

fn sidecar(cpu: &str) -> Value {
    merged(container("sidecar", cpu), json!({"restartPolicy": "Always"}))
}

fn on_a_node(cpu: &str) -> Value {
    json!({"spec": {"nodeName": "n", "containers": [container("main", cpu)]}})
}

fn pod(more: Value) -> Pod {
    manifest("p", merged(on_a_node("1"), more)).into()
}

fn mid_second(second: i64) -> Option<i64> {
    Some(at(second).as_millisecond() + 500)
}

#[test]
fn requests_are_added_up_as_the_scheduler_does() {
    let cores = |more| {
        let spec = json!({"containers": [container("a", "1"), container("b", "2")]});
        requested(&parse(merged(spec, more)), "cpu").value()
    };
    assert_eq!(cores(json!({})), 3.0);
    assert_eq!(cores(json!({"initContainers": [sidecar("1"), container("i", "2")]})), 4.0);
    assert_eq!(cores(json!({"initContainers": [sidecar("1"), container("i", "5")]})), 6.0);
    assert_eq!(cores(json!({"initContainers": [container("i", "5"), sidecar("1")]})), 5.0);
    assert_eq!(cores(json!({"resources": {"requests": {"cpu": 8}}, "overhead": {"cpu": 1}})), 9.0);
    assert_eq!(cores(json!({"resources": {"requests": {"memory": 8}, "limits": {"cpu": 8}}})), 3.0);
    assert_eq!(cores(json!({"containers": [{}], "resources": {"limits": {"cpu": 8}}})), 8.0);
    assert_eq!(cores(json!({"containers": [{"resources": {"limits": {"cpu": 7}}}]})), 7.0);
}

#[test]
fn a_resize_reserves_the_larger_size_unless_it_can_never_be_granted() {
    let cores = |asked, in_force, reason| {
        let status = json!({
            "containerStatuses": [container("main", in_force)],
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        });
        pod(merged(on_a_node(asked), json!({"status": status})))
            .reservation
            .requests
            .size
            .cpu
            .value()
    };
    assert_eq!(cores("1", "2", ""), 2.0);
    assert_eq!(cores("4", "2", "Deferred"), 4.0);
    assert_eq!(cores("400", "2", "Infeasible"), 2.0);
}

#[test]
fn a_pod_is_bound_when_it_is_scheduled_or_created_on_a_node() {
    let condition = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": at(9)});
    let scheduled = json!({"status": {"conditions": [condition]}});
    assert_eq!(pod(json!({"spec": {"nodeName": null}})).reservation.bound, None);
    assert_eq!(pod(scheduled.clone()).reservation.bound, mid_second(9));

    let mut inventory = NamespaceInventory::default();
    inventory.add(Kind::Pod, "p", on_a_node("1"));
    inventory.add(Kind::Pod, "p", merged(on_a_node("1"), scheduled));
    assert_eq!(inventory.pods["p"].reservation.bound, mid_second(0));
}

#[test]
fn a_pod_ends_with_its_last_container_whatever_its_phase_says() {
    let ended = |policy, phase, state: Value| {
        let status = json!({
            "phase": phase,
            "containerStatuses": [{"name": "main", "state": state}],
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": at(8)}],
        });
        pod(json!({"spec": {"restartPolicy": policy}, "status": status})).ended
    };
    let exited =
        |code| json!({"terminated": {"startedAt": at(1), "finishedAt": at(5), "exitCode": code}});
    assert_eq!(ended("Never", "Running", exited(1)), mid_second(5));
    assert_eq!(ended("OnFailure", "Running", exited(0)), mid_second(5));
    assert_eq!(ended("OnFailure", "Running", exited(1)), None);
    assert_eq!(ended("Always", "Running", exited(0)), None);
    assert_eq!(ended("Always", "Failed", exited(1)), mid_second(5));
    // Its node was lost, so nothing has recorded the container's end.
    assert_eq!(ended("Always", "Failed", json!({"running": {"startedAt": at(1)}})), mid_second(8));
}

#[test]
fn the_pods_of_a_workload_share_their_requests() {
    let mut inventory = NamespaceInventory::default();
    for name in ["web-b", "web-a", "web-c", "web-a"] {
        inventory.add(Kind::Pod, name, on_a_node("1"));
    }
    assert_eq!(Arc::strong_count(&inventory.pods["web-a"].reservation.requests), 3);
}
