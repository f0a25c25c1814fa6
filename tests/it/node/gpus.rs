//! GPUs on the real node, which has no kube-state-metrics.

use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    objects::{With, container},
    reservations::reserving,
    tenant::Tenant,
    wait_for, wait_until,
};

/// The node's GPUs are time-sliced in four, so only AMD's is whole.
const GPUS: [(&str, f64); 4] = [
    ("amd.com/gpu", 1.0),
    ("nvidia.com/mig-3g.40gb", 3.0 / 7.0),
    ("nvidia.com/gpu", 0.25),
    ("nvidia.com/gpu.shared", 0.25),
];

/// The kernel's clock is the measure, since the pods' own times are what the meter reads.
fn seconds_in(uptime: &str) -> f64 {
    uptime.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn pods_of_3_10_and_60_seconds_are_charged_from_binding_to_exit() {
    let (api, node) = (Api::of_node(), path("Node", "", "node"));
    let capacity: Value = GPUS.into_iter().map(|(resource, _)| (resource, "8")).collect();
    api.patch(&node, json!({"metadata": {"labels": {"nvidia.com/gpu.replicas": "4"}}})).ok();
    api.patch(&format!("{node}/status"), json!({"status": {"capacity": capacity}})).ok();
    let meters = json!([{"name": "gpu", "preset": "GpuRequests"}]);
    let spec = json!({"sku": "F64", "namespaces": ["gpus", "gpus-*"], "meters": meters});
    let tenant = Tenant::on(&api, "gpus", spec);
    wait_until("the kubelet", || api.get(&node)["status"]["allocatable"]["amd.com/gpu"] == "8");

    let mut pods = Vec::new();
    for seconds in [60, 10, 3] {
        for (resource, gpus) in GPUS {
            let namespace = format!("gpus-{}", pods.len());
            api.create_namespace(&namespace, json!({}));
            let script = format!("sleep {seconds}; cat /proc/uptime >/dev/termination-log");
            let containers = [container(&script, json!({"limits": {resource: 1}}))];
            let pod = reserving("job", json!({})).with(json!({"spec": {"containers": containers}}));
            api.create(&namespace, &pod).ok();
            let pod = path("Pod", &namespace, "job");
            wait_until("a node", || api.get(&pod)["spec"]["nodeName"].is_string());
            let bound = seconds_in(&std::fs::read_to_string("/proc/uptime").unwrap());
            pods.push((namespace, resource, gpus, bound));
        }
    }
    let exit_of = |namespace: &str| {
        let pod = api.get(&path("Pod", namespace, "job"));
        pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"]
            .as_str()
            .map(seconds_in)
    };
    let exits: Vec<f64> = pods.iter().map(|pod| wait_for("an exit", || exit_of(&pod.0))).collect();
    tenant.wait_for_timepoints(2);

    for ((namespace, resource, gpus, bound), exited) in pods.into_iter().zip(exits) {
        let (held, charged) = (exited - bound, tenant.billed(&namespace, "gpu") / gpus);
        println!("{resource}: held for {held:.2} s, charged for {charged:.2} s");
        assert!((charged - held).abs() <= 2.0, "{resource}: {charged} s of {held} s");
        api.delete(&path("Namespace", "", &namespace)).ok();
    }
}
