use serde_json::{Value, json};

use crate::{
    api::{capacity::CapacitySpec, names},
    engine::{Class, Sku},
    workload::{Requester::*, Start::*, fixtures::*, *},
};

const NOW: i64 = 100;

impl NamespaceInventory {
    fn judge(&self, requester: Requester, kind: Kind, operation: Operation) -> WorkStatus {
        let attempt = Attempt { namespace: "shop", kind, requester, operation };
        judge(attempt, &CapacitySpec::new(Sku::new(2)), self, at(NOW))
    }

    /// How the object would start, or `None` if it is in flight.
    fn create(&self, requester: Requester, kind: Kind, fields: Value) -> Option<Start> {
        start(self.judge(requester, kind, Operation::Create(&manifest("new", fields))))
    }

    fn update(&self, requester: Requester, kind: Kind, old: Value, edit: Value) -> Option<Start> {
        let (old, new) = (&manifest("web", old.clone()), &manifest("web", merged(old, edit)));
        start(self.judge(requester, kind, Operation::Update { old, new }))
    }

    fn scale(&self, requester: Requester, from: u32, to: u32) -> Option<Start> {
        start(self.judge(requester, Kind::Deployment, Operation::Scale { name: "web", from, to }))
    }
}

fn start(status: WorkStatus) -> Option<Start> {
    match status {
        WorkStatus::New { start, .. } => Some(start),
        WorkStatus::InFlight => None,
        WorkStatus::PodOf { .. } => panic!("it was taken for a pod of an admitted workload"),
    }
}

fn empty() -> NamespaceInventory {
    NamespaceInventory::default()
}

fn spec(fields: Value) -> Value {
    json!({"spec": fields})
}

fn requesting(resources: Value) -> Value {
    let pod = spec(json!({"containers": [{"name": "main", "resources": resources}]}));
    spec(json!({"replicas": 1, "template": pod}))
}

#[test]
fn what_would_run_pods_is_new_work() {
    let create = |kind, fields| empty().create(Person, kind, spec(fields));
    assert_eq!(create(Kind::Pod, json!({})), Some(LonePod));
    assert_eq!(create(Kind::Job, json!({})), Some(Job));
    assert_eq!(create(Kind::Deployment, json!({"replicas": 1})), Some(Start::Workload));
    assert_eq!(create(Kind::Deployment, json!({"replicas": 0})), None);
    assert_eq!(create(Kind::Job, json!({"suspend": true})), None);
}

#[test]
fn the_pod_of_an_admitted_job_has_the_jobs_class_and_age() {
    let pod = manifest("etl-x", owned_by("Job", "etl"));
    let judge =
        |shop: &NamespaceInventory| shop.judge(Kubernetes, Kind::Pod, Operation::Create(&pod));
    let mut shop = empty();
    assert_eq!(judge(&shop), WorkStatus::PodOf { class: Class::Background, created: at(NOW) });
    shop.add(Kind::Job, "etl", json!({}));
    assert_eq!(judge(&shop), WorkStatus::PodOf { class: Class::Background, created: at(0) });
}

#[test]
fn an_owner_that_cannot_have_sent_the_request_does_not_count() {
    let mut shop = empty();
    shop.add(Kind::Job, "etl", json!({}));
    assert_eq!(shop.create(Person, Kind::Pod, owned_by("Job", "etl")), Some(LonePod));
    assert_eq!(shop.create(ServiceAccount, Kind::Pod, owned_by("Job", "etl")), Some(LonePod));
    assert_eq!(shop.create(Person, Kind::Pod, owned_by("Workflow", "nightly")), Some(LonePod));
}

#[test]
fn only_the_first_child_of_a_custom_resource_is_new_work() {
    let mut shop = empty();
    let step = |shop: &NamespaceInventory, workflow| {
        shop.create(ServiceAccount, Kind::Pod, owned_by("Workflow", workflow))
    };
    assert_eq!(step(&shop, "nightly"), Some(FirstChild));
    shop.add(Kind::Pod, "step-1", owned_by("Workflow", "nightly"));
    assert_eq!([step(&shop, "nightly"), step(&shop, "weekly")], [None, Some(FirstChild)]);
}

#[test]
fn a_pod_may_start_children_unless_it_is_gated_or_has_ended() {
    let executor_of = |driver| {
        let mut shop = empty();
        shop.add(Kind::Pod, "driver", driver);
        shop.create(ServiceAccount, Kind::Pod, owned_by("Pod", "driver"))
    };
    assert_eq!(executor_of(json!({})), None);
    assert_eq!(executor_of(json!({"status": {"phase": "Succeeded"}})), Some(LonePod));
    assert_eq!(
        executor_of(spec(json!({"schedulingGates": [{"name": names::GATE}]}))),
        Some(LonePod)
    );
}

#[test]
fn a_pod_that_shares_an_operation_label_continues_that_run() {
    let of_run = |id| json!({"metadata": {"labels": {"run_id": id}}});
    let mut shop = empty();
    shop.add(Kind::Pod, "extract", of_run("monday"));
    assert_eq!(shop.create(ServiceAccount, Kind::Pod, of_run("monday")), None);
    assert_eq!(shop.create(ServiceAccount, Kind::Pod, of_run("tuesday")), Some(LonePod));
}

#[test]
fn a_scheduled_job_cannot_be_held_but_one_started_by_hand_can() {
    let create = |requester| empty().create(requester, Kind::Job, owned_by("CronJob", "hourly"));
    assert_eq!([create(Kubernetes), create(Person)], [Some(Start::Workload), Some(Job)]);
}

#[test]
fn replacing_a_running_job_is_the_start_of_the_next() {
    let delete = |requester, more| {
        let job = manifest("hourly-1", merged(owned_by("CronJob", "hourly"), more));
        start(empty().judge(requester, Kind::Job, Operation::Delete(&job)))
    };
    let complete = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    assert_eq!(delete(Kubernetes, json!({})), Some(Growth));
    assert_eq!([delete(Kubernetes, complete), delete(Person, json!({}))], [None, None]);
}

#[test]
fn scaling_up_is_growth_unless_an_autoscaler_asks() {
    let scale_up =
        [Person, ServiceAccount, TrustedScaler, Kubernetes].map(|it| empty().scale(it, 1, 2));
    assert_eq!(scale_up, [Some(Growth), Some(Growth), None, None]);
    assert_eq!(empty().scale(Person, 2, 1), None);
}

#[test]
fn raising_the_bounds_of_an_autoscaler_is_growth() {
    let up_to = |max| spec(json!({"maxReplicas": max}));
    let edit = |max| empty().update(Person, Kind::HorizontalPodAutoscaler, up_to(5), up_to(max));
    assert_eq!([edit(4), edit(5), edit(6)], [None, None, Some(Growth)]);
}

#[test]
fn a_rollout_is_growth_only_if_it_asks_for_more_of_what_is_metered() {
    let old = json!({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2"}});
    let edit = |edit| {
        let new = requesting(merged(old.clone(), edit));
        empty().update(Person, Kind::Deployment, requesting(old.clone()), new)
    };
    assert_eq!(edit(json!({"requests": {"cpu": "1001m"}})), Some(Growth));
    assert_eq!(edit(json!({"limits": {"cpu": null}})), Some(Growth));
    assert_eq!(edit(json!({"requests": {"cpu": "500m", "memory": "8Gi"}})), None);
}

#[test]
fn resuming_a_job_is_new_work_unless_it_has_run() {
    let resume = |more| {
        let old = merged(spec(json!({"suspend": true})), more);
        empty().update(Person, Kind::Job, old, spec(json!({"suspend": false})))
    };
    assert_eq!(resume(json!({})), Some(Growth));
    assert_eq!(resume(annotated(names::HELD, "CarryForward")), Some(Job));
    assert_eq!(resume(json!({"status": {"succeeded": 1}})), None);
}

#[test]
fn a_wake_is_in_flight_up_to_the_saved_size_and_only_once() {
    let mut shop = empty();
    shop.add(Kind::Deployment, "web", spec(json!({"replicas": 0})));
    shop.add_policy(&[sleeping_web("Dehydrated")]);
    assert_eq!([3, 4].map(|to| shop.scale(ServiceAccount, 0, to)), [None, Some(Growth)]);
    shop.add_policy(&[sleeping_web("Rehydrating")]);
    assert_eq!(shop.scale(ServiceAccount, 0, 3), Some(Growth));
}

#[test]
fn a_sleeping_workload_cannot_grow_unnoticed() {
    let asleep =
        |cpu| merged(requesting(json!({"requests": {"cpu": cpu}})), spec(json!({"replicas": 0})));
    let mut shop = empty();
    shop.add(Kind::Deployment, "web", asleep("1"));
    assert_eq!(shop.update(Person, Kind::Deployment, asleep("1"), asleep("2")), None);
    shop.add_policy(&[sleeping_web("Dehydrated")]);
    assert_eq!(shop.update(Person, Kind::Deployment, asleep("1"), asleep("2")), Some(Growth));
}
