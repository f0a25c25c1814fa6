//! What is wrong in the ConnectionFactories' conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{ResourceExt, api::ListParams};

use super::unanswered;
use crate::{
    api::ConnectionFactory,
    cluster::{Cluster, has_code},
    report::findings::{Check, Finding},
};

const CHECK: Check = Check("gateway");
const MAX_FINDINGS: usize = 50;

pub async fn check(cluster: &Cluster) -> Vec<Finding> {
    let factories = match cluster.all::<ConnectionFactory>().list(&ListParams::default()).await {
        Ok(listed) => listed.items,
        Err(error) if has_code(&error, 404) => return Vec::new(),
        Err(error) => return vec![unanswered(CHECK, &error)],
    };
    let mut findings: Vec<Finding> = factories.iter().flat_map(faults).collect();
    if findings.len() > MAX_FINDINGS {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.level as u8));
        let more = findings.drain(MAX_FINDINGS..).count();
        let mend = "Mend those above, and run this again.";
        findings.push(CHECK.warning(format!("findings that are not shown: {more}"), mend));
    } else if findings.is_empty() && !factories.is_empty() {
        findings.push(CHECK.ok("no ConnectionFactory reports a fault"));
    }
    findings
}

fn faults(factory: &ConnectionFactory) -> impl Iterator<Item = Finding> {
    let (namespace, name) = (factory.namespace().unwrap_or_default(), factory.name_any());
    let wrong =
        factory.conditions().iter().filter(|it| it.status == "False" && it.type_ != "Armed");
    wrong.map(move |Condition { type_, reason, message, .. }| {
        let message = format!("{namespace}/{name}: {type_} is false ({reason}): {message}");
        let mend = format!(
            "{} See kubectl -n {namespace} describe connectionfactory {name}.",
            mend(type_)
        );
        // These two may be meant, or pass by themselves.
        if type_ == "ProducersSlowed" || reason == "Starting" {
            CHECK.warning(message, mend)
        } else {
            CHECK.failed(message, mend)
        }
    })
}

fn mend(condition: &str) -> &'static str {
    match condition {
        "Bounded" => {
            "Add or mend consumers, and have every producer use the gateway and wait for answers."
        }
        "GatewaysReporting" => {
            "The status is incomplete until the operator gets each pod's report."
        }
        "MetricsAvailable" => {
            "Correct the threshold or the destination; until then nothing is paced by it."
        }
        "ProducersSlowed" => "Until that is done, those producers can overfill the queue.",
        "SecretsValid" => "Create or correct the Secret; the pods take it up without a restart.",
        _ => "Producers may not get through until that is mended.",
    }
}
