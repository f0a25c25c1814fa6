use serde_json::{Value, json};

use super::{
    cron_jobs::CronJobMarks, gates::Gates, kueue::QueuedJobs, marks::NamespaceMarks,
    stream::CpuLimits, *,
};
use crate::{
    api::names,
    cluster::{ClusterView, fixtures::*, restraint::Plan},
    engine::Stage::{self, *},
    workload::Kind,
};

const NOTHING: [&str; 0] = [];

fn in_stage(stage: Stage) -> ClusterView {
    ClusterView::in_stage(stage, json!({}))
}

fn with_delayed_pod(stage: Stage, until: impl ToString) -> ClusterView {
    let gated = json!({"spec": {"schedulingGates": [{"name": names::GATE}]}});
    let mut view = in_stage(stage);
    view.shop().add(Kind::Pod, "query", merged(gated, annotated(names::DELAYED_UNTIL, until)));
    view
}

fn with_held_jobs() -> ClusterView {
    let mut view = in_stage(AllRejected);
    for (name, created) in [("newer", 2), ("older", 1)] {
        let job =
            json!({"metadata": {"creationTimestamp": at(created)}, "spec": {"suspend": true}});
        view.shop().add(Kind::Job, name, merged(job, annotated(names::HELD, "CarryForward")));
    }
    view
}

#[test]
fn a_gate_is_removed_when_its_delay_ends() {
    let (view, gates) = (with_delayed_pod(InteractiveDelay, at(20)), &mut Gates::default());
    let early = view.plan(gates, 19);
    assert_eq!((early.names(), early.again_at), (vec![], Some(at(20))));
    let removal = json!([[{"$patch": "delete", "name": names::GATE}]]);
    assert_eq!(view.plan(gates, 20).values("pods", "/spec/schedulingGates"), removal);
}

#[test]
fn a_gate_is_removed_at_once_without_a_throttle_or_a_readable_time() {
    for view in
        [with_delayed_pod(NotOverloaded, at(20)), with_delayed_pod(InteractiveDelay, "soon")]
    {
        assert_eq!(view.plan(&mut Gates::default(), 0).names(), ["query"]);
    }
}

#[test]
fn held_work_starts_after_the_throttle_oldest_first_and_one_at_a_time() {
    let (view, gates) = (with_held_jobs(), &mut Gates::default());
    assert_eq!(view.plan(gates, THROTTLE_ENDS - 1).names(), NOTHING);
    assert_eq!(view.plan(gates, THROTTLE_ENDS).names(), ["older"]);
    // The cache does not show the start yet. It is planned again, and takes no further turn.
    assert_eq!(view.plan(gates, THROTTLE_ENDS).names(), ["older"]);
    assert_eq!(view.plan(gates, THROTTLE_ENDS + 1).names(), ["older", "newer"]);
}

#[test]
fn a_release_starts_all_held_work_at_once() {
    let plan = with_held_jobs().plan_release(&mut Gates::default(), 5);
    assert_eq!(plan.values("jobs", "/spec/suspend"), json!([false, false]));
}

/// Gives the namespace what `plan` would write.
fn apply_marks(view: &mut ClusterView, plan: &Plan) {
    let metadata = merged(json!({}), plan.values("namespaces", "/metadata")[0].take());
    view.set_namespace("shop", Some(parse(metadata)));
}

#[test]
fn a_namespace_is_labelled_for_as_long_as_it_is_throttled() {
    let mut view = in_stage(InteractiveDelay);
    let label = |plan: &Plan| plan.values("namespaces", "/metadata/labels");
    let plan = view.plan(&mut NamespaceMarks, 0);
    assert_eq!(label(&plan), json!([{names::THROTTLED: "true"}]));
    apply_marks(&mut view, &plan);
    assert_eq!(view.plan(&mut NamespaceMarks, 1).names(), NOTHING);
    for plan in
        [view.plan(&mut NamespaceMarks, THROTTLE_ENDS), view.plan_release(&mut NamespaceMarks, 1)]
    {
        assert_eq!(label(&plan), json!([{names::THROTTLED: null}]));
    }
}

#[test]
fn a_forecast_that_moves_a_little_is_not_written_again() {
    let first = in_stage(InteractiveDelay).plan(&mut NamespaceMarks, 0);
    let writes_for = |end| {
        let throttle = json!({"status": {"throttle": {"interactiveDelayUntil": at(end)}}});
        let mut view = ClusterView::in_stage(InteractiveDelay, throttle);
        apply_marks(&mut view, &first);
        view.plan(&mut NamespaceMarks, 0).edits.len()
    };
    assert_eq!([THROTTLE_ENDS + 50, THROTTLE_ENDS + 200].map(writes_for), [0, 1]);
}

#[test]
fn a_cron_job_is_marked_while_its_jobs_would_be_refused() {
    let mut view = in_stage(AllRejected);
    let marks = |view: &ClusterView, second| {
        view.plan(&mut CronJobMarks, second).values("cronjobs", "/metadata/annotations")
    };
    view.shop().add(Kind::CronJob, "hourly", json!({}));
    assert_eq!(marks(&view, 0), json!([{names::REFUSED: "CarryForward"}]));
    view.shop().add(Kind::CronJob, "hourly", annotated(names::REFUSED, "CarryForward"));
    assert_eq!(marks(&view, 1), json!([]));
    assert_eq!(marks(&view, THROTTLE_ENDS), json!([{names::REFUSED: null}]));
}

fn with_running_pod(class: &str, resources: Value, more: Value) -> ClusterView {
    let mut view =
        ClusterView::in_stage(AllRejected, json!({"spec": {"classes": [{"class": class}]}}));
    let containers = json!([{"name": "main", "resources": resources}]);
    let pod = json!({"spec": {"containers": containers}, "status": {"phase": "Running"}});
    view.shop().add(Kind::Pod, "ingest", merged(pod, more));
    view
}

/// What each step of the plan sets the CPU limit to. A step that writes the annotation gives null.
fn limits_set(view: &ClusterView, second: i64) -> Value {
    view.plan(&mut CpuLimits, second).values("pods", "/spec/containers/0/resources/limits/cpu")
}

fn lowered_from_800m() -> Value {
    annotated(names::CPU_LIMITS, json!({"main": {"from": "800m", "to": "400m"}}))
}

#[test]
fn a_cpu_limit_is_saved_before_it_is_lowered_and_stays_above_the_request() {
    let view = |request| {
        with_running_pod(
            "Stream",
            json!({"requests": {"cpu": request}, "limits": {"cpu": "800m"}}),
            json!({}),
        )
    };
    assert_eq!(limits_set(&view("100m"), 0), json!([null, "400m"]));
    assert_eq!(limits_set(&view("600m"), 0), json!([null, "601m"]));
    assert_eq!(limits_set(&view("800m"), 0), json!([]));
    assert_eq!(unslowed_pods(&view("800m"), "retail", at(0)), 1);
}

#[test]
fn a_cpu_limit_is_restored_before_its_annotation_goes_unless_its_user_changed_it() {
    let view =
        |limit| with_running_pod("Stream", json!({"limits": {"cpu": limit}}), lowered_from_800m());
    assert_eq!(limits_set(&view("400m"), 0), json!([]));
    assert_eq!(limits_set(&view("400m"), THROTTLE_ENDS), json!(["800m", null]));
    assert_eq!(limits_set(&view("300m"), THROTTLE_ENDS), json!([null]));
}

#[test]
fn a_tenants_own_annotation_raises_no_limit_while_growth_is_refused() {
    let view =
        with_running_pod("Background", json!({"limits": {"cpu": "400m"}}), lowered_from_800m());
    assert_eq!(limits_set(&view, 0), json!([]));
}

fn with_queue(stage: Stage, jobs: &[(&str, Value)]) -> ClusterView {
    let mut view = in_stage(stage);
    let parse_job =
        |(name, more): &(&str, Value)| ((*name).into(), parse(object(name, more.clone())));
    view.queues.workloads.insert("shop".into(), jobs.iter().map(parse_job).collect());
    view
}

#[test]
fn only_what_has_never_had_quota_is_held_in_kueues_queue() {
    let jobs = [
        ("waiting", json!({"metadata": {"resourceVersion": "7"}})),
        ("switched-off", json!({"spec": {"active": false}})),
        ("reserved", json!({"status": {"admission": {}}})),
        ("preempted", json!({"status": {"accumulatedPastExecutionTimeSeconds": 0}})),
        ("finished", json!({"status": {"conditions": [{"type": "Finished", "status": "True"}]}})),
    ];
    let plan = with_queue(AllRejected, &jobs).plan(&mut QueuedJobs, 0);
    assert_eq!(plan.names(), ["waiting"]);
    assert_eq!(plan.values("workloads", "/metadata/resourceVersion"), json!(["7"]));
    assert_eq!(with_queue(InteractiveRejected, &jobs).plan(&mut QueuedJobs, 0).names(), NOTHING);
}

#[test]
fn the_queued_parts_of_a_run_are_not_held_but_a_forged_creator_is_no_run() {
    let queued = ["step", "child", "forged"].map(|name| (name, owned_by("Job", name)));
    let replica = ("replica", owned_by("Pod", "web-0"));
    let mut view = with_queue(AllRejected, &[&queued[..], &[replica]].concat());
    let suspended = |more| merged(json!({"spec": {"suspend": true}}), more);
    let shop = view.shop();
    shop.add(Kind::Pod, "web-0", owned_by("ReplicaSet", "web"));
    shop.add(Kind::Pod, "first-step", owned_by("Workflow", "etl"));
    shop.add(Kind::Job, "step", suspended(owned_by("Workflow", "etl")));
    shop.add(Kind::Job, "ci", json!({}));
    shop.add(Kind::Pod, "ci-0", owned_by("Job", "ci"));
    shop.add(Kind::Job, "child", suspended(annotated(names::CREATED_BY, "shop/ci-0")));
    shop.add(Kind::Job, "forged", suspended(annotated(names::CREATED_BY, "shop/web-0")));
    assert_eq!(view.plan(&mut QueuedJobs, 0).names(), ["forged"]);
}

#[test]
fn held_workloads_are_reactivated_in_kueues_order() {
    let held = |priority, created| {
        let job = json!({"metadata": {"creationTimestamp": at(created)}, "spec": {"active": false, "priority": priority}});
        merged(job, annotated(names::HELD, "CarryForward"))
    };
    let view = with_queue(
        AllRejected,
        &[("newer", held(0, 2)), ("older", held(0, 1)), ("urgent", held(9, 3))],
    );
    assert_eq!(view.plan(&mut QueuedJobs, THROTTLE_ENDS - 1).names(), NOTHING);
    for plan in [view.plan(&mut QueuedJobs, THROTTLE_ENDS), view.plan_release(&mut QueuedJobs, 0)] {
        assert_eq!(plan.names(), ["urgent", "older", "newer"]);
        assert_eq!(plan.values("workloads", "/spec/active"), json!([true, true, true]));
    }
}
