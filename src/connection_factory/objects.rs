//! A gateway's Service, ConfigMap and Deployment.

use std::time::Duration;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod, Service},
};
use kube::{
    Api, Client,
    api::{ApiResource, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{
    api::{
        ConnectionFactory, PodTemplate,
        connection_factory::{
            ConnectionFactorySpec, GatewayConfig, Protocol, SECRETS_FOLDER, SecretRole, Size,
        },
        names,
    },
    cluster::{
        has_code,
        owned::{ADMIN_PORT, Error, Owned, Owner, Pods, Rollout},
    },
    runtime::clock,
};

pub const COMPONENT: &str = names::GATEWAY;
pub const CONFIG_KEY: &str = "config.json";
const PORT: u16 = 7070;
const MEMORY_LIMIT: &str = "1Gi";

/// What `MEMORY_LIMIT` holds when all of them are backed up, the kernel's buffers included. Running
/// out of it would drop them all.
fn max_connections(spec: &ConnectionFactorySpec) -> u32 {
    let plain = match spec.protocol {
        Protocol::Http => 2000,
        Protocol::Amqp | Protocol::Redis => 4000,
    };
    if spec.has_tls() { plain / 2 } else { plain }
}

pub fn kinds() -> Vec<ApiResource> {
    vec![
        ApiResource::erase::<Service>(&()),
        ApiResource::erase::<ConfigMap>(&()),
        ApiResource::erase::<Deployment>(&()),
    ]
}

pub struct Objects<'a> {
    pub owned: &'a Owned,
    pub factory: &'a ConnectionFactory,
    pub config: &'a GatewayConfig,
    pub image: &'a str,
}

impl Objects<'_> {
    pub async fn ensure_service(&self) -> Result<bool, Error> {
        let (owner, spec) = (Owner::of(self.factory), &self.factory.spec);
        let (name, affinity) = match spec.protocol {
            // An HTTP producer has many connections. Its limit and its order need them in one place.
            Protocol::Http => ("http", "ClientIP"),
            Protocol::Amqp => ("amqp", "None"),
            Protocol::Redis => ("redis", "None"),
        };
        let service = json!({"spec": {
            "selector": self.owned.selector(&owner),
            "ports": [{"name": name, "port": spec.destination.port, "targetPort": self.port_name()}],
            "sessionAffinity": affinity,
        }});
        self.owned.ensure::<Service>(&owner, &self.config.name, service).await
    }

    /// Says whether it has changed.
    pub async fn ensure_config(&self) -> Result<bool, Error> {
        self.owned
            .ensure::<ConfigMap>(&Owner::of(self.factory), &self.name(), config_map(self.config))
            .await
    }

    pub async fn ensure_deployment(&self, size: &Size) -> Result<Rollout, Error> {
        self.owned.ensure_deployment(&Owner::of(self.factory), &self.name(), self.pods(size)).await
    }

    /// As much of the Deployment as admission looks at.
    pub fn deployment(&self, size: &Size) -> Value {
        let template = self.owned.pod_template(&Owner::of(self.factory), self.pods(size));
        json!({"spec": {"replicas": size.replicas, "template": template}})
    }

    /// Nothing here follows the flow settings, so changing them restarts no pod.
    fn pods(&self, size: &Size) -> Pods<'_> {
        let wishes = self.factory.spec.pod_template.clone().unwrap_or_default();
        let mut args = vec![
            "gateway".to_owned(),
            format!("--config=/etc/overdraft/{CONFIG_KEY}"),
            format!("--listen=[::]:{PORT}"),
            format!("--admin-listen=[::]:{ADMIN_PORT}"),
        ];
        if size.resources.is_none() {
            let connections = max_connections(&self.factory.spec);
            args.push(format!("--max-connections={connections}"));
        }
        let mut volumes = vec![json!({"name": "config", "configMap": {"name": self.name()}})];
        let mut mounts =
            vec![json!({"name": "config", "mountPath": "/etc/overdraft", "readOnly": true})];
        for role in SecretRole::ALL {
            let Some(secret) = self.factory.spec.secret(role) else { continue };
            let (name, path) = (role.folder(), format!("{SECRETS_FOLDER}/{}", role.folder()));
            let items =
                Vec::from_iter(role.keys().iter().map(|key| json!({"key": key, "path": key})));
            // Optional, so that the pod starts and can say what is missing.
            let source = json!({"secretName": secret, "items": items, "optional": true});
            volumes.push(json!({"name": name, "secret": source}));
            mounts.push(json!({"name": name, "mountPath": path, "readOnly": true}));
        }
        Pods {
            image: self.image,
            replicas: size.replicas,
            template: PodTemplate { resources: size.resources.clone(), ..wishes },
            memory_limit: MEMORY_LIMIT,
            container: json!({
                "args": args,
                "volumeMounts": mounts,
            }),
            ports: vec![json!({"name": self.port_name(), "containerPort": PORT})],
            spec: json!({"volumes": volumes}),
        }
    }

    fn name(&self) -> String {
        gateway_name(&self.config.name)
    }

    /// The Service finds the port by name. So once TLS is asked for, it sends nothing more to pods
    /// from before, which may not have read the new spec yet, or may be too old to understand it.
    fn port_name(&self) -> &'static str {
        if self.factory.spec.has_tls() { "producers-tls" } else { "producers" }
    }
}

/// Of a factory's Deployment and ConfigMap.
pub fn gateway_name(factory: &str) -> String {
    format!("{factory}-{COMPONENT}")
}

pub fn config_map(config: &GatewayConfig) -> Value {
    json!({"data": {CONFIG_KEY: format!("{:#}\n", json!(config))}})
}

/// The kubelet takes a minute to refresh a mounted ConfigMap, unless the pod changes too.
pub async fn refresh_pods(client: &Client, config: &GatewayConfig) -> Result<(), kube::Error> {
    // Its own watch must have brought it the new ConfigMap first.
    tokio::time::sleep(Duration::from_millis(200)).await;
    let pods = Api::<Pod>::namespaced(client.clone(), &config.namespace);
    let selector = format!("{}={COMPONENT},{}={}", names::COMPONENT, names::OWNER, config.name);
    let stamp = json!({"metadata": {"annotations": {names::CONFIGURED_AT: clock::now()}}});
    for pod in pods.list_metadata(&ListParams::default().labels(&selector)).await? {
        let name = pod.metadata.name.unwrap_or_default();
        match pods.patch_metadata(&name, &PatchParams::default(), &Patch::Merge(&stamp)).await {
            Err(error) if !has_code(&error, 404) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
