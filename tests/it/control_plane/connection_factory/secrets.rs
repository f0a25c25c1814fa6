//! Who may name a Secret, and how it reaches the pods.

use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    assert_contains,
    gateway::factory::{Factory, manifest},
    objects::With,
    process::stdout,
    stack::Stack,
    wait_eq, wait_until,
};

const FIELDS: [&str; 4] = [
    "tls.secretName",
    "destination.tls.caSecretName",
    "destination.tls.clientCertSecretName",
    "destination.credentialsSecretName",
];

fn naming(field: &str, secret: &str) -> Value {
    field.rsplit('.').fold(json!(secret), |value, key| json!({key: value}))
}

fn naming_all(secret: &str) -> Value {
    FIELDS.iter().fold(json!({}), |spec, field| spec.with(naming(field, secret)))
}

/// A user who may write ConnectionFactories, and get no Secret but `own`.
fn author(namespace: &str) -> Api {
    let api = &Stack::shared().api;
    api.create_namespace(namespace, json!({}));
    for command in [
        "create role own --verb=get --resource=secrets --resource-name=own",
        "create rolebinding own --role=own --user=author",
        "create rolebinding write --clusterrole=overdraft-connection-factory-edit --user=author",
    ] {
        stdout(api.kubectl(&["-n", namespace]).args(command.split(' ')));
    }
    let author = api.as_user("author");
    let factories = path("ConnectionFactory", namespace, "");
    wait_until("the role bindings", || !author.get(&factories).is_null());
    author
}

#[test]
fn creating_one_takes_the_right_to_get_each_secret_that_it_names() {
    let author = author("factory-create");
    let create = |name, spec| author.create("factory-create", &manifest(name, spec));
    for field in FIELDS {
        let message = create("refused", naming_all("own").with(naming(field, "other"))).error(403);
        assert_contains(&message, &format!("spec.{field}: "));
        assert_contains(&message, "must be allowed to get the Secret");
    }
    create("all-four", naming_all("own")).ok();
    create("none", json!({"destination": {"tls": {}}})).ok();
}

#[test]
fn changing_the_spec_takes_that_right_too_and_changing_the_metadata_does_not() {
    let (author, api) = (author("factory-change"), &Stack::shared().api);
    let spec = naming("destination.credentialsSecretName", "other");
    let factory = Factory::create(api, "factory-change", "orders", spec);
    let patch = |change| author.patch(&factory.path("ConnectionFactory"), change);
    let message = patch(json!({"spec": {"destination": {"port": 8001}}})).error(403);
    assert_contains(&message, "spec.destination.credentialsSecretName: ");
    patch(json!({"metadata": {"labels": {"team": "shop"}, "annotations": {"note": "a"}}})).ok();
    // The operator, which may read no Secret, still writes the status.
    factory.wait("Ready", "False/Starting");
    patch(json!({"spec": naming("destination.credentialsSecretName", "own")})).ok();
}

#[test]
fn each_is_mounted_by_its_role_and_the_service_leaves_the_pods_from_before_tls() {
    let api = &Stack::shared().api;
    api.create_namespace("factory-mounts", json!({}));
    let factory = Factory::create(api, "factory-mounts", "orders", json!({}));
    let pod = || factory.get("Deployment")["spec"]["template"]["spec"].take();
    let before = pod()["containers"][0].take();

    factory.edit(naming_all("all"));
    wait_eq(|| pod()["volumes"].as_array().unwrap().len(), 5);
    let (volume, container) = (pod()["volumes"][2].take(), pod()["containers"][0].take());
    assert_eq!(volume["secret"]["optional"], true);
    assert_eq!(volume["secret"]["items"], json!([{"key": "ca.crt", "path": "ca.crt"}]));
    assert_eq!(
        container["volumeMounts"][2],
        json!({"name": volume["name"], "mountPath": "/var/run/secrets/overdraft/destination-ca", "readOnly": true})
    );
    let flags = |container: &Value| {
        let args = container["args"].as_array().unwrap().iter();
        Vec::from_iter(args.map(|arg| arg.as_str().unwrap().split('=').next().unwrap().to_owned()))
    };
    assert_eq!(flags(&container), flags(&before), "a pinned image would refuse a new flag");
    assert_contains(&container["args"].to_string(), "--max-connections=1000");
    let target = factory.get("Service")["spec"]["ports"][0]["targetPort"].take();
    assert_eq!(target, container["ports"][0]["name"]);
    assert_ne!(target, before["ports"][0]["name"]);
}
