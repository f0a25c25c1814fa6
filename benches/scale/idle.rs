//! What a factory and a policy cost the API server while nothing happens.

use std::{thread::sleep, time::Duration};

use serde_json::json;

use crate::support::{
    bench::{api_writes, row},
    gateway::factory::Factory,
    objects::{With, workload},
    sleepers::Sleepers,
    stack::Stack,
    wait_eq, wait_for,
};

const RESOURCES: [&str; 12] = [
    "connectionfactories",
    "dehydrationpolicies",
    "configmaps",
    "deployments",
    "endpointslices",
    "events",
    "namespaces",
    "pods",
    "rolebindings",
    "roles",
    "serviceaccounts",
    "services",
];

/// The factory's queue is short, though its length changes; one of the policy's workloads sleeps,
/// and the other is in use.
pub fn writes() {
    let stack = Stack::start("bench-idle", &[]);
    let sleepers = Sleepers::new(&stack.api, "idle", json!({}));
    for (name, in_use) in [("asleep", 0.0), ("awake", 1.0)] {
        let timer = json!({"overdraft.dev/wake-at": "2100-01-01T00:00:00Z"});
        let timed = json!({"metadata": {"annotations": timer}, "spec": {"replicas": 1}});
        sleepers.create(&workload("Deployment", name).with(timed)).ok();
        let pod = wait_for("the pod", || sleepers.pods_of(name).pop())["metadata"]["name"].take();
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now()});
        let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
        sleepers.patch("Pod", &format!("{}/status", pod.as_str().unwrap()), status).ok();
        stack.exporter.set(&format!(r#"in_use{{namespace="idle",pod={pod}}}"#), in_use);
    }
    stack.exporter.follow(r#"waiting{namespace="idle"}"#, || fastrand::f64() * 10.0);
    let thresholds = json!({"messages": {"metric": "waiting", "high": 100, "low": 20}});
    let factory = Factory::create(&stack.api, "idle", "orders", json!({"thresholds": thresholds}));
    wait_eq(|| factory.pods().len(), 2);
    factory.make_pods_ready();
    wait_eq(
        || {
            [factory.condition("Ready"), factory.condition("MetricsAvailable")]
                .map(|it| it.starts_with("True"))
        },
        [true; 2],
    );
    sleepers.wait_until_asleep("asleep");
    sleep(Duration::from_secs(10));

    let before = api_writes(&stack.api, &RESOURCES);
    sleep(Duration::from_secs(60));
    let writes = api_writes(&stack.api, &RESOURCES) - before;
    row("API writes for an idle factory and an idle policy, in 60 s", writes, "", "none");
}
