//! Objects for the unit tests of whatever decides about workloads.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Engines, Kind, Manifest, NamespaceInventory, RunNaming};
use crate::{
    api::capacity::CapacitySpec,
    engine::{Sku, timestamp},
};

/// Tests count seconds from an arbitrary start.
pub fn at(seconds: i64) -> Timestamp {
    timestamp((1_800_000_000 + seconds) * 1000)
}

pub fn engines() -> Engines {
    static BUILT_IN: LazyLock<Engines> = LazyLock::new(|| Engines::built_in_and(&[]).unwrap());
    BUILT_IN.clone()
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn merged(mut base: Value, more: Value) -> Value {
    json_patch::merge(&mut base, &more);
    base
}

/// An object that was created at second 0, and whose UID is its name.
pub fn object(name: &str, more: Value) -> Value {
    merged(json!({"metadata": {"name": name, "uid": name, "creationTimestamp": at(0)}}), more)
}

pub fn manifest(name: &str, more: Value) -> Manifest {
    parse(object(name, more))
}

/// A kind that Kubernetes does not have gets a group of its own.
pub fn owned_by(kind: &str, name: &str) -> Value {
    let version = format!("{}/v1", Kind::named(kind).map_or("example.com", Kind::group));
    let version = version.trim_start_matches('/');
    let owner = json!({"apiVersion": version, "kind": kind, "name": name, "uid": name});
    json!({"metadata": {"ownerReferences": [owner]}})
}

pub fn annotated(key: &str, value: impl ToString) -> Value {
    json!({"metadata": {"annotations": {key: value.to_string()}}})
}

/// The entry of the Deployment `web` in a policy's status, in a sleep that saved 3 replicas at
/// generation 5.
pub fn sleeping_web(state: &str) -> Value {
    json!({
        "kind": "Deployment", "name": "web", "uid": "web",
        "state": state, "reason": "Idle", "since": at(0),
        "replicas": 3, "generation": 5,
        "routes": [{"service": "web", "port": "http", "wakerPort": 20000}],
    })
}

/// The DehydrationPolicy `idle`, in the namespace `shop`.
pub fn policy(workloads: &[Value]) -> Value {
    let fields = json!({
        "metadata": {"namespace": "shop"},
        "spec": {"selector": {}, "activity": [{"cpuBelow": "10m"}], "wakeTimeout": "2m"},
        "status": {"workloads": workloads},
    });
    object("idle", fields)
}

impl NamespaceInventory {
    /// With the built-in engines, and the default `operationLabels`.
    pub fn with_engines() -> Self {
        let operation_labels = CapacitySpec::new(Sku::new(2)).operation_labels;
        let mut workspace = Self::default();
        workspace.set_naming(RunNaming { engines: engines(), operation_labels }.into());
        workspace
    }

    pub fn add(&mut self, kind: Kind, name: &str, more: Value) {
        let (manifest, now) = (manifest(name, more), at(0).as_millisecond());
        match kind {
            Kind::Pod => self.put_pod(name, manifest.into(), now),
            _ => self.put_workload(kind, name, manifest.into(), now),
        }
    }

    pub fn add_policy(&mut self, workloads: &[Value]) {
        self.policies.insert("idle".into(), parse(policy(workloads)));
    }
}
