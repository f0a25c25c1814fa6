//! Whether the API server can call the webhook.
//!
//! The real webhook fails open, so no request ever shows that it cannot. This registers a copy that
//! fails closed and matches only one dry run, sends that dry run, and removes the copy. The API
//! server then tells in its own words what is wrong: routing, a firewall or the certificate.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration, core::v1::ConfigMap,
};
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams},
};
use serde_json::json;

use super::{metering::condition, see_logs, unanswered};
use crate::{
    api::{Capacity, names},
    cluster::{Cluster, describe},
    report::findings::{Check, Finding},
};

const CHECK: Check = Check("webhook");
const PROBE: &str = "overdraft-doctor";
const PROBE_LABEL: &str = "overdraft.dev/doctor";
/// Comes last and always fails. Without it, a copy that is not loaded yet would pass for a healthy one.
const END: &str = "end.doctor.overdraft.dev";
const TRIES: usize = 100;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);

pub async fn check(cluster: &Cluster) -> Finding {
    check_registered(cluster).await.unwrap_or_else(|error| unanswered(CHECK, &error))
}

/// What the operator's own probe has found.
pub fn as_reported(cluster: &Cluster, capacity: &Capacity) -> Option<Finding> {
    let enforcing = condition(capacity, "Enforcing").filter(|it| it.status != "True")?;
    let mend = match &*enforcing.reason {
        "WebhookUnreachable" => mend_of(cluster, &enforcing.message),
        "WebhookNotCalled" => format!(
            "Check that the namespace has the label {}, and that nothing edits the webhook \
             configuration {}. {}.",
            names::THROTTLED,
            names::WORKLOAD_WEBHOOKS,
            see_logs(cluster)
        ),
        _ => see_logs(cluster) + ".",
    };
    Some(CHECK.failed(format!("{}: {}", capacity.name_any(), enforcing.message), mend))
}

async fn check_registered(cluster: &Cluster) -> kube::Result<Finding> {
    let configurations = cluster.all::<MutatingWebhookConfiguration>();
    let first = configurations.get_opt(names::OPERATOR).await?;
    let for_workloads = configurations.get_opt(names::WORKLOAD_WEBHOOKS).await?;
    let Some((first, for_workloads)) = first.zip(for_workloads.filter(|it| it.webhooks.is_some()))
    else {
        return Ok(CHECK.failed(
            "it is not registered, so nothing is delayed or refused",
            "Run helm upgrade, which registers it again.",
        ));
    };
    let finding = probe(cluster, &for_workloads).await?;
    // The UID is the secret part of the webhook's path, and findings get pasted into tickets.
    let message = first.uid().iter().fold(finding.message, |text, uid| text.replace(uid, "…"));
    Ok(Finding { message, ..finding })
}

async fn probe(cluster: &Cluster, real: &MutatingWebhookConfiguration) -> kube::Result<Finding> {
    let id = format!("{:x}", Timestamp::now().as_nanosecond());
    let copy = copy_of(real, &cluster.namespace, &id).map_err(kube::Error::SerdeError)?;
    let configurations = cluster.all::<MutatingWebhookConfiguration>();
    configurations.create(&PostParams::default(), &copy).await?;
    let finding = dry_run(cluster, &id).await;
    configurations.delete(&copy.name_any(), &DeleteParams::default()).await?;
    finding
}

fn copy_of(
    real: &MutatingWebhookConfiguration,
    namespace: &str,
    id: &str,
) -> serde_json::Result<MutatingWebhookConfiguration> {
    let real_ones = real.webhooks.iter().flatten();
    let real_ones = real_ones.map(|it| (&*it.name, json!(it.client_config), it.timeout_seconds));
    let no_such_service = json!({"service": {"namespace": namespace, "name": PROBE}});
    let webhooks = real_ones.chain([(END, no_such_service, Some(1))]).map(|(name, to, timeout)| {
        json!({
            "name": name,
            "clientConfig": to,
            "timeoutSeconds": timeout,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "objectSelector": {"matchLabels": {PROBE_LABEL: id}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
        })
    });
    serde_json::from_value(json!({
        // If this program is killed, the copy matches nothing, and goes when Overdraft does.
        "metadata": {"name": format!("{PROBE}-{id}"), "ownerReferences": Vec::from_iter(real.owner_ref(&()))},
        "webhooks": webhooks.collect::<Vec<_>>(),
    }))
}

async fn dry_run(cluster: &Cluster, id: &str) -> kube::Result<Finding> {
    let metadata = ObjectMeta {
        name: Some(PROBE.into()),
        labels: Some([(PROBE_LABEL.to_owned(), id.to_owned())].into()),
        ..ObjectMeta::default()
    };
    let object = ConfigMap { metadata, ..ConfigMap::default() };
    let params = PostParams { dry_run: true, field_manager: None };
    for _ in 0..TRIES {
        let Err(error) = cluster.own().create(&params, &object).await else {
            tokio::time::sleep(BETWEEN_TRIES).await;
            continue;
        };
        return match describe(&error).split_once("failed calling webhook ") {
            Some((_, cause)) if cause.contains(END) => Ok(CHECK.ok("the API server reaches it")),
            Some((_, cause)) => Ok(unreachable(cluster, cause)),
            None => Err(error),
        };
    }
    Ok(CHECK.failed(
        "the API server called no webhook, so nothing is delayed or refused",
        "Enable its admission plugin MutatingAdmissionWebhook.",
    ))
}

fn unreachable(cluster: &Cluster, cause: &str) -> Finding {
    let message = format!("the API server cannot call it, so all work is admitted: {cause}");
    CHECK.failed(message, mend_of(cluster, cause))
}

fn mend_of(cluster: &Cluster, cause: &str) -> String {
    let (namespace, logs) = (&cluster.namespace, see_logs(cluster));
    if cause.contains("x509") || cause.contains("tls:") {
        format!("The leader sets caBundle; check that nothing else writes it. {logs}.")
    } else {
        format!(
            "Check that kubectl -n {namespace} get endpointslices lists ready replicas, and that \
             firewalls and NetworkPolicies let the control plane reach their port 10250, or the \
             Helm value webhook.port. If it cannot reach pods at all, set webhook.hostNetwork."
        )
    }
}
