//! Pods that reserve something, where no kubelet runs them, and what they are charged.

use jiff::Timestamp;
use overdraft::engine::cu_seconds;
use serde_json::{Value, json};

use super::{
    objects::{With, pod, sleeper},
    tenant::Tenant,
    wait_for,
};

/// A pod that runs once, and asks for `limits`.
pub fn reserving(name: &str, limits: Value) -> Value {
    let containers = [sleeper(json!({"limits": limits}))];
    pod(name).with(json!({"spec": {"restartPolicy": "Never", "containers": containers}}))
}

/// The same, created on a node.
pub fn placed(name: &str, limits: Value) -> Value {
    reserving(name, limits).with(json!({"spec": {"nodeName": "somewhere"}}))
}

impl Tenant {
    /// Waits until the pod has a node, and returns the second in which it got it.
    pub fn bound_at(&self, pod: &str) -> i64 {
        let is_bound = |pod: &Value| pod["spec"]["nodeName"].is_string();
        let pod = wait_for("a node", || Some(self.get("Pod", pod)).filter(is_bound));
        let scheduled = pod["status"]["conditions"][0]["lastTransitionTime"].as_str();
        let time = scheduled.or(pod["metadata"]["creationTimestamp"].as_str());
        time.unwrap().parse::<Timestamp>().unwrap().as_second()
    }

    /// Reports as a kubelet would that the pod's container has exited, and returns that second.
    pub fn exit(&self, pod: &str) -> i64 {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
        let state = json!({"terminated": {"exitCode": 0, "startedAt": now, "finishedAt": now}});
        let container = json!({"name": "main", "image": "a", "imageID": "a", "ready": false, "restartCount": 0, "state": state});
        let status = json!({"status": {"phase": "Succeeded", "containerStatuses": [container]}});
        self.api.patch(&(self.path("Pod", pod) + "/status"), status).ok();
        now.as_second()
    }

    /// Lets the pod exit, deletes it, and returns for how many seconds it had its node.
    pub fn finish(&self, pod: &str) -> f64 {
        let (bound, exited) = (self.bound_at(pod), self.exit(pod));
        self.api.delete(&self.path("Pod", pod)).ok();
        (exited - bound) as f64
    }

    /// The CU-seconds that one meter has billed a namespace this month.
    pub fn billed(&self, namespace: &str, meter: &str) -> f64 {
        let totals = self.checkpoint().totals;
        let index = totals.meters.iter().position(|name| name == meter);
        let amount = index.and_then(|index| totals.usage.get(namespace)?.get(index).copied());
        cu_seconds(amount.unwrap_or(0))
    }

    #[track_caller]
    pub fn assert_billed(&self, meter: &str, expected: f64, within: f64) {
        let billed = self.billed(&self.name, meter);
        assert!((billed - expected).abs() <= within, "{meter}: {billed}, and not {expected}");
    }
}
