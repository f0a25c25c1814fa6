//! What a factory and a policy cost the API server while nothing happens.

use std::{thread::sleep, time::Duration};

use serde_json::json;

use crate::support::{
    bench::{api_writes, row},
    gateway::factory::Factory,
    sleepers::Sleepers,
    stack::Stack,
    timed::{make_ready, series, timed},
    wait_eq,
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
        sleepers.create(&timed("Deployment", name, 1)).ok();
        let pods = make_ready(&sleepers, name, 1);
        stack.exporter.set(&series("in_use", &sleepers, &pods[0]), in_use);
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
