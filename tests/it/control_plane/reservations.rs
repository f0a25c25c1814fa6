//! What pods reserve, against the API server and the real scheduler.

use std::{thread::sleep, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    assert_contains, metric,
    objects::{With, capacity},
    reservations::{placed, reserving},
    stack::Stack,
    tenant::Tenant,
    uncharged::assert_reported,
    wait_eq, wait_for, wait_until,
};

/// Each timepoint is rounded to a millionth of a CU-second.
const EXACT: f64 = 0.001;

fn metered_by(meters: Value) -> Value {
    json!({"sku": "F1000", "meters": meters})
}

fn add_node(api: &Api, name: &str, labels: Value, resources: Value) {
    let resources = json!({"cpu": 64, "memory": "1Ti", "pods": 100}).with(resources);
    let metadata = json!({"name": name, "labels": labels.with(json!({"name": name}))});
    let status = json!({"capacity": resources, "allocatable": resources});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status});
    api.create("", &node).ok();
    api.patch(&path("Node", "", name), json!({"spec": {"taints": null}})).ok();
}

fn dra(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Publishes devices as their driver would, in a class of the driver's name.
fn add_driver(api: &Api, driver: &str, node: &str, devices: &[&str]) {
    let selectors = [json!({"cel": {"expression": format!("device.driver == '{driver}'")}})];
    let class = dra("DeviceClass", driver, json!({"selectors": selectors}));
    api.post("/apis/resource.k8s.io/v1/deviceclasses", &class).ok();
    let devices: Vec<_> = devices.iter().map(|name| json!({"name": name})).collect();
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    let slice = json!({"driver": driver, "nodeName": node, "pool": pool, "devices": devices});
    api.create("", &dra("ResourceSlice", driver, slice)).ok();
}

fn claiming(name: &str, field: &str, claim: &str) -> Value {
    let claims = [json!({"name": "devices", field: claim})];
    reserving(name, json!({})).with(json!({"spec": {"resourceClaims": claims}}))
}

/// Two FPGAs, as the second choice, in a claim that is made for the pod and goes with it.
fn create_fpga_pod(tenant: &Tenant, name: &str) {
    let choice =
        |name, count| json!({"name": name, "deviceClassName": "fpga.example.com", "count": count});
    let request = json!({"name": "a", "firstAvailable": [choice("many", 9), choice("few", 2)]});
    let claim = json!({"spec": {"devices": {"requests": [request]}}});
    tenant.create(&dra("ResourceClaimTemplate", name, claim)).ok();
    tenant.create(&claiming(name, "resourceClaimTemplateName", name)).ok();
}

#[test]
fn each_device_is_charged_once_by_the_first_meter_that_matches_it() {
    let stack = Stack::start("devices", &[]);
    let (api, _scheduler) = (&stack.api, stack.control_plane.start_scheduler());
    let h100 = json!({"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"});
    let sliced = json!({"nvidia.com/gpu.replicas": "4"});
    add_node(api, "h100", h100.clone(), json!({"nvidia.com/gpu": 8}));
    add_node(
        api,
        "sliced",
        sliced.clone(),
        json!({"nvidia.com/gpu": 8, "nvidia.com/gpu.shared": 8}),
    );
    add_node(api, "mig", json!({}), json!({"nvidia.com/mig-3g.40gb": 2}));
    let others = json!({"google.com/tpu": 4, "aws.amazon.com/neuron": 1, "rdma/hca": 1});
    add_node(api, "other", json!({}), others);
    add_driver(api, "gpu.nvidia.com", "other", &["gpu-0", "gpu-1-mig-2g20gb-14-0"]);
    add_driver(api, "fpga.example.com", "other", &["a", "b"]);

    let watches = || {
        let page = api.metrics();
        ["nodes", "resourceclaims"].map(|kind| {
            metric(&page, "apiserver_longrunning_requests", &[&format!("resource=\"{kind}\"")])
        })
    };
    let cpu = json!([{"name": "cpu", "preset": "CpuRequests"}]);
    let tenant = Tenant::on(api, "devices", metered_by(cpu.clone()));
    tenant.create(&reserving("probe", json!({}))).ok();
    tenant.finish("probe");
    let without_meters = watches();
    let mut meters = json!([
        {"name": "h100", "preset": "GpuRequests", "nodeSelector": h100, "cuPerUnit": 40},
        {"name": "sliced", "preset": "GpuRequests", "nodeSelector": sliced},
        {"name": "mig", "preset": "GpuRequests", "nodeSelector": {"name": "mig"}},
        {"name": "gpu", "preset": "GpuRequests"},
        {"name": "tpu", "resource": "google.com/tpu", "cuPerUnit": 12},
        {"name": "fpga", "deviceClass": "fpga.example.com", "cuPerUnit": 4},
        {"name": "too-late", "deviceClass": "gpu.nvidia.com"},
    ]);
    tenant.edit(json!({"meters": meters}));
    wait_eq(watches, without_meters.map(|count| count + 2.0));

    for (name, node, limits) in [
        ("h100", "h100", json!({"nvidia.com/gpu": 4})),
        ("share", "sliced", json!({"nvidia.com/gpu": 1})),
        ("renamed", "sliced", json!({"nvidia.com/gpu.shared": 2})),
        ("mig", "mig", json!({"nvidia.com/mig-3g.40gb": 1})),
        ("tpu", "other", json!({"google.com/tpu": 4, "rdma/hca": 1})),
        ("unschedulable", "h100", json!({"nvidia.com/gpu": 9})),
    ] {
        let on_node = json!({"spec": {"nodeSelector": {"name": node}}});
        tenant.create(&reserving(name, limits).with(on_node)).ok();
    }
    let request =
        json!({"name": "a", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": 2}});
    tenant
        .create(&dra("ResourceClaim", "shared", json!({"devices": {"requests": [request]}})))
        .ok();
    tenant.create(&claiming("first", "resourceClaimName", "shared")).ok();
    create_fpga_pod(&tenant, "fpga");
    let claimed_at = tenant.bound_at("first");
    tenant.create(&claiming("second", "resourceClaimName", "shared")).ok();
    tenant.bound_at("second");
    tenant.wait_for_timepoints(1);
    assert_eq!(tenant.condition("FullyMetered").split('/').next(), Some("True"));

    let [h100, share, renamed, mig, tpu, fpga, _] =
        ["h100", "share", "renamed", "mig", "tpu", "fpga", "first"].map(|pod| tenant.finish(pod));
    // As an autoscaler would, before the pod's last seconds are booked.
    api.delete(&path("Node", "", "h100")).ok();
    sleep(Duration::from_secs(2));
    let claimed = (tenant.exit("second") - claimed_at) as f64;
    tenant.create(&reserving("neuron", json!({"aws.amazon.com/neuron": 1}))).ok();
    tenant.wait_for_timepoints(2);
    tenant.assert_billed("h100", 40.0 * 4.0 * h100, EXACT);
    tenant.assert_billed("sliced", share / 4.0 + renamed / 2.0, EXACT);
    tenant.assert_billed("mig", mig * 3.0 / 7.0, EXACT);
    tenant.assert_billed("tpu", 12.0 * 4.0 * tpu, EXACT);
    // The claims are released within the second in which their pods exit.
    tenant.assert_billed("gpu", claimed * 9.0 / 7.0, 0.5 * 9.0 / 7.0 + EXACT);
    tenant.assert_billed("fpga", 4.0 * 2.0 * fpga, 4.0 + EXACT);
    tenant.assert_billed("too-late", 0.0, 0.0);

    let cause = "hold aws.amazon.com/neuron, which no meter counts";
    assert_reported(&stack, &tenant, "FullyMetered", "AcceleratorNotMetered", cause);
    let free = json!({"name": "neuron", "resource": "aws.amazon.com/neuron", "cuPerUnit": 0});
    meters.as_array_mut().unwrap().push(free);
    tenant.edit(json!({"meters": meters}));
    wait_until("the condition", || tenant.condition("FullyMetered").starts_with("True"));

    tenant.edit(json!({"meters": cpu}));
    wait_eq(watches, without_meters);
}

#[test]
fn cpu_and_memory_are_charged_as_the_scheduler_reserves_them() {
    let meters = json!([
        {"name": "cpu", "preset": "CpuRequests"},
        {"name": "memory", "preset": "MemoryRequests"},
    ]);
    let tenant = Tenant::new("reserved", metered_by(meters));
    let whole = json!({"spec": {"resources": {"requests": {"memory": "3Gi"}}}});
    tenant.create(&placed("pod-level", json!({})).with(whole)).ok();
    tenant.create(&placed("resized", json!({"cpu": 1}))).ok();
    sleep(Duration::from_secs(2));
    let resources = json!({"requests": {"cpu": 2}, "limits": {"cpu": 2}});
    let resize = json!({"spec": {"containers": [{"name": "main", "resources": resources}]}});
    tenant.api.patch_strategic(&(tenant.path("Pod", "resized") + "/resize"), resize).ok();
    let resized_at = Timestamp::now().as_millisecond() as f64 / 1000.0;
    sleep(Duration::from_secs(3));

    let (bound, exited) = (tenant.bound_at("resized") as f64, tenant.exit("resized") as f64);
    let pod_level = tenant.finish("pod-level");
    tenant.wait_for_timepoints(2);
    tenant.assert_billed("cpu", (exited - bound) + (exited + 0.5 - resized_at), 1.0);
    tenant.assert_billed("memory", 3.0 * pod_level, EXACT);
}

#[test]
fn a_time_with_no_replica_is_made_up_for_or_reported() {
    let stack = Stack::start("no-replica", &["--lease-duration=2s"]);
    let (api, _scheduler) = (&stack.api, stack.control_plane.start_scheduler());
    add_node(api, "node", json!({}), json!({}));
    add_driver(api, "fpga.example.com", "node", &["a", "b"]);
    let meters = json!([
        {"name": "cpu", "preset": "CpuRequests"},
        {"name": "memory", "preset": "MemoryRequests"},
        {"name": "fpga", "deviceClass": "fpga.example.com"},
    ]);
    let tenant = Tenant::on(api, "no-replica", metered_by(meters));
    let without_replicas = |meanwhile: &mut dyn FnMut()| {
        tenant.wait_for_timepoints(1);
        stack.replicas.iter().for_each(|replica| replica.kill());
        meanwhile();
        stack.start_operator();
        tenant.wait_for_timepoints(1);
    };
    let core = |name| tenant.create(&placed(name, json!({"cpu": 1}))).ok();
    // With the API server goes its memory of the latest changes.
    let restart_api_server = || {
        stack.control_plane.kill_api_server();
        stack.control_plane.start_api_server();
    };

    // The API server still has the deletions, and Prometheus is not needed.
    stack.prometheus.stop();
    let [mut cpu, mut fpga] = [0.0; 2];
    core("deleted");
    without_replicas(&mut || {
        core("unseen");
        create_fpga_pod(&tenant, "fpga");
        tenant.bound_at("fpga");
        sleep(Duration::from_secs(2));
        (cpu, fpga) = (tenant.finish("deleted") + tenant.finish("unseen"), tenant.finish("fpga"));
        wait_eq(|| api.list(&tenant.path("ResourceClaim", "")).len(), 0);
    });
    tenant.assert_billed("cpu", cpu, EXACT);
    tenant.assert_billed("fpga", 2.0 * fpga, 1.0 + EXACT);
    assert_eq!(tenant.condition("MetricsAvailable").split('/').next(), Some("True"));
    assert_eq!(tenant.events("ReservationsMissed"), [""; 0]);
    let doctor = String::from_utf8(api.overdraft(&["doctor"]).output().unwrap().stdout).unwrap();
    assert_contains(&doctor, "the meters of no-replica do not need it");

    // It no longer has them. A pod that exists is charged to its end, and an Event gives the gap.
    stack.prometheus.restart();
    core("remains");
    without_replicas(&mut || {
        cpu += (tenant.exit("remains") - tenant.bound_at("remains")) as f64;
        core("lost");
        tenant.finish("lost");
        restart_api_server();
    });
    tenant.assert_billed("cpu", cpu, EXACT);
    let event = wait_for("the Event", || tenant.events("ReservationsMissed").pop());
    assert_contains(&event, "Pods that were deleted between 20");
    assert_contains(&event, "kube-state-metrics has no series");

    // kube-state-metrics has the pod that went, and also one that the watch knows.
    let series = |pod: &str, resource: &str| {
        let labels = format!(r#"namespace="no-replica",pod="{pod}",container="main",node="node""#);
        format!(r#"kube_pod_container_resource_requests{{{labels},resource="{resource}"}}"#)
    };
    stack.exporter.set(&series("remains", "cpu"), 1.0);
    let mut memory = 0.0;
    without_replicas(&mut || {
        tenant.create(&placed("recorded", json!({"memory": "1Gi"}))).ok();
        stack.exporter.set(&series("recorded", "memory"), (1 << 30) as f64);
        sleep(Duration::from_secs(6));
        stack.exporter.remove(&series("recorded", "memory"));
        memory = tenant.finish("recorded");
        restart_api_server();
    });
    tenant.assert_billed("cpu", cpu, EXACT);
    tenant.assert_billed("memory", memory, 2.5);
    wait_eq(|| tenant.events("ReservationsRecovered").len(), 1);
}

#[test]
fn a_meter_that_cannot_work_is_refused() {
    let api = &Stack::shared().api;
    let apply = |meters: Vec<Value>| {
        let name =
            |(index, meter): (usize, Value)| meter.with(json!({"name": format!("m{index}")}));
        let meters: Value = meters.into_iter().enumerate().map(name).collect();
        let manifest = capacity("bad-meters", metered_by(meters));
        let offline = serde_json::from_value::<overdraft::api::Capacity>(manifest.clone());
        let reply = api.post(&(path("Capacity", "", "") + "?dryRun=All"), &manifest);
        (reply, offline.unwrap().spec.policy().map_err(|error| error.to_string()))
    };
    let (one_source, on_nodes) =
        ("exactly one of preset, resource, deviceClass", "only with CpuRequests");
    for (meter, reason) in [
        (json!({"preset": "GpuRequests", "resource": "a.io/b"}), one_source),
        (json!({"deviceClass": "a.io", "gauge": "up"}), one_source),
        (json!({}), one_source),
        (json!({"counter": "up", "nodeSelector": {"a": "b"}}), on_nodes),
        (json!({"preset": "CpuUsage", "nodeSelector": {"a": "b"}}), on_nodes),
        (json!({"resource": "cpu"}), "must be an extended resource"),
        (json!({"deviceClass": "a.io/b"}), "must be the name of a DeviceClass"),
    ] {
        let (reply, offline) = apply(vec![meter]);
        assert_contains(&reply.error(422), reason);
        assert_contains(&offline.unwrap_err(), reason);
    }
    let meter = json!({"resource": "huawei.com/Ascend910", "nodeSelector": {"a": "b"}});
    let (reply, offline) = apply(vec![meter.clone(); 32]);
    assert_eq!((reply.code, offline.is_ok()), (201, true));
    let (reply, offline) = apply(vec![meter; 33]);
    assert_contains(&reply.error(422), "at most 32");
    assert_contains(&offline.unwrap_err(), "at most 32");
}
