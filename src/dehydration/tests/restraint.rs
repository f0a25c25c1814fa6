use serde_json::{Value, json};

use crate::{
    api::names,
    cluster::{
        ClusterView,
        fixtures::*,
        restraint::{Plan, Verb},
    },
    dehydration::restraint::{of_sleep, of_sleep_alone},
    engine::Stage,
    workload::Kind,
};

fn note(replicas: u32) -> Value {
    let note = json!({"replicas": replicas, "generation": 5, "policyUid": "idle"});
    annotated(names::DEHYDRATED, note)
}

/// The Deployment `web` in a namespace that refuses new work. With a `state`, a policy has saved its
/// size at generation 5.
fn web(state: Option<&str>, generation: i64, replicas: u32, more: Value) -> ClusterView {
    let mut view = ClusterView::in_stage(Stage::AllRejected, json!({}));
    let fields = json!({"metadata": {"generation": generation}, "spec": {"replicas": replicas}});
    view.shop().add(Kind::Deployment, "web", merged(fields, more));
    if let Some(state) = state {
        view.shop().add_policy(&[sleeping_web(state)]);
    }
    view
}

fn sizes(plan: &Plan) -> Value {
    plan.values("deployments", "/spec/replicas")
}

fn sizes_at(view: &ClusterView, second: i64) -> Value {
    sizes(&view.plan(&mut *of_sleep(), second))
}

#[test]
fn the_zero_is_written_with_its_note_and_only_while_the_decision_is_new() {
    let view = web(Some("Dehydrated"), 5, 3, json!({}));
    let annotations = view.plan(&mut *of_sleep(), 9).values("deployments", "/metadata/annotations");
    assert_eq!(annotations, json!([note(3)["metadata"]["annotations"]]));
    assert_eq!([9, 10].map(|second| sizes_at(&view, second)), [json!([0]), json!([])]);
    assert_eq!(sizes_at(&web(Some("Dehydrated"), 6, 3, json!({})), 1), json!([]));
    assert_eq!(sizes_at(&web(Some("Idle"), 5, 3, json!({})), 1), json!([]));
}

#[test]
fn a_note_that_was_dropped_or_edited_is_put_back_but_a_users_zero_gets_none() {
    let writes = |generation, more| sizes_at(&web(Some("Dehydrated"), generation, 0, more), 100);
    assert_eq!([writes(7, json!({})), writes(6, note(50))], [json!([0]), json!([0])]);
    assert_eq!([writes(6, json!({})), writes(6, note(3))], [json!([]), json!([])]);
}

#[test]
fn a_wake_restores_the_recorded_size_past_a_throttle_and_then_removes_the_note() {
    assert_eq!(sizes_at(&web(Some("Rehydrating"), 6, 0, note(50)), 100), json!([3]));
    let plan = web(Some("Rehydrating"), 7, 3, note(3)).plan(&mut *of_sleep(), 100);
    assert_eq!(
        plan.values("deployments", "/metadata/annotations"),
        json!([{names::DEHYDRATED: null}])
    );
}

#[test]
fn the_size_that_a_deleted_policy_recorded_is_still_restored() {
    let (mut view, mut sleepers) = (web(Some("Dehydrated"), 6, 0, note(3)), of_sleep());
    view.plan(&mut *sleepers, 100);
    view.shop().policies.clear();
    assert_eq!(sizes(&view.plan(&mut *sleepers, 101)), json!([3]));
}

#[test]
fn a_note_without_a_record_is_no_way_around_a_throttle() {
    let view = web(None, 6, 0, note(50));
    assert_eq!([0, THROTTLE_ENDS].map(|second| sizes_at(&view, second)), [json!([]), json!([50])]);
    let beside_an_operator = view.plan_release(&mut *of_sleep_alone(), 0);
    assert_eq!((beside_an_operator.edits.len(), beside_an_operator.withheld.len()), (0, 1));
    assert_eq!(sizes(&view.plan_release(&mut *of_sleep(), 0)), json!([50]));
}

#[test]
fn a_release_clears_the_status_only_when_nothing_else_is_left() {
    let release = |view: ClusterView| view.plan_release(&mut *of_sleep(), 100);
    assert_eq!(release(web(Some("Dehydrated"), 6, 0, note(3))).names(), ["web"]);
    assert_eq!(release(web(Some("Dehydrated"), 7, 3, json!({}))).names(), ["idle"]);
}

#[test]
fn services_lead_to_the_waker_from_the_handover_on() {
    let mut view = web(Some("Idle"), 5, 3, json!({}));
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": at(0)});
    let waker = json!({
        "metadata": {"labels": {names::COMPONENT: names::WAKER}},
        "status": {"conditions": [ready], "podIPs": [{"ip": "192.0.2.9"}]},
    });
    view.shop().add(Kind::Pod, "idle-waker-1", merged(waker, owned_by("Deployment", "idle-waker")));
    let plan = view.plan(&mut *of_sleep(), 1);
    assert!(plan.edits.iter().all(|edit| edit.verb == Verb::Apply));
    // The first slice is the waker's anchor.
    assert_eq!(
        plan.values("endpointslices", "/endpoints/0/addresses"),
        json!([null, ["192.0.2.9"]])
    );
    assert_eq!(plan.values("endpointslices", "/ports/0/port"), json!([null, 20000]));
}
