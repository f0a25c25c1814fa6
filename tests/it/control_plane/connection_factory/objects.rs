//! The objects that a ConnectionFactory owns.

use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    assert_contains,
    gateway::factory::Factory,
    stack::Stack,
    wait_eq, wait_until,
};

fn in_namespace(name: &str, labels: Value) -> &'static Api {
    let api = &Stack::shared().api;
    api.create_namespace(name, labels);
    api
}

#[test]
fn are_made_kept_right_and_deleted_with_it() {
    let api = in_namespace(
        "factory-objects",
        json!({"pod-security.kubernetes.io/enforce": "restricted"}),
    );
    let wishes = json!({
        "labels": {"team": "shop"},
        "resources": {"requests": {"cpu": "50m"}, "limits": {"memory": "64Mi"}},
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"pool": "edge"},
        "tolerations": [{"key": "edge", "operator": "Exists"}],
    });
    let factory = Factory::create(api, "factory-objects", "orders", json!({"podTemplate": wishes}));
    factory.wait("Ready", "False/Starting");
    wait_eq(|| factory.pods().len(), 2);
    let pod = factory.pods().remove(0);
    assert_eq!(pod["metadata"]["labels"]["team"], "shop");
    assert_eq!(pod["spec"]["imagePullSecrets"], json!([{"name": "registry"}]));
    assert_eq!(pod["spec"]["nodeSelector"]["pool"], "edge");
    assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"], "50m");
    assert_eq!(pod["spec"]["volumes"].as_array().unwrap().len(), 1, "it has no token");
    factory.make_pods_ready();
    factory.wait("Ready", "True/Serving");

    // Flow settings reach the pods that are running.
    factory.edit(json!({"flowControl": {"maximum": 900}}));
    wait_eq(|| factory.config()["spec"]["flowControl"]["maximum"].take(), 900);
    let stamp =
        |pod: &Value| pod["metadata"]["annotations"]["overdraft.dev/configured-at"].is_string();
    wait_until("the pods to be touched", || factory.pods().iter().all(stamp));
    wait_eq(|| factory.get("ConnectionFactory")["status"]["observedGeneration"].take(), 2);
    assert_eq!(factory.get("Deployment")["metadata"]["generation"], 1);

    api.patch(&factory.path("Deployment"), json!({"spec": {"replicas": 0}})).ok();
    api.patch(&factory.path("ConfigMap"), json!({"data": {"config.json": "{}"}})).ok();
    api.delete(&factory.path("Service")).ok();
    wait_eq(|| factory.get("Deployment")["spec"]["replicas"].take(), 2);
    wait_eq(|| factory.config()["name"].take(), "orders");
    assert_eq!(factory.get("Service")["spec"]["ports"][0]["port"], 8000);

    factory.edit(json!({"protocol": "Redis", "destination": {"port": 6379}, "podTemplate": null}));
    wait_eq(
        || factory.get("Deployment")["spec"]["template"]["metadata"]["labels"]["team"].take(),
        Value::Null,
    );
    let container = factory.get("Deployment")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
    assert_contains(&container["args"].to_string(), "--max-connections=4000");
    let ports = factory.get("Service")["spec"]["ports"].take();
    assert_eq!(
        ports,
        json!([{"name": "redis", "port": 6379, "protocol": "TCP", "targetPort": "producers"}])
    );

    api.delete(&factory.path("ConnectionFactory")).ok();
    for kind in ["Service", "ConfigMap", "Deployment"] {
        wait_eq(|| api.get(&factory.path(kind)), Value::Null);
    }
}

#[test]
fn a_service_that_overdraft_did_not_make_is_left_alone() {
    let api = in_namespace("factory-taken", json!({}));
    let labels = json!({"overdraft.dev/component": "gateway", "overdraft.dev/owner": "orders"});
    let service = json!({"kind": "Service", "metadata": {"name": "orders", "labels": labels}, "spec": {"ports": [{"port": 80}]}});
    let theirs = api.create("factory-taken", &service).ok();
    let factory = Factory::create(api, "factory-taken", "orders", json!({}));
    let message = factory.wait("Ready", "False/NameTaken");
    assert_eq!(
        message,
        r#"Service "orders" exists, and Overdraft did not make it for this resource"#
    );
    wait_eq(|| api.events("factory-taken", "orders", "NameTaken"), [message]);
    assert_eq!(
        (factory.get("Service"), api.get(&factory.path("Deployment"))),
        (theirs, Value::Null)
    );

    api.delete(&factory.path("Service")).ok();
    factory.wait("Ready", "False/Starting");
}

/// `cluster::owned` relies on this to close the gap between looking for an object and making it.
#[test]
fn an_apply_with_an_old_version_creates_but_never_overwrites() {
    let api = in_namespace("factory-race", json!({}));
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "resourceVersion": "1"}});
    let url = path("ConfigMap", "factory-race", "a") + "?fieldManager=test&force=true";
    let apply = || api.send(reqwest::Method::PATCH, &url, "application/apply-patch+yaml", &map);
    apply().ok();
    assert_contains(&apply().error(409), "the object has been modified");
}

#[test]
fn ready_says_why_its_pods_cannot_be_made() {
    let api = in_namespace("factory-refused", json!({}));
    let resources = |request| json!({"podTemplate": {"resources": {"requests": {"cpu": request}, "limits": {"cpu": 1}}}});
    let quota = json!({"kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"pods": 0}}});
    api.create("factory-refused", &quota).ok();
    let factory = Factory::create(api, "factory-refused", "orders", resources(2));
    assert_contains(
        &factory.wait("Ready", "False/WriteFailed"),
        "must be less than or equal to cpu limit",
    );
    factory.edit(resources(1));
    assert_contains(&factory.wait("Ready", "False/RolloutFailed"), "quota: none");
}

#[test]
fn an_upgrade_rolls_three_gateways_at_a_time() {
    let api = in_namespace("factory-upgrade", json!({}));
    let factories = ["a", "b", "c", "d", "e"]
        .map(|name| Factory::create(api, "factory-upgrade", name, json!({"replicas": 1})));
    // As an older operator would have left them.
    let old = json!({
        "metadata": {"annotations": {"overdraft.dev/release": "0.0.1 localhost/overdraft:old"}},
        "spec": {"template": {"spec": {"containers": [{"name": "gateway", "image": "localhost/overdraft:old"}]}}},
    });
    for factory in &factories {
        factory.wait("Ready", "False/Starting");
        // One that has no pod yet counts as rolled out, and would give up its turn at once.
        wait_eq(|| factory.get("Deployment")["status"]["replicas"].take(), 1);
        api.patch_strategic(&factory.path("Deployment"), old.clone()).ok();
    }
    let is_upgraded = |factory: &&Factory| {
        factory.get("Deployment")["spec"]["template"]["spec"]["containers"][0]["image"]
            == "localhost/overdraft:dev"
    };
    wait_eq(|| factories.iter().filter(is_upgraded).count(), 3);

    // Those that wait are still told how to pace, which shows that they have been looked at.
    for factory in &factories {
        factory.edit(json!({"flowControl": {"steps": 7}}));
        wait_eq(|| factory.get("ConnectionFactory")["status"]["observedGeneration"].take(), 2);
        assert_eq!(factory.config()["spec"]["flowControl"]["steps"], 7);
    }
    assert_eq!(factories.iter().filter(is_upgraded).count(), 3);
    wait_until("the rest to follow", || {
        factories.iter().for_each(Factory::make_pods_ready);
        factories.iter().filter(is_upgraded).count() == 5
    });
}
