use serde_json::{Value, json};

use super::*;
use crate::{
    api::{names, refusal::RefusalOutcome},
    cluster::{ClusterView, fixtures::*},
    engine::Stage::{self, *},
    workload::Kind,
};

fn in_stage(stage: Stage) -> ClusterView {
    ClusterView::in_stage(stage, json!({}))
}

fn create(
    view: &ClusterView,
    kind: Kind,
    object: &Value,
    user: &str,
    second: i64,
) -> Option<Decision> {
    let request = json!({
        "uid": "1",
        "resource": {"group": kind.group(), "resource": kind.plural()},
        "namespace": "shop",
        "userInfo": {"username": user},
        "object": object,
    });
    let request = request.to_string();
    decide(&serde_json::from_str(&request).unwrap(), requester(user, &[]), || view, at(second))
        .unwrap()
}

fn empty() -> Value {
    object("new", json!({"spec": {}}))
}

fn effect(view: &ClusterView, kind: Kind) -> &'static str {
    match create(view, kind, &empty(), "ana", 0).map(|decision| decision.effect) {
        None | Some(Effect::Note(_)) => "admit",
        Some(Effect::Warn | Effect::Audit(_)) => "warn",
        Some(Effect::Delay(_)) => "delay",
        Some(Effect::Hold(_)) => "hold",
        Some(Effect::Refuse) => "refuse",
    }
}

/// The object as the API server would store it.
fn patched(mut object: Value, decision: Option<Decision>) -> Value {
    let (Effect::Delay(patch) | Effect::Hold(patch)) = decision.unwrap().effect else {
        panic!("the decision has no patch")
    };
    json_patch::patch(&mut object, &parse::<json_patch::Patch>(patch)).unwrap();
    object
}

#[test]
fn each_stage_holds_back_more() {
    let effects =
        |stage| [Kind::Pod, Kind::Deployment, Kind::Job].map(|it| effect(&in_stage(stage), it));
    assert_eq!(effects(NotOverloaded), ["admit", "admit", "admit"]);
    assert_eq!(effects(InteractiveDelay), ["delay", "warn", "admit"]);
    assert_eq!(effects(InteractiveRejected), ["refuse", "refuse", "admit"]);
    assert_eq!(effects(AllRejected), ["refuse", "refuse", "refuse"]);
}

#[test]
fn a_namespace_that_is_not_in_the_cache_yet_is_judged_by_its_name() {
    let mut view = in_stage(AllRejected);
    view.set_namespace("shop", None);
    assert_eq!(effect(&view, Kind::Deployment), "refuse");
}

#[test]
fn a_throttle_runs_out_by_the_clock() {
    let is_refused =
        |second| create(&in_stage(AllRejected), Kind::Job, &empty(), "ana", second).is_some();
    assert_eq!([THROTTLE_ENDS - 1, THROTTLE_ENDS].map(is_refused), [true, false]);
}

#[test]
fn audit_only_warns_and_records_what_it_would_have_refused() {
    let audit =
        |stage| ClusterView::in_stage(stage, json!({"status": {"throttle": {"audit": true}}}));
    assert_eq!(
        [InteractiveDelay, AllRejected].map(|it| effect(&audit(it), Kind::Pod)),
        ["warn"; 2]
    );
    let decision = create(&audit(AllRejected), Kind::Pod, &empty(), "ana", 0).unwrap();
    assert_eq!(decision.record.unwrap().1.outcome, RefusalOutcome::Audited);
}

#[test]
fn a_delay_keeps_the_gates_and_annotations_that_the_pod_has() {
    let pod =
        merged(annotated("team", "a"), json!({"spec": {"schedulingGates": [{"name": "theirs"}]}}));
    let pod = patched(pod.clone(), create(&in_stage(InteractiveDelay), Kind::Pod, &pod, "ana", 5));
    assert_eq!(pod["spec"]["schedulingGates"], json!([{"name": "theirs"}, {"name": names::GATE}]));
    assert_eq!(pod["metadata"]["annotations"], json!({"team": "a", names::DELAYED_UNTIL: at(25)}));
}

#[test]
fn a_workloads_pods_wait_only_for_the_rest_of_its_delay_and_are_never_refused() {
    let pod = merged(empty(), owned_by("ReplicaSet", "web"));
    let create_at = |stage, second| {
        let mut view = in_stage(stage);
        view.shop().add(Kind::ReplicaSet, "web", json!({}));
        create(&view, Kind::Pod, &pod, "system:kube-controller-manager", second)
    };
    let delayed = patched(pod.clone(), create_at(InteractiveDelay, 15));
    assert_eq!(delayed["metadata"]["annotations"][names::DELAYED_UNTIL], json!(at(20)));
    assert!(create_at(InteractiveDelay, 20).is_none());
    assert!(create_at(AllRejected, 15).is_none());
}

#[test]
fn hold_suspends_a_job_and_gates_a_pod_but_refuses_what_cannot_wait() {
    let view = ClusterView::in_stage(
        AllRejected,
        json!({"spec": {"throttling": {"whenRefused": "Hold"}}}),
    );
    assert_eq!([Kind::Pod, Kind::Deployment].map(|it| effect(&view, it)), ["hold", "refuse"]);
    let job = patched(empty(), create(&view, Kind::Job, &empty(), "ana", 0));
    assert_eq!(job["spec"]["suspend"], true);
    assert_eq!(job["metadata"]["annotations"][names::HELD], "CarryForward");
    let bound = object("new", json!({"spec": {"nodeName": "node-1"}}));
    assert!(matches!(create(&view, Kind::Pod, &bound, "ana", 0).unwrap().effect, Effect::Refuse));
}

#[test]
fn a_retry_is_the_same_refusal_and_a_long_name_is_cut() {
    let pod = object(&"€".repeat(1000), json!({}));
    let refusal = |user, second| {
        create(&in_stage(AllRejected), Kind::Pod, &pod, user, second).unwrap().record.unwrap().1
    };
    assert_eq!(refusal("ana", 0), refusal("ana", 9));
    assert_ne!(refusal("ana", 0).operation, refusal("ben", 0).operation);
    assert_eq!(refusal("ana", 0).name, "€".repeat(85));
}

#[test]
fn only_kubernetes_own_controllers_count_as_kubernetes() {
    let requester = |name| requester(name, &["keda:operator".into()]);
    assert_eq!(
        requester("system:serviceaccount:kube-system:job-controller"),
        Requester::Kubernetes
    );
    assert_eq!(requester("system:node:node-1"), Requester::Kubernetes);
    assert_eq!(requester("system:serviceaccount:kube-system:helm"), Requester::ServiceAccount);
    assert_eq!(requester("system:serviceaccount:shop:job-controller"), Requester::ServiceAccount);
    assert_eq!(requester("system:serviceaccount:keda:operator"), Requester::TrustedScaler);
    assert_eq!(requester("ana"), Requester::Person);
}
