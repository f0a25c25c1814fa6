use serde_json::{Value, json};

use crate::{
    api::{capacity::CapacitySpec, names},
    engine::{Class, Sku},
    workload::{Requester::*, Start::*, fixtures::*, *},
};

const NOW: i64 = 100;
/// The hash under which 0.3.0 stored the run `run_id=monday`.
const STORED: u64 = 0x96b2897433be0ac9;

impl NamespaceInventory {
    fn judge(&self, requester: Requester, kind: Kind, operation: Operation) -> WorkStatus {
        let attempt = Attempt {
            namespace: "shop",
            kind,
            requester,
            operation,
            throttled_since: Some(at(50)),
        };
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
        let [old, new] = &[from, to].map(|count| manifest("web", spec(json!({"replicas": count}))));
        start(self.judge(requester, Kind::Deployment, Operation::Scale { old, new }))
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
    NamespaceInventory::with_engines()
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
fn operation_labels_continue_a_run_in_every_kind_but_not_in_a_cron_job() {
    let labels = json!({"metadata": {"labels": {"run_id": "monday"}}});
    let step = spec(json!({"template": labels}));
    let mut shop = empty();
    shop.add(Kind::Pod, "extract", labels.clone());
    for kind in [Kind::Job, Kind::StatefulSet] {
        assert_eq!([&step, &labels].map(|it| shop.create(Person, kind, it.clone())), [None; 2]);
    }
    let suspended = merged(step.clone(), spec(json!({"suspend": true})));
    assert_eq!(shop.update(Person, Kind::Job, suspended, spec(json!({"suspend": false}))), None);
    let scheduled = merged(step, owned_by("CronJob", "hourly"));
    assert_eq!(shop.create(Kubernetes, Kind::Job, scheduled), Some(Start::Workload));
}

#[test]
fn a_run_that_format_1_stored_by_its_run_id_alone_goes_on() {
    let task = json!({"metadata": {"labels": {"dag_id": "etl", "run_id": "monday"}}});
    let mut shop = empty();
    assert_eq!(shop.create(ServiceAccount, Kind::Pod, task.clone()), Some(LonePod));
    shop.trace(STORED, at(0).as_millisecond());
    assert_eq!(shop.create(ServiceAccount, Kind::Pod, task), None);
}

#[test]
fn a_row_adds_an_engine_or_replaces_a_built_in_one() {
    let rows = [r#"{"name": "farm", "runLabels": ["scene", "take"]}"#, r#"{"name": "dagster"}"#];
    let engines = Engines::built_in_and(&rows.map(|row| row.parse().unwrap())).unwrap();
    let pod = |labels| json!({"metadata": {"labels": labels}});
    let (frame, step) = (json!({"scene": "1", "take": "1"}), json!({"dagster/run-id": "1"}));
    let mut inventory = Inventory::default();
    inventory.get_mut("shop").add(Kind::Pod, "first", pod(merged(frame.clone(), step.clone())));
    inventory.edit_naming(|naming| naming.engines = engines);
    let create = |labels| inventory.get("shop").create(Person, Kind::Pod, pod(labels));
    let others = [json!({"scene": "2", "take": "1"}), json!({"scene": "1"}), step];
    assert_eq!((create(frame), others.map(create)), (None, [Some(LonePod); 3]));
}

#[test]
fn a_workload_created_empty_in_this_throttle_is_judged_at_its_first_replica_whoever_asks() {
    let deployment = |created, generation, replicas| {
        let metadata = json!({"creationTimestamp": at(created), "generation": generation});
        json!({"metadata": metadata, "spec": {"replicas": replicas}})
    };
    // `history` is each version that this replica saw, as its generation and its replicas.
    let raise = |requester, created, history: &[(i64, u32)]| {
        let mut shop = empty();
        for &(generation, replicas) in history {
            shop.add(Kind::Deployment, "web", deployment(created, generation, replicas));
        }
        let [old, new] = &[0, 1].map(|replicas| manifest("web", deployment(created, 9, replicas)));
        start(shop.judge(requester, Kind::Deployment, Operation::Scale { old, new }))
    };
    for requester in [TrustedScaler, Kubernetes] {
        assert_eq!(raise(requester, 60, &[]), Some(Growth));
        assert_eq!(raise(requester, 60, &[(1, 0), (2, 0)]), Some(Growth));
        assert_eq!(raise(requester, 40, &[(1, 0)]), None);
        assert_eq!(raise(requester, 60, &[(1, 0), (2, 1), (3, 0)]), None);
        assert_eq!(raise(requester, 60, &[(3, 0)]), None);
    }
}

#[test]
fn a_daemon_set_grows_by_running_on_more_nodes() {
    let requiring = |terms: Value| {
        let terms = terms.as_array().unwrap().iter().map(|it| json!({"matchExpressions": it}));
        let required = json!({"nodeSelectorTerms": terms.collect::<Value>()});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    };
    let zone =
        |operator, values: &[&str]| json!({"key": "zone", "operator": operator, "values": values});
    let (in_two, not_test) = (zone("In", &["a", "b"]), zone("NotIn", &["test"]));
    let old = json!({"nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "gpu"}]});
    let old = merged(old, requiring(json!([[in_two, not_test]])));
    let grows = |kind, edit: &Value| {
        let [old, edit] = [&old, edit].map(|it| spec(json!({"template": spec(it.clone())})));
        empty().update(Person, kind, old, edit).is_some()
    };
    let wider = [
        json!({"nodeSelector": null}),
        json!({"nodeSelector": {"pool": "cpu"}}),
        json!({"tolerations": [{"operator": "Exists"}]}),
        json!({"affinity": null}),
        requiring(json!([[zone("In", &["a", "b", "c"]), not_test]])),
        requiring(json!([[in_two, not_test], [zone("Exists", &[])]])),
    ];
    let narrower = [
        json!({"nodeSelector": {"disk": "ssd"}}),
        json!({"tolerations": []}),
        json!({"nodeName": "node-1"}),
        requiring(json!([[zone("In", &["a"]), zone("NotIn", &["test", "dev"])]])),
    ];
    assert_eq!(wider.each_ref().map(|edit| grows(Kind::DaemonSet, edit)), [true; 6]);
    assert_eq!(narrower.map(|edit| grows(Kind::DaemonSet, &edit)), [false; 4]);
    assert!(!grows(Kind::Deployment, &wider[0]));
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
fn raising_the_bounds_of_an_autoscaler_or_changing_its_target_is_growth() {
    let up_to = |max| spec(json!({"maxReplicas": max}));
    let edit = |max| empty().update(Person, Kind::HorizontalPodAutoscaler, up_to(5), up_to(max));
    assert_eq!([edit(4), edit(5), edit(6)], [None, None, Some(Growth)]);
    let target = spec(json!({"scaleTargetRef": {"kind": "Deployment", "name": "another"}}));
    let retarget = empty().update(Person, Kind::HorizontalPodAutoscaler, up_to(5), target);
    assert_eq!(retarget, Some(Growth));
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

#[test]
fn asking_for_more_of_what_a_meter_counts_is_new_work() {
    let grows = |mut meter: Value, old: Value, new: Value| {
        meter["name"] = "m".into();
        let capacity: CapacitySpec = parse(json!({"sku": "F2", "meters": [meter]}));
        let (old, new) = (&manifest("web", old), &manifest("web", new));
        let operation = Operation::Update { old, new };
        let attempt = Attempt {
            namespace: "shop",
            kind: Kind::Deployment,
            requester: Person,
            operation,
            throttled_since: None,
        };
        start(judge(attempt, &capacity, &empty(), at(NOW))) == Some(Growth)
    };
    let (gpus, tpus) = (|| json!({"preset": "GpuRequests"}), || json!({"resource": "a.io/tpu"}));
    let asking = |resource: &str, count: u32| requesting(json!({"limits": {resource: count}}));
    for gpu in ["nvidia.com/mig-3g.40gb", "nvidia.com/gpu.shared", "gpu.intel.com/xe"] {
        assert!(grows(gpus(), asking(gpu, 1), asking(gpu, 2)), "{gpu}");
        assert!(!grows(tpus(), asking(gpu, 1), asking(gpu, 2)), "{gpu}");
    }
    assert!(grows(tpus(), asking("a.io/tpu", 1), asking("a.io/tpu", 2)));

    let claiming = |templates: &[&str]| {
        let claims: Vec<_> =
            templates.iter().map(|name| json!({"resourceClaimTemplateName": name})).collect();
        spec(json!({"replicas": 1, "template": spec(json!({"resourceClaims": claims}))}))
    };
    assert!(grows(gpus(), claiming(&["one"]), claiming(&["one", "one"])));
    assert!(grows(json!({"deviceClass": "a.io"}), claiming(&["one"]), claiming(&["eight"])));
    assert!(!grows(gpus(), claiming(&["one", "eight"]), claiming(&["one"])));
    assert!(!grows(tpus(), claiming(&[]), claiming(&["one"])));
}
