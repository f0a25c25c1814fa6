//! Nothing is put to sleep that could not be woken, or on a guess.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::sleepers;
use crate::support::{
    api::{condition, condition_message},
    assert_contains,
    objects::{With, autoscaler, owned_by, sleeper},
    sleepers::{Sleepers, policy, service},
    stack::Stack,
    timed::{annotated, make_idle, make_ready, series, timed},
    wait_eq, wait_for, wait_until,
};

#[track_caller]
fn assert_blocked(sleepers: &Sleepers, name: &str, reason: &str, message: &str) {
    let look = || {
        let said = sleepers.record(name)["message"].as_str().unwrap_or("").to_owned();
        format!(
            "{}: {}",
            sleepers.state(name),
            if said.contains(message) { message } else { &said }
        )
    };
    wait_eq(look, format!("Blocked/{reason}: {message}"));
    assert_eq!(sleepers.replicas(name), u32::from(reason != "ScaledToZero"), "{name}");
}

#[test]
fn blocks_what_would_not_come_back_as_it_was() {
    let (stack, sleepers) = (Stack::shared(), sleepers("obstacles", json!({})));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}});
    let owner = sleepers.create(&owner).ok();
    // An owner whose kind the cluster does not know is never collected.
    let scaled_object = json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "a", "uid": "1"}});
    sleepers.create(&autoscaler("keda", 1, 2).with(owned_by(&scaled_object))).ok();
    for (name, spec) in [
        ("headless", json!({"clusterIP": "None"})),
        ("udp", json!({"ports": [{"port": 53, "protocol": "UDP"}]})),
        ("scraped", json!({"ports": [{"name": "metrics", "port": 9090}]})),
    ] {
        sleepers.create(&service(name, 80).with(json!({"spec": spec}))).ok();
    }
    let deletes_claims =
        json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}});
    let no_timer = || annotated("wake-at", Value::Null);
    let cases = [
        ("busy", annotated("busy", "true"), "Busy", "overdraft.dev/busy"),
        ("claims", deletes_claims, "DeletesClaims", "deletes its claims"),
        ("owned", owned_by(&owner), "OtherController", "the ConfigMap that owns it"),
        ("keda", json!({}), "OtherController", "KEDA"),
        ("typo", annotated("wake-at", "8am"), "InvalidWakeAt", "wake-at is \"8am\", not a time"),
        ("late", annotated("wake-at", "2020-01-01T00:00:00Z"), "NoWayToWake", "in the future"),
        ("headless", no_timer(), "NoWayToWake", "no Service with a cluster IP"),
        ("udp", no_timer(), "NoWayToWake", "a TCP port"),
        ("scraped", no_timer(), "NoWayToWake", "not in ignorePorts"),
    ];
    for (name, patch, ..) in &cases {
        let kind = if *name == "claims" { "StatefulSet" } else { "Deployment" };
        sleepers.create(&timed(kind, name, 1).with(patch.clone())).ok();
        make_idle(stack, &sleepers, name, 1);
    }
    sleepers.create(&timed("Deployment", "zero", 0)).ok();
    sleepers.create(&timed("Deployment", "starting", 1)).ok();
    sleepers.create(&timed("Deployment", "control", 1)).ok();
    make_idle(stack, &sleepers, "control", 1);

    sleepers.wait_until_asleep("control");
    for (name, _, reason, message) in cases {
        assert_blocked(&sleepers, name, reason, message);
    }
    assert_blocked(&sleepers, "zero", "ScaledToZero", "its user");
    assert_blocked(&sleepers, "starting", "RollingOut", "up to date and ready");
    wait_eq(|| sleepers.api.events(&sleepers.name, "typo", "InvalidWakeAt").len(), 1);

    sleepers.create(&policy("younger", json!({}))).ok();
    let record = || sleepers.get("DehydrationPolicy", "younger")["status"]["workloads"][1].clone();
    wait_eq(|| record()["message"].take(), "the older policy previews selects it too");
    assert_eq!(
        (&record()["name"], &record()["reason"]),
        (&json!("control"), &json!("OlderPolicy"))
    );
    assert_eq!(sleepers.replicas("control"), 0);
}

#[test]
fn missing_or_stale_samples_are_not_idleness() {
    let spec =
        json!({"activity": [{"counter": "requests_total"}], "criteria": null, "minIdle": "4s"});
    let (stack, sleepers) = (Stack::shared(), sleepers("unmeasured", spec));
    let counter = |pod: &String| series("requests_total", &sleepers, pod);
    let mut pods = Vec::new();
    for name in ["absent", "stale", "rising", "nan"] {
        sleepers.create(&timed("Deployment", name, 1)).ok();
        pods.extend(make_ready(&sleepers, name, 1));
    }
    // The same pod's name in another namespace does not count.
    stack.exporter.set(&counter(&pods[0]).replace("unmeasured", "other"), 0.0);
    stack.exporter.rise(&counter(&pods[1]), 1.0);
    stack.exporter.rise(&counter(&pods[2]), 1.0);
    stack.exporter.set(&counter(&pods[3]), f64::NAN);
    let samples = format!("count_over_time({}[1m])", counter(&pods[1]));
    wait_until("two samples", || stack.prometheus.value(&samples) >= Some(2.0));
    stack.exporter.remove(&counter(&pods[1]));

    assert_blocked(&sleepers, "absent", "NoSeries", "requests_total has no series");
    assert_blocked(&sleepers, "stale", "StaleSeries", "requests_total has no fresh sample");
    assert_eq!(["rising", "nan"].map(|name| sleepers.state(name)), ["Active/RecentlyUsed"; 2]);
    assert_eq!(condition(&sleepers.policy(), "MetricsAvailable"), "False/NoSeries");
    assert_contains(
        &condition_message(&sleepers.policy(), "MetricsAvailable"),
        "criteria.nodeMemory",
    );
}

#[test]
fn blocks_what_the_waker_could_not_stand_in_for() {
    let (stack, sleepers) = (Stack::shared(), sleepers("waker-obstacles", json!({})));
    let add = |name: &str, patch: Value| {
        sleepers.create(&service(name, 8080)).ok();
        sleepers.create(&timed("Deployment", name, 1).with(patch)).ok();
        make_idle(stack, &sleepers, name, 1);
    };
    let containers =
        [sleeper(json!({})), sleeper(json!({})).with(json!({"name": "linkerd-proxy"}))];
    add("web", json!({}));
    add("meshed", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
    let ports: Vec<_> =
        (1..=33).map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    add("wide", json!({}));
    sleepers.patch("Service", "wide", json!({"spec": {"ports": ports}})).ok();
    assert_blocked(&sleepers, "wide", "TooManyPorts", "add some to ignorePorts");
    assert_blocked(&sleepers, "meshed", "Mesh", "its pods have linkerd-proxy");
    assert_blocked(&sleepers, "web", "WakerNotReady", "no ready pod");
    assert_eq!(condition(&sleepers.policy(), "Ready"), "False/WakerNotReady");

    let guard = |spec: Value| sleepers.patch("NetworkPolicy", "guard", json!({"spec": spec})).ok();
    let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "ingress": [{"ports": [{"port": 8080}]}]});
    let kind = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"});
    sleepers.create(&kind.with(json!({"metadata": {"name": "guard"}, "spec": spec}))).ok();
    assert_blocked(&sleepers, "web", "NetworkPolicy", "guard selects its pods but not the waker");
    guard(json!({"podSelector": {"matchLabels": null}}));
    assert_blocked(
        &sleepers,
        "web",
        "NetworkPolicy",
        "guard would keep its clients from the waker",
    );
    guard(json!({"ingress": [{"ports": [{"port": 8080}, {"port": 20000, "endPort": 20999}]}]}));
    assert_blocked(&sleepers, "web", "WakerNotReady", "no ready pod");

    let waker_only = json!({"podSelector": {"matchLabels": {"overdraft.dev/component": "waker"}}, "ingress": [{}]});
    let other = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "other"}, "spec": waker_only});
    sleepers.create(&other).ok();
    assert_blocked(
        &sleepers,
        "web",
        "NetworkPolicy",
        "other opens the waker to clients that may not",
    );
    sleepers.api.delete(&sleepers.path("NetworkPolicy", "other")).ok();
    let local = json!({"metadata": {"name": "local"}, "spec": {"internalTrafficPolicy": "Local"}});
    sleepers.create(&crate::support::sleepers::service("web", 8080).with(local)).ok();
    assert_blocked(&sleepers, "web", "ServiceNotDiverted", "cannot stand in for Service local");
    sleepers.api.delete(&sleepers.path("Service", "local")).ok();

    // The waker's pod is ready, and the test answers at its address.
    let (listener, answer) =
        (TcpListener::bind("127.0.80.81:7072").unwrap(), Arc::new(Mutex::new("hello")));
    let current = answer.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", current.lock());
        }
    });
    let wakers = sleepers.path("Pod", "") + "?labelSelector=overdraft.dev/component=waker";
    let waker = wait_for("the waker's pod", || sleepers.api.list(&wakers).pop());
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now()});
    let status = json!({"status": {"podIPs": [{"ip": "127.0.80.81"}], "conditions": [ready]}});
    let path = sleepers.path("Pod", waker["metadata"]["name"].as_str().unwrap()) + "/status";
    sleepers.api.patch(&path, status).ok();
    assert_blocked(&sleepers, "web", "WakerUnreachable", "cannot reach port 7072");
    // The API server refuses a slice with a loopback address.
    *answer.lock() = "\"Able\"";
    assert_blocked(&sleepers, "web", "HandoverFailed", "could not be sent to the waker");

    sleepers.edit_policy(json!({"waker": {"podTemplate": {"labels": {"app": "web"}}}}));
    assert_blocked(&sleepers, "web", "ServiceSelectsWaker", "Service web selects the waker's pods");
}
