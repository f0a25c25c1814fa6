//! A stand-in for Kueue, with one ClusterQueue in which each job takes one place.
//!
//! It sends the requests that Kueue 0.19.2 was seen to send for a Job and for a pod, and like Kueue
//! it admits the oldest active Workloads that fit. It acts only when a test tells it to.

use serde_json::{Value, json};

use super::{
    api::{Api, path},
    objects::{With, job, owned_by, pod},
    tenant::Tenant,
    wait_until,
};

pub const GATE: &str = "kueue.x-k8s.io/admission";
const ACCOUNT: &str = "system:serviceaccount:kueue-system:kueue-controller-manager";

pub struct Kueue {
    /// Sends requests under Kueue's service account.
    pub api: Api,
    places: usize,
}

impl Kueue {
    pub fn install(api: &Api, places: usize) -> Self {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let active = json!({"properties": {"active": {"type": "boolean", "default": true}}});
        let fields = json!({"spec": anything.clone().with(active), "status": anything});
        let version = json!({
            "name": "v1beta2", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
        });
        let names = json!({"kind": "Workload", "plural": "workloads"});
        let definition = json!({
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "workloads.kueue.x-k8s.io"},
            "spec": {"group": "kueue.x-k8s.io", "scope": "Namespaced", "names": names, "versions": [version]},
        });
        let binding = json!({
            "kind": "ClusterRoleBinding",
            "metadata": {"name": "kueue"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": ACCOUNT}],
        });
        api.create("", &definition).ok();
        api.create("", &binding).ok();
        let api = api.as_user(ACCOUNT);
        wait_until("the Workload kind", || !api.get(&path("Workload", "", "")).is_null());
        Self { api, places }
    }

    /// Creates a Job as Kueue's webhook leaves it, and returns its Workload, which has its name.
    pub fn submit_job(&self, tenant: &Tenant, name: &str) -> Value {
        let job = tenant.create(&job(name).with(json!({"spec": {"suspend": true}}))).ok();
        self.queue(&job, &job["spec"]["template"])
    }

    pub fn submit_pod(&self, tenant: &Tenant, name: &str) -> Value {
        let gated = json!({"spec": {"schedulingGates": [{"name": GATE}]}});
        let pod = tenant.create(&pod(name).with(gated)).ok();
        self.queue(&pod, &json!({"spec": pod["spec"]}))
    }

    fn queue(&self, owner: &Value, template: &Value) -> Value {
        let workload = json!({
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "Workload",
            "metadata": {"name": owner["metadata"]["name"]},
            "spec": {"queueName": "main", "podSets": [{"name": "main", "count": 1, "template": template}]},
        });
        let namespace = owner["metadata"]["namespace"].as_str().unwrap();
        self.api.create(namespace, &workload.with(owned_by(owner))).ok()
    }

    /// Reserves the free places, and returns the names of all Workloads that then have one.
    pub fn reserve(&self) -> Vec<String> {
        let mut workloads = self.api.list(&path("Workload", "", ""));
        workloads.retain(|it| it["spec"]["active"] == true && it["status"]["conditions"].is_null());
        workloads.sort_by_key(|it| {
            (it["status"]["admission"].is_null(), it["metadata"]["creationTimestamp"].to_string())
        });
        workloads.truncate(self.places);
        let name =
            |workload: &Value, key: &str| workload["metadata"][key].as_str().unwrap().to_owned();
        for workload in &workloads {
            let status = json!({"admission": {"clusterQueue": "shared"}});
            self.set_status(&name(workload, "namespace"), &name(workload, "name"), status);
        }
        let mut names: Vec<String> = workloads.iter().map(|it| name(it, "name")).collect();
        names.sort();
        names
    }

    /// The request that starts a job, which must not be refused.
    #[track_caller]
    pub fn start(&self, tenant: &Tenant, kind: &str, name: &str) {
        let spec = match kind {
            "Job" => json!({"suspend": false}),
            _ => json!({"schedulingGates": [{"$patch": "delete", "name": GATE}]}),
        };
        let started =
            self.api.patch_strategic(&tenant.path(kind, name), json!({"spec": spec})).ok();
        assert_ne!(started["spec"]["suspend"], true);
    }

    pub fn preempt(&self, tenant: &Tenant, name: &str) {
        self.api.patch(&tenant.path("Job", name), json!({"spec": {"suspend": true}})).ok();
        let status = json!({"admission": null, "accumulatedPastExecutionTimeSeconds": 1});
        self.set_status(&tenant.name, name, status);
    }

    pub fn finish(&self, tenant: &Tenant, name: &str) {
        let finished = json!({"conditions": [{"type": "Finished", "status": "True"}]});
        self.set_status(&tenant.name, name, finished);
    }

    fn set_status(&self, namespace: &str, name: &str, status: Value) {
        self.api
            .patch(&(path("Workload", namespace, name) + "/status"), json!({"status": status}))
            .ok();
    }
}
