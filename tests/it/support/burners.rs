//! Pods for the real node that burn a little CPU, and report what the kernel counted for them.

use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};

use super::{
    api::{Api, path},
    objects::{With, container, pod},
};

/// Each life adds its cgroup's CPU time, in microseconds, to that of the lives before.
const REPORT: &str = "cd /sys/fs/cgroup; \
    if [ -f cpu.stat ]; then read _ used <cpu.stat; else read used <cpuacct/cpuacct.usage; used=$((used / 1000)); fi; \
    read life sum </lives/log; life=$((life + 1)); sum=$((sum + used)); \
    echo $life $sum >/lives/log; echo $sum >/dev/termination-log";

fn reporting(name: &str, work: &str, seconds: u64, lives: u32, resources: Value) -> Value {
    let script = format!("timeout {seconds} sh -c '{work}'; {REPORT}; [ $life -ge {lives} ]");
    let main = container(&script, resources)
        .with(json!({"volumeMounts": [{"name": "lives", "mountPath": "/lives"}]}));
    let volumes = json!([{"name": "lives", "emptyDir": {}}]);
    pod(name).with(
        json!({"spec": {"restartPolicy": "OnFailure", "containers": [main], "volumes": volumes}}),
    )
}

/// Uses just what it requests, in each of its lives.
pub fn burner(name: &str, cpu: &str, seconds: u64, lives: u32) -> Value {
    reporting(name, "while :; do :; done", seconds, lives, json!({"limits": {"cpu": cpu}}))
}

/// Uses about a tenth of what it requests.
pub fn frugal(name: &str, seconds: u64) -> Value {
    let work = "while usleep 100000; do i=0; while [ $i -lt 300 ]; do i=$((i + 1)); done; done";
    reporting(name, work, seconds, 1, json!({"requests": {"cpu": "120m"}}))
}

/// Starts pods of 5 to 20 s, one every 3 s.
pub fn run_short_pods(api: &Api, namespace: &str, count: u64) {
    for index in 0..count {
        api.create(namespace, &burner(&format!("short-{index}"), "100m", 5 + index * 7 % 16, 1))
            .ok();
        sleep(Duration::from_secs(3));
    }
}

/// The CPU-seconds of all pods in the namespace, once they have all ended.
pub fn kernel_seconds(api: &Api, namespace: &str) -> Option<f64> {
    let of_pod = |pod: &Value| {
        let ended = &pod["status"]["containerStatuses"][0]["state"]["terminated"];
        let message = ended["message"].as_str().filter(|_| ended["exitCode"] == 0)?;
        Some(message.trim().parse::<f64>().unwrap() / 1e6)
    };
    api.list(&path("Pod", namespace, "")).iter().map(of_pod).sum()
}
