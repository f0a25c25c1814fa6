use serde_json::{Value, json};

use crate::{
    api::names,
    engine::Millis,
    workload::{fixtures::*, *},
};

const DAY: i64 = 86_400;

fn millis(second: i64) -> Millis {
    at(second).as_millisecond()
}

/// A pod of the run `monday`, deleted at second 10.
fn after_deleting(more: Value) -> Inventory {
    let mut inventory = Inventory::default();
    inventory.edit_naming(|naming| naming.operation_labels = vec!["run_id".into()]);
    let shop = inventory.get_mut("shop");
    shop.add(
        Kind::Pod,
        "step",
        merged(json!({"metadata": {"labels": {"run_id": "monday"}}}), more),
    );
    shop.remove_pod("step", millis(10));
    inventory
}

fn knows_monday(inventory: &Inventory, second: i64) -> bool {
    let labels = [("run_id", "monday")].into_iter().collect();
    let run = runs::labelled_run(&["run_id".into()], &labels);
    inventory.get("shop").runs.has_begun(run, millis(second))
}

#[test]
fn a_deleted_pod_is_kept_until_its_usage_is_booked() {
    let mut inventory = after_deleting(json!({}));
    inventory.prune(millis(60), |_| millis(9));
    assert_eq!(inventory.get("shop").pod("step").unwrap().ended, Some(millis(10)));
    inventory.prune(millis(60), |_| millis(10));
    assert_eq!(inventory.get("shop").pod("step"), None);
}

#[test]
fn a_run_is_remembered_for_a_day_after_its_last_pod() {
    let mut inventory = after_deleting(json!({}));
    let mut is_known_at = |second| {
        inventory.prune(millis(second), |_| millis(second));
        knows_monday(&inventory, second)
    };
    assert_eq!([is_known_at(DAY + 9), is_known_at(DAY + 10)], [true, false]);
    assert_eq!(inventory.iter().count(), 0);
}

#[test]
fn a_run_lasts_while_any_pod_does_and_a_day_after_the_last_one_finished() {
    let mut inventory = after_deleting(json!({}));
    let step = json!({"metadata": {"labels": {"run_id": "monday"}}});
    // Each pod is seen more than once.
    for name in ["a", "a", "b", "b"] {
        inventory.get_mut("shop").add(Kind::Pod, name, step.clone());
    }
    inventory.get_mut("shop").remove_pod("a", millis(10));
    assert!(knows_monday(&inventory, 9 * DAY));
    let container = json!({"name": "main", "state": {"terminated": {"startedAt": at(0), "finishedAt": at(DAY)}}});
    let status = json!({"phase": "Succeeded", "containerStatuses": [container]});
    let finished = json!({"spec": {"containers": [{"name": "main"}]}, "status": status});
    inventory.get_mut("shop").add(Kind::Pod, "b", merged(step, finished));
    assert_eq!([2 * DAY, 2 * DAY + 1].map(|it| knows_monday(&inventory, it)), [true, false]);
}

#[test]
fn a_pod_is_linked_to_the_pod_that_created_it() {
    let mut shop = NamespaceInventory::with_engines();
    shop.add(Kind::Pod, "labelled", json!({"metadata": {"labels": {"runner-pod": "runner"}}}));
    shop.add(Kind::Job, "step", annotated(names::CREATED_BY, "ci/worker"));
    shop.add(Kind::Pod, "step-x", owned_by("Job", "step"));
    shop.add(Kind::Pod, "alone", json!({}));
    let creator = |name| shop.creator_of(shop.pod(name).unwrap()).map(|it| (it.namespace, it.name));
    assert_eq!(
        ["labelled", "step-x", "alone"].map(creator),
        [Some((None, "runner")), Some((Some("ci"), "worker")), None]
    );
}

#[test]
fn a_pod_that_was_only_ever_held_starts_no_run() {
    let inventory = after_deleting(annotated(names::HELD, "CarryForward"));
    assert!(!knows_monday(&inventory, 11));
}

#[test]
fn a_name_that_is_used_again_ends_the_pod_that_had_it() {
    let mut shop = NamespaceInventory::default();
    shop.add(Kind::Pod, "db-0", json!({"metadata": {"uid": "first"}}));
    shop.add(Kind::Pod, "db-0", json!({"metadata": {"uid": "second"}}));
    let pods: Vec<_> = shop.all_pods().map(|(_, pod)| (&*pod.uid, pod.ended.is_some())).collect();
    assert_eq!(pods, [("second", false), ("first", true)]);
}

#[test]
fn a_suspended_job_is_known_to_have_run_after_its_pods_have_gone() {
    let mut shop = NamespaceInventory::default();
    shop.add(Kind::Job, "etl", json!({"spec": {"suspend": true}}));
    assert!(!shop.job_has_had_pod("etl", millis(0)));
    shop.add(Kind::Pod, "etl-x", owned_by("Job", "etl"));
    shop.remove_pod("etl-x", millis(10));
    assert!(shop.job_has_had_pod("etl", millis(10)));
}

#[test]
fn a_deployments_pods_are_found_without_its_replica_sets() {
    let mut shop = NamespaceInventory::default();
    for deployment in ["web", "web-api"] {
        let hash = json!({"metadata": {"labels": {"pod-template-hash": "5f7"}}});
        let owner = owned_by("ReplicaSet", &format!("{deployment}-5f7"));
        shop.add(Kind::Pod, &format!("{deployment}-5f7-x"), merged(owner, hash));
    }
    let names: Vec<_> = shop.pods_of(Kind::Deployment, "web").map(|(name, _)| name).collect();
    assert_eq!(names, ["web-5f7-x"]);
}

#[test]
fn owners_are_followed_to_the_top_and_a_loop_ends() {
    let mut shop = NamespaceInventory::default();
    shop.add(Kind::Job, "hourly-1", owned_by("CronJob", "hourly"));
    shop.add(Kind::Pod, "worker", owned_by("Job", "hourly-1"));
    shop.add(Kind::Pod, "loop", owned_by("Pod", "loop"));
    let top = |pod| shop.work_of("shop", shop.pod(pod).unwrap()).kind;
    assert_eq!([top("worker"), top("loop")], ["CronJob", "Pod"]);
}

#[test]
fn endless_churn_pushes_out_the_oldest_runs() {
    let mut shop = NamespaceInventory::default();
    (0..50_000).for_each(|id| shop.trace(id, millis(id as i64)));
    let ids: Vec<u64> = shop.traces().map(|(id, _)| id).collect();
    assert!(ids.len() <= 20_000 && ids.contains(&49_999) && !ids.contains(&0), "{}", ids.len());
}
