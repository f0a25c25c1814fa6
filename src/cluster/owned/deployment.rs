//! The Deployment that runs Overdraft's own image in a tenant's namespace.

use std::time::Instant;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentCondition};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, Owned, OwnedObject, Owner, Seen, key};
use crate::api::{PodTemplate, names};

/// Where the pods must serve `/readyz`, `/healthz` and `/metrics`.
pub const ADMIN_PORT: u16 = 7071;

/// What differs between components. The rest meets the `restricted` Pod Security level.
pub struct Pods<'a> {
    pub image: &'a str,
    pub replicas: i32,
    pub template: PodTemplate,
    /// Used unless the template has `resources`.
    pub memory_limit: &'static str,
    /// Merged into the container: `args`, `volumeMounts`.
    pub container: Value,
    /// Ports besides the admin port.
    pub ports: Vec<Value>,
    /// Merged into the pod's spec: `volumes`, a service account.
    pub spec: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    pub ready_replicas: i32,
    /// Kubernetes' own words, if it cannot make or start the pods.
    pub failure: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DeploymentProgress {
    observed_generation: Option<i64>,
    replicas: i32,
    updated_replicas: i32,
    available_replicas: i32,
    conditions: Vec<DeploymentCondition>,
}

impl Owned {
    /// After an upgrade of Overdraft, the Deployment is left as it is until its turn has come.
    pub async fn ensure_deployment(
        &self,
        owner: &Owner,
        name: &str,
        pods: Pods<'_>,
    ) -> Result<Rollout, Error> {
        let key = key::<Deployment>(owner, name);
        let release = format!("{} {}", env!("CARGO_PKG_VERSION"), pods.image);
        self.wait_until_listed().await;
        let is_waiting = {
            let (known, mut upgrades) = (self.known.lock(), self.upgrades.lock());
            upgrades.finish(Instant::now(), |key| {
                known.get(key).is_none_or(|it| it.has_rolled_out(&release))
            });
            let seen = known.get(&key).and_then(|known| known.seen.as_ref());
            let is_outdated =
                seen.is_some_and(|seen| owner.controls(&seen.metadata) && !seen.is_of(&release));
            is_outdated && !upgrades.try_start(&key, Instant::now())
        };
        if !is_waiting {
            let fields = json!({
                "metadata": {"annotations": {names::RELEASE: release}},
                "spec": {
                    "replicas": pods.replicas,
                    "revisionHistoryLimit": 2,
                    "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
                    "selector": {"matchLabels": self.selector(owner)},
                    "template": self.pod_template(owner, pods),
                },
            });
            self.ensure::<Deployment>(owner, name, fields).await?;
        }
        let known = self.known.lock();
        let seen = known.get(&key).and_then(|known| known.seen.as_ref());
        Ok(seen.map(Seen::rollout).unwrap_or_default())
    }

    pub fn pod_template(&self, owner: &Owner, mut pods: Pods) -> Value {
        let wishes = pods.template;
        let default_resources = json!({
            "requests": {"cpu": "10m", "memory": "16Mi"},
            "limits": {"memory": pods.memory_limit},
        });
        pods.ports.push(json!({"name": "admin", "containerPort": ADMIN_PORT}));
        let container = json!({
            "name": self.component,
            "image": pods.image,
            "ports": pods.ports,
            "resources": wishes.resources.map_or(default_resources, |resources| json!(resources)),
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": "admin"}, "periodSeconds": 2, "timeoutSeconds": 2},
            "livenessProbe": {"httpGet": {"path": "/healthz", "port": "admin"}, "timeoutSeconds": 5},
            // The Service goes on sending connections for a moment after a pod is deleted.
            "lifecycle": {"preStop": {"sleep": {"seconds": 3}}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        });
        let spec = json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [merged(container, &pods.container)],
        });
        let wished = json!({
            "imagePullSecrets": wishes.image_pull_secrets,
            "nodeSelector": wishes.node_selector,
            "tolerations": wishes.tolerations,
            "affinity": wishes.affinity,
            "topologySpreadConstraints": wishes.topology_spread_constraints,
        });
        let scrape =
            json!({"prometheus.io/scrape": "true", "prometheus.io/port": ADMIN_PORT.to_string()});
        json!({
            "metadata": {
                "labels": merged(json!(wishes.labels), &self.labels(owner)),
                "annotations": merged(scrape, &json!(wishes.annotations)),
            },
            "spec": merged(merged(spec, &wished), &pods.spec),
        })
    }
}

fn merged(mut base: Value, more: &Value) -> Value {
    json_patch::merge(&mut base, more);
    base
}

impl OwnedObject {
    fn has_rolled_out(&self, release: &str) -> bool {
        self.seen.as_ref().is_some_and(|seen| {
            let status = &seen.status;
            seen.is_of(release)
                && status.observed_generation == seen.metadata.generation
                && [status.updated_replicas, status.available_replicas] == [status.replicas; 2]
        })
    }
}

impl Seen {
    fn is_of(&self, release: &str) -> bool {
        let annotations = self.metadata.annotations.as_ref();
        annotations.and_then(|all| all.get(names::RELEASE)).is_some_and(|it| it == release)
    }

    fn rollout(&self) -> Rollout {
        let find = |kind: &str, status: &str| {
            self.status.conditions.iter().find(|it| it.type_ == kind && it.status == status)
        };
        let failure = find("ReplicaFailure", "True").or(find("Progressing", "False"));
        Rollout {
            ready_replicas: self.status.available_replicas,
            failure: failure.and_then(|it| it.message.clone()),
        }
    }
}
