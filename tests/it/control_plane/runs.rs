//! What belongs to a run, with tokens that the API server really bound to pods.

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    assert_contains,
    objects::{With, autoscaler, is_gated, job, owned_by, pod, sleeper, workload},
    tenant::Tenant,
    wait_eq, wait_for,
};

const ACCOUNT: &str = "default";

fn first_pod_of(tenant: &Tenant, workload: &str) -> Value {
    // The items of a list have no kind.
    wait_for("a pod", || tenant.pods_of(workload).pop())
        .with(json!({"apiVersion": "v1", "kind": "Pod"}))
}

fn account_of(tenant: &Tenant) -> String {
    format!("system:serviceaccount:{}:{ACCOUNT}", tenant.name)
}

/// A client with the token that the kubelet would mount into `pod`.
fn inside(tenant: &Tenant, pod: &Value) -> Api {
    let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]});
    let request = json!({"spec": {"boundObjectRef": bound}});
    let reply =
        tenant.api.post(&(tenant.path("ServiceAccount", ACCOUNT) + "/token"), &request).ok();
    tenant.api.with_token(reply["status"]["token"].as_str().unwrap())
}

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn replicas(count: u32) -> Value {
    json!({"spec": {"replicas": count}})
}

#[test]
fn the_pods_and_jobs_that_a_run_asks_for_are_in_flight_in_its_own_capacity() {
    let tenant = Tenant::new("run", json!({"namespaces": ["run", "run-steps"]}));
    let (api, neighbour) = (&tenant.api, Tenant::new("run-neighbour", json!({})));
    api.create_namespace("run-steps", json!({}));
    let steps = Tenant { name: "run-steps".into(), api: api.clone() };
    for namespace in [&tenant, &steps, &neighbour] {
        namespace.admit_user(&account_of(&tenant));
    }
    tenant.create(&job("worker")).ok();
    tenant.create(&workload("Deployment", "hub")).ok();
    tenant.create(&workload("StatefulSet", "scheduler")).ok();
    let batch = tenant.create(&pod("ci").with(labelled(json!({"jenkins/label": "a"})))).ok();
    let notebook = tenant.create(&pod("notebook")).ok();
    let worker = inside(&tenant, &first_pod_of(&tenant, "worker"));
    std::thread::scope(|scope| {
        scope.spawn(|| neighbour.overdraw(Stage::AllRejected));
        tenant.overdraw(Stage::AllRejected);
    });

    worker.create("run", &job("step")).ok();
    let step = first_pod_of(&tenant, "step");
    inside(&tenant, &batch).create("run", &pod("build")).ok();
    let child = inside(&tenant, &step).create("run", &pod("child")).ok();
    assert_eq!(
        child["metadata"]["annotations"]["overdraft.dev/created-by"],
        format!("run/{}", step["metadata"]["name"].as_str().unwrap())
    );
    tenant.wait_for_webhook();
    inside(&tenant, &child).create("run", &pod("grandchild")).ok();

    steps.create(&job("elsewhere")).refused();
    worker.create("run-steps", &job("elsewhere")).ok();
    assert_contains(&worker.create("run-neighbour", &job("a")).refused(), "run-neighbour");
    worker.create("run", &workload("Deployment", "preview")).refused();
    for server in [first_pod_of(&tenant, "hub"), first_pod_of(&tenant, "scheduler"), notebook] {
        inside(&tenant, &server).create("run", &job("new")).refused();
    }

    // A token outlives its pod's containers.
    let ci = inside(&tenant, &batch);
    api.patch(&(tenant.path("Pod", "ci") + "/status"), json!({"status": {"phase": "Succeeded"}}))
        .ok();
    tenant.wait_for_webhook();
    ci.create("run", &pod("late")).refused();
}

#[test]
fn a_forged_owner_label_or_pod_name_starts_no_run() {
    let tenant = Tenant::new("forger", json!({"throttling": {"whenRefused": "Hold"}}));
    let (person, account) = (tenant.admit_user("ana"), tenant.admit_user(&account_of(&tenant)));
    let running = tenant.create(&job("worker")).ok();
    let worker = first_pod_of(&tenant, "worker");
    let airflow = |dag| labelled(json!({"dag_id": dag, "run_id": "monday"}));
    tenant.create(&pod("task").with(airflow("begun"))).ok();
    tenant.overdraw(Stage::AllRejected);
    let assert_held = |api: &Api, object: Value| {
        let reply = api.create("forger", &object);
        assert_contains(&reply.warnings, "Held: capacity");
        let created = reply.ok();
        assert!(is_gated(&created), "{}", created["metadata"]);
        created
    };

    // An owner, or what the webhook itself notes, written by a person.
    let name = worker["metadata"]["name"].as_str().unwrap();
    let custom = |kind| json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a", "uid": "1"}});
    let forgeries = [
        owned_by(&worker),
        owned_by(&running),
        owned_by(&custom("Challenge")),
        labelled(json!({"runner-pod": name})),
        json!({"metadata": {"annotations": {"overdraft.dev/created-by": format!("forger/{name}")}}}),
        airflow("fresh"),
    ];
    for (index, forgery) in forgeries.into_iter().enumerate() {
        let held = assert_held(&person, pod(&format!("forged-{index}")).with(forgery));
        tenant.wait_for_webhook();
        // The API server binds a token to a pod that has not started, too.
        assert_held(&inside(&tenant, &held), pod(&format!("forged-{index}-child")));
    }
    assert_held(&person, pod("second-try").with(airflow("fresh")));
    account.create("forger", &pod("solver").with(owned_by(&custom("Challenge")))).refused();

    // The running pod's name with no token of its own, and under a user's name.
    assert_held(&account, pod("unbound"));
    let uid = worker["metadata"]["uid"].as_str().unwrap();
    assert_held(&person.claiming_pod(name, uid), pod("not-an-account"));
    assert_held(&account.claiming_pod(name, "another-uid"), pod("namesake"));
    assert!(!is_gated(&account.claiming_pod(name, uid).create("forger", &pod("real")).ok()));

    // The security page grants this: a rule that matches a label trusts whoever sets that label.
    assert!(!is_gated(&person.create("forger", &pod("next").with(airflow("begun"))).ok()));
}

#[test]
fn a_workload_that_is_created_empty_during_a_throttle_is_judged_at_its_first_replica() {
    let tenant = Tenant::new("empty", json!({}));
    let keda = tenant.admit_user("system:serviceaccount:keda:keda-operator");
    let knative = tenant.admit_user("system:serviceaccount:knative-serving:controller");
    let scale = |api: &Api, name: &str, count| {
        api.patch(&(tenant.path("Deployment", name) + "/scale"), replicas(count))
    };
    let create = |name| tenant.create(&workload("Deployment", name).with(replicas(0))).ok();
    let older = create("older");
    tenant.overdraw(Stage::InteractiveDelay);
    create("started");
    scale(&keda, "started", 1).ok();
    scale(&keda, "started", 0).ok();
    tenant.overdraw(Stage::AllRejected);

    create("new");
    assert_contains(&scale(&keda, "new", 1).refused(), "new interactive work");
    scale(&knative, "new", 1).refused();
    // Neither an edit nor an owner hides that it never ran.
    let edit = json!({"spec": {"minReadySeconds": 1}}).with(owned_by(&older));
    tenant.patch("Deployment", "new", edit).ok();
    tenant.wait_for_webhook();
    scale(&keda, "new", 1).refused();
    keda.patch(&tenant.path("Deployment", "new"), replicas(1)).refused();

    scale(&tenant.api, "older", 1).refused();
    scale(&knative, "older", 1).ok();
    scale(&keda, "started", 1).ok();
    tenant.recover();
    scale(&keda, "new", 1).ok();
    wait_eq(|| tenant.pods_of("new").len(), 1);
}

#[test]
fn growth_is_refused_however_it_is_spelt() {
    let tenant = Tenant::new("spelling", json!({}));
    let mut meters = tenant.capacity()["spec"]["meters"].take();
    meters.as_array_mut().unwrap().push(json!({"name": "cpu", "preset": "CpuUsage"}));
    tenant.edit(json!({"meters": meters}));
    let pods = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    let container = |name: &str, limit| {
        sleeper(json!({"requests": {"cpu": "100m"}, "limits": {"cpu": limit}}))
            .with(json!({"name": name}))
    };
    let only = |container: Value| pods(json!({"containers": [container]}));
    tenant.create(&workload("Deployment", "web").with(only(container("main", "200m")))).ok();
    tenant.create(&autoscaler("web", 1, 4)).ok();
    tenant
        .create(&workload("DaemonSet", "agent").with(pods(json!({"nodeSelector": {"pool": "a"}}))))
        .ok();
    tenant.overdraw(Stage::AllRejected);

    tenant.patch("Deployment", "web", only(container("renamed", "64"))).refused();
    let idle =
        (0..20).map(|index| sleeper(json!({})).with(json!({"name": format!("more-{index}")})));
    let crowd: Vec<Value> = idle.chain([container("main", "200m")]).collect();
    tenant.patch("Deployment", "web", pods(json!({"containers": crowd}))).refused();
    tenant.patch("Deployment", "web", only(container("renamed", "200m"))).ok();

    let retarget = json!({"spec": {"scaleTargetRef": {"name": "another"}}});
    tenant.patch("HorizontalPodAutoscaler", "web", retarget).refused();

    let place = |spec| tenant.api.patch(&path("DaemonSet", "spelling", "agent"), pods(spec));
    place(json!({"nodeSelector": null})).refused();
    place(json!({"tolerations": [{"operator": "Exists"}]})).refused();
    place(json!({"nodeSelector": {"zone": "1"}})).ok();
}
