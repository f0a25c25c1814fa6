//! Wakes a workload through its `/scale`, which is all that a waker may write.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::json;

use crate::{
    api::{
        dehydration::{SleepNote, WorkloadKind, WorkloadStatus},
        names,
    },
    cluster::has_code,
};

pub struct Scale<'a> {
    api: Api<DynamicObject>,
    workload: &'a WorkloadStatus,
}

impl<'a> Scale<'a> {
    pub fn of(client: &Client, namespace: &str, workload: &'a WorkloadStatus) -> Self {
        let resource = match workload.kind {
            WorkloadKind::Deployment => ApiResource::erase::<Deployment>(&()),
            WorkloadKind::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
        };
        Self { api: Api::namespaced_with(client.clone(), namespace, &resource), workload }
    }

    /// Raises it to `replicas` if it is at zero, and says whether it was.
    pub async fn wake(&self, replicas: u32) -> Result<bool, kube::Error> {
        loop {
            let scale = self.api.get_scale(&self.workload.name).await?;
            let is_zero = scale.spec.and_then(|spec| spec.replicas).unwrap_or(0) == 0;
            if !is_zero || scale.metadata.uid.as_ref() != Some(&self.workload.uid) {
                return Ok(false);
            }
            let patch = json!({
                "metadata": {"resourceVersion": scale.metadata.resource_version},
                "spec": {"replicas": replicas},
            });
            match self.api.patch_scale(&self.workload.name, &params(), &Patch::Merge(patch)).await {
                Err(error) if has_code(&error, 409) => {}
                result => return result.map(|_| true),
            }
        }
    }

    /// Leaves `note` on the workload itself, unless the caller may only scale it.
    pub async fn annotate(&self, note: &SleepNote) -> Result<(), kube::Error> {
        let annotations = json!({names::DEHYDRATED: json!(note).to_string()});
        let patch = json!({"metadata": {"uid": self.workload.uid, "annotations": annotations}});
        match self.api.patch_metadata(&self.workload.name, &params(), &Patch::Merge(patch)).await {
            Err(error) if has_code(&error, 403) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Makes the requests of a wake, and changes nothing.
    pub async fn rehearse(&self) -> Result<(), kube::Error> {
        let (name, nothing) = (&self.workload.name, Patch::Merge(json!({})));
        self.api.get_scale(name).await?;
        self.api.patch_scale(name, &params().dry_run(), &nothing).await.map(drop)
    }
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(names::SLEEP_MANAGER.into()), ..PatchParams::default() }
}
