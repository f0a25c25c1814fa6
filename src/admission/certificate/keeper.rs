//! The leader's part: renewing the Secret, and keeping the webhook configurations pointed at it.

use std::time::Duration;

use hyper::Uri;
use jiff::Timestamp;
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, WebhookClientConfig},
        core::v1::Secret,
    },
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::json;

use super::{Observed, WebhookIdentity, issue::issue};
use crate::{
    api::names,
    cluster::{Cluster, describe, has_code},
    runtime::clock,
};

/// After this long, every replica serves the new certificate.
const KEEP_OLD_CAS: Duration = Duration::from_secs(60);
const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Issuer {
    Overdraft {
        lifetime: Duration,
    },
    /// cert-manager, or whoever else writes the Secret.
    External,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{}", describe(.0))]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Issue(#[from] rcgen::Error),
}

impl WebhookIdentity {
    /// Runs for as long as this replica leads.
    pub async fn keep(&self, cluster: &Cluster, issuer: Issuer) {
        let mut changes = self.observed.subscribe();
        loop {
            let observed = changes.borrow_and_update().clone();
            if let Err(error) = mend(cluster, &observed, issuer).await {
                tracing::warn!(%error, "cannot keep the webhook's certificate");
                tokio::time::sleep(CHECK_EVERY).await;
            }
            // Time alone can make a renewal due.
            let _ = tokio::time::timeout(CHECK_EVERY, changes.changed()).await;
        }
    }
}

async fn mend(cluster: &Cluster, observed: &Observed, issuer: Issuer) -> Result<(), Error> {
    let Some(configuration) = observed.configuration.as_ref().filter(|_| observed.secret_listed)
    else {
        return Ok(());
    };
    if let Issuer::Overdraft { lifetime } = issuer
        && needs_renewal(observed)
    {
        return renew(cluster, observed.secret.as_ref(), configuration, lifetime).await;
    }
    let Some((ca, path)) = observed.ca().zip(observed.path()) else { return Ok(()) };
    let keep_old = observed.trusted_since.is_none_or(|since| since.elapsed() < KEEP_OLD_CAS);
    let api = cluster.all::<MutatingWebhookConfiguration>();
    for configuration in observed.for_workloads.iter().chain([configuration]) {
        let wanted = pointed_at(configuration, &ca, &path, keep_old);
        if wanted.webhooks != configuration.webhooks {
            write_client_configs(&api, &wanted).await?;
        }
    }
    // An API server learns of changes in their order, so it is never without either.
    if observed.for_workloads.is_some() && observed.handover.is_some() {
        match api.delete(names::HANDOVER_WEBHOOKS, &DeleteParams::default()).await {
            Err(error) if !has_code(&error, 404) => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

/// Writes nothing else, so that Helm stays the owner of every other field.
async fn write_client_configs(
    api: &Api<MutatingWebhookConfiguration>,
    wanted: &MutatingWebhookConfiguration,
) -> kube::Result<()> {
    let webhooks = wanted.webhooks.iter().flatten();
    let webhooks = webhooks.map(|it| json!({"name": it.name, "clientConfig": it.client_config}));
    let patch = json!({
        "metadata": {"resourceVersion": wanted.resource_version()},
        "webhooks": webhooks.collect::<Vec<_>>(),
    });
    let params = PatchParams {
        field_manager: Some("overdraft-certificate".into()),
        ..PatchParams::default()
    };
    api.patch(&wanted.name_any(), &params, &Patch::Strategic(patch)).await.map(drop)
}

/// A usable certificate that someone else put there is theirs to renew.
fn needs_renewal(observed: &Observed) -> bool {
    let renew_at =
        observed.secret.as_ref().and_then(|secret| secret.annotations().get(names::RENEW_AT));
    let is_due =
        |time: &String| time.parse().ok().is_none_or(|time: Timestamp| time <= clock::now());
    observed.key().is_none() || renew_at.is_some_and(is_due)
}

async fn renew(
    cluster: &Cluster,
    old: Option<&Secret>,
    configuration: &MutatingWebhookConfiguration,
    lifetime: Duration,
) -> Result<(), Error> {
    let hosts =
        configuration.webhooks.iter().flatten().filter_map(|webhook| host(&webhook.client_config));
    let files = issue(hosts.collect(), lifetime)?;
    let renew_at = clock::now().saturating_add(lifetime * 2 / 3).unwrap_or(Timestamp::MAX);
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(names::CERTIFICATE_SECRET.into()),
            annotations: Some([(names::RENEW_AT.to_owned(), renew_at.to_string())].into()),
            // So that uninstalling removes it.
            owner_references: configuration.owner_ref(&()).map(|owner| vec![owner]),
            resource_version: old.and_then(ResourceExt::resource_version),
            ..ObjectMeta::default()
        },
        type_: old.map_or(Some("kubernetes.io/tls".into()), |old| old.type_.clone()),
        data: Some(files.map(|(name, pem)| (name.to_owned(), ByteString(pem.into_bytes()))).into()),
        ..Secret::default()
    };
    let (api, params) = (cluster.own::<Secret>(), PostParams::default());
    match old {
        Some(_) => api.replace(names::CERTIFICATE_SECRET, &params, &secret).await?,
        None => api.create(&params, &secret).await?,
    };
    tracing::info!(%renew_at, "made a new certificate");
    Ok(())
}

fn host(client: &WebhookClientConfig) -> Option<String> {
    match &client.service {
        Some(service) => Some(format!("{}.{}.svc", service.name, service.namespace)),
        None => Some(client.url.as_ref()?.parse::<Uri>().ok()?.host()?.to_owned()),
    }
}

/// `configuration`, with each webhook trusting `ca` and calling `path`.
pub(super) fn pointed_at(
    configuration: &MutatingWebhookConfiguration,
    ca: &str,
    path: &str,
    keep_old: bool,
) -> MutatingWebhookConfiguration {
    let mut configuration = configuration.clone();
    for client in configuration.webhooks.iter_mut().flatten().map(|it| &mut it.client_config) {
        let old = client.ca_bundle.take().filter(|_| keep_old).unwrap_or_default().0;
        let old = String::from_utf8_lossy(&old);
        let bundle = if old.contains(ca) { old.into_owned() } else { format!("{ca}{old}") };
        client.ca_bundle = Some(ByteString(bundle.into_bytes()));
        if let Some(service) = &mut client.service {
            service.path = Some(path.to_owned());
        }
        let url = client.url.as_ref().and_then(|url| url.parse::<Uri>().ok());
        if let Some(authority) = url.as_ref().and_then(Uri::authority) {
            client.url = Some(format!("https://{authority}{path}"));
        }
    }
    configuration
}
