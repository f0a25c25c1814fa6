//! For `overdraft release`: gateways stay, and pace and refuse nothing.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};

use super::objects::{COMPONENT, CONFIG_KEY, config_map, refresh_pods};
use crate::{
    api::{connection_factory::GatewayConfig, names},
    cluster::Cluster,
};

/// Returns the ConfigMaps that it changed. An operator that starts again puts them back.
pub async fn release(cluster: &Cluster) -> Result<Vec<String>, kube::Error> {
    let params = ListParams::default().labels(&format!("{}={COMPONENT}", names::COMPONENT));
    let mut released = Vec::new();
    for map in cluster.all::<ConfigMap>().list(&params).await? {
        let (namespace, name) = (map.namespace().unwrap_or_default(), map.name_any());
        let text = map.data.as_ref().and_then(|data| data.get(CONFIG_KEY));
        let Some(old) = text.and_then(|text| serde_json::from_str::<GatewayConfig>(text).ok())
        else {
            continue;
        };
        let mut new = GatewayConfig { armed_until: None, throttle: None, ..old.clone() };
        new.spec.flow_control.enabled = false;
        // Tenants can edit the file, so it is not trusted to name another namespace.
        if new == old || new.namespace != namespace {
            continue;
        }
        let api = Api::<ConfigMap>::namespaced(cluster.client.clone(), &namespace);
        api.patch_metadata(&name, &PatchParams::default(), &Patch::Merge(config_map(&new))).await?;
        refresh_pods(&cluster.client, &new).await?;
        released.push(format!("ConfigMap {namespace}/{name}"));
    }
    Ok(released)
}
