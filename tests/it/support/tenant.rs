//! A namespace with a Capacity of the same name, which a test can put in any stage.

use overdraft::{capacity::Checkpoint, engine::Stage};
use serde_json::{Value, json};

use super::{
    api::{Api, Reply, condition, path},
    objects::{self, With},
    process::stdout,
    stack::{REPLICA_LABEL, Stack},
    wait_eq, wait_until,
};

pub struct Tenant {
    pub name: String,
    pub api: Api,
}

/// F1 with timepoints of 1 s and no smoothing: what is used becomes carry at once, and is paid at
/// one CU-second a second. The stages start at 10 min, 1 h and 4 h of it.
fn base_spec(name: &str) -> Value {
    json!({
        "sku": "F1",
        "namespaces": [name],
        "timepoint": "1s",
        "meters": [meter_of(name, 0)],
        "smoothing": {"interactiveMin": "1s", "interactiveMax": "1s", "background": "1s"},
        "throttling": {"backgroundRejectionAfter": "4h"},
    })
}

/// Uses `cu` at every timepoint.
fn meter_of(namespace: &str, cu: u32) -> Value {
    json!({"name": "load", "gauge": format!(r#"label_replace(vector({cu}), "namespace", "{namespace}", "", "")"#)})
}

impl Tenant {
    /// On the shared control plane. `spec` is merged into the Capacity's.
    pub fn new(name: &str, spec: Value) -> Self {
        Self::on(&Stack::shared().api, name, spec)
    }

    pub fn on(api: &Api, name: &str, spec: Value) -> Self {
        api.create_namespace(name, json!({}));
        api.create("", &objects::capacity(name, base_spec(name).with(spec))).ok();
        let tenant = Self { name: name.to_owned(), api: api.clone() };
        wait_eq(
            || tenant.namespace()["metadata"]["annotations"]["overdraft.dev/capacity"].take(),
            name,
        );
        wait_eq(|| tenant.condition("Ready"), "True/Metering");
        tenant
    }

    /// Runs up enough debt, through Prometheus, to stay in `stage` for the rest of a test, and waits
    /// until the namespace is marked so.
    pub fn overdraw(&self, stage: Stage) {
        let debt = match stage {
            Stage::NotOverloaded => 0,
            Stage::InteractiveDelay => 3000,
            Stage::InteractiveRejected => 12_000,
            Stage::AllRejected => 40_000,
        };
        self.use_at_once(debt);
        wait_eq(
            || self.namespace()["metadata"]["annotations"]["overdraft.dev/stage"].take(),
            stage.name(),
        );
        self.wait_for_webhook();
    }

    /// Uses `cu_seconds` within one timepoint, and waits until that is carry.
    pub fn use_at_once(&self, cu_seconds: u32) {
        let before = self.status()["totalUsageCuSeconds"].take();
        self.wait_until_closed(self.schedule_use(cu_seconds) + 1);
        // On a slow machine the timepoint may have closed before the meter was changed.
        if cu_seconds > 0 && self.status()["totalUsageCuSeconds"] == before {
            self.use_at_once(cu_seconds);
        }
    }

    /// Makes the first meter give `cu_seconds` in a timepoint that is about to come, and returns its end.
    pub fn schedule_use(&self, cu_seconds: u32) -> i64 {
        let end = jiff::Timestamp::now().as_second() + 2;
        let mut meters = self.capacity()["spec"]["meters"].take();
        let steady = meter_of(&self.name, cu_seconds)["gauge"].take();
        meters[0]["gauge"] =
            format!("{} and on () vector(time()) == {end}", steady.as_str().unwrap()).into();
        self.edit(json!({"meters": meters}));
        end
    }

    /// The API server's cache of namespaces, and each replica's, follow a moment after the write.
    /// Waits until they agree with the namespace's marks.
    pub fn wait_for_webhook(&self) {
        self.wait_for_webhook_in(&self.name);
    }

    pub fn wait_for_webhook_in(&self, namespace: &str) {
        let verdict = |object: &Value| {
            let marks = &object["metadata"]["annotations"];
            ["capacity", "stage", "reason"].map(|it| marks[format!("overdraft.dev/{it}")].clone())
        };
        wait_until("the webhook to follow the namespace's marks", || {
            let marked = self.api.get(&path("Namespace", "", namespace));
            let labels = &marked["metadata"]["labels"];
            ["0", "1"].into_iter().all(|replica| {
                let is_excluded = labels[REPLICA_LABEL].as_str().is_some_and(|it| it != replica);
                let reply = self.probe(namespace, replica);
                if labels["overdraft.dev/throttled"].is_null() || is_excluded {
                    verdict(&reply.body).iter().all(Value::is_null) && reply.code == 201
                } else {
                    // A replica that a test has stopped cannot follow.
                    let is_down =
                        reply.body["message"].to_string().contains("failed calling webhook");
                    is_down || verdict(&reply.body) == verdict(&marked)
                }
            })
        });
    }

    /// The dry run behind the condition `Enforcing`. On the real node, either replica may answer.
    fn probe(&self, namespace: &str, replica: &str) -> Reply {
        let event = json!({
            "metadata": {"name": "probe", "labels": {"overdraft.dev/probe": "true", REPLICA_LABEL: replica}},
            "regarding": {"namespace": namespace},
            "eventTime": "2027-01-01T00:00:00.000000Z",
            "type": "Normal", "action": "Probe", "reason": "Probe",
            "reportingController": "test", "reportingInstance": "test",
        });
        self.api.post(
            &format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events?dryRun=All"),
            &event,
        )
    }

    /// Has the API server call only this replica for the namespace. Not on the real node.
    pub fn answer_from(&self, replica: usize) {
        let labels = json!({"metadata": {"labels": {REPLICA_LABEL: replica.to_string()}}});
        self.api.patch(&path("Namespace", "", &self.name), labels).ok();
        self.wait_for_webhook();
    }

    /// Until the ledger has closed `count` seconds past the present.
    pub fn wait_for_timepoints(&self, count: i64) {
        self.wait_until_closed(jiff::Timestamp::now().as_second() + count);
    }

    fn wait_until_closed(&self, second: i64) {
        let closed = || {
            self.status()["lastClosedTime"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
        };
        wait_until("timepoints to close", || closed().as_second() >= second);
    }

    pub fn checkpoint_path(&self) -> String {
        path("ConfigMap", "overdraft", &format!("checkpoint.{}", self.name))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::decode(&serde_json::from_value(self.api.get(&self.checkpoint_path())).unwrap())
            .unwrap()
    }

    /// Tries to create pods for as long as `disturbance` runs.
    pub fn assert_refused_throughout(&self, disturbance: impl FnOnce() + Send) {
        std::thread::scope(|scope| {
            let disturbance = scope.spawn(disturbance);
            while !disturbance.is_finished() {
                self.create(&objects::pod("slipped")).refused();
                std::thread::sleep(std::time::Duration::from_millis(25));
            }
        });
    }

    /// Forgives all debt, and waits until the namespace is no longer marked as throttled.
    pub fn recover(&self) {
        stdout(&mut self.api.overdraft(&["forgive", &self.name, "--all", "--reason", "test"]));
        wait_eq(|| objects::marks(&self.namespace()), ["capacity", "stage"]);
        self.wait_for_webhook();
    }

    pub fn edit(&self, spec: Value) {
        self.api.patch(&path("Capacity", "", &self.name), json!({"spec": spec})).ok();
    }

    pub fn capacity(&self) -> Value {
        self.api.get(&path("Capacity", "", &self.name))
    }

    pub fn status(&self) -> Value {
        self.capacity()["status"].take()
    }

    pub fn condition(&self, kind: &str) -> String {
        condition(&self.capacity(), kind)
    }

    /// The notes of the Capacity's Events with this reason.
    pub fn events(&self, reason: &str) -> Vec<String> {
        self.api.events("default", &self.name, reason)
    }

    pub fn namespace(&self) -> Value {
        self.api.get(&path("Namespace", "", &self.name))
    }

    pub fn path(&self, kind: &str, name: &str) -> String {
        path(kind, &self.name, name)
    }

    pub fn create(&self, object: &Value) -> Reply {
        self.api.create(&self.name, object)
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.api.get(&self.path(kind, name))
    }

    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Reply {
        self.api.patch(&self.path(kind, name), patch)
    }

    /// The pods of one of the workloads of `objects`, except those that are being deleted.
    pub fn pods_of(&self, name: &str) -> Vec<Value> {
        let mut pods = self.api.list(&format!("{}?labelSelector=app={name}", self.path("Pod", "")));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    /// A client for `user`, who may do anything in this namespace.
    pub fn admit_user(&self, user: &str) -> Api {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"generateName": "user-"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": user}],
        });
        self.create(&binding).ok();
        let api = self.api.as_user(user);
        wait_until("the role binding", || !api.get(&self.path("Pod", "")).is_null());
        api
    }
}

impl Drop for Tenant {
    /// So that its timepoints do not load the machine for the tests that follow.
    fn drop(&mut self) {
        self.api.delete(&path("Capacity", "", &self.name));
        self.api.delete(&path("Namespace", "", &self.name));
    }
}
