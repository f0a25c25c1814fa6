//! Workloads that can sleep where no kubelet and no waker run: they have a timer.

use serde_json::{Value, json};

use super::{
    objects::{With, workload},
    sleepers::Sleepers,
    stack::Stack,
    wait_for,
};

const FAR_OFF: &str = "2100-01-01T00:00:00Z";

pub fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {format!("overdraft.dev/{key}"): value.into()}}})
}

/// Its pods go at once when they are deleted.
pub fn timed(kind: &str, name: &str, replicas: u32) -> Value {
    let pod = json!({"spec": {"terminationGracePeriodSeconds": 0}});
    let spec = json!({"spec": {"replicas": replicas, "template": pod}});
    workload(kind, name).with(spec).with(annotated("wake-at", FAR_OFF))
}

/// Does the kubelet's part: calls the pods ready, and returns their names.
pub fn make_ready(sleepers: &Sleepers, name: &str, count: usize) -> Vec<String> {
    let pods = wait_for("the pods", || Some(sleepers.pods_of(name)).filter(|it| it.len() == count));
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now()});
    let names = pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
    let names: Vec<String> = names.collect();
    for name in &names {
        let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
        sleepers.api.patch(&(sleepers.path("Pod", name) + "/status"), status).ok();
    }
    names
}

pub fn series(metric: &str, sleepers: &Sleepers, pod: &str) -> String {
    format!(r#"{metric}{{namespace="{}",pod="{pod}",container="main"}}"#, sleepers.name)
}

/// Also gives each pod the gauge `in_use`, at zero.
pub fn make_idle(stack: &Stack, sleepers: &Sleepers, name: &str, count: usize) -> Vec<String> {
    let pods = make_ready(sleepers, name, count);
    pods.iter().for_each(|pod| stack.exporter.set(&series("in_use", sleepers, pod), 0.0));
    pods
}
