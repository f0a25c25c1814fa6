//! The condition `Enforcing`: whether the API server calls the webhook while a Capacity throttles.
//!
//! The webhook fails open, so no real request shows that it is not called. The chart has a twin of
//! it that fails closed, and that matches only an Event with the probe's label.

use std::time::Duration;

use k8s_openapi::api::{core::v1::ObjectReference, events::v1::Event};
use kube::{Api, ResourceExt, api::PostParams};
use tokio::time::{Instant, sleep};

use super::report::Fault;
use crate::{
    api::names,
    cluster::{
        ClusterView, Context, Severity, SideTask, describe, kueue::Presence, status::Conditions,
    },
    runtime::clock,
};

const CONDITION: &str = "Enforcing";
const PROBE_EVERY: Duration = Duration::from_secs(30);
const PROBE_AGAIN_AFTER_FAULT: Duration = Duration::from_secs(5);
/// The namespace's label follows the throttle by a moment, and a replica may be restarting.
const TRIES: usize = 5;
const BETWEEN_TRIES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Enforcement {
    probe: SideTask<Result<(), Fault>>,
    next_probe: Option<Instant>,
    finding: Finding,
}

#[derive(Default)]
enum Finding {
    #[default]
    NotProbed,
    NothingToEnforce,
    Probed(Result<(), Fault>),
}

impl Enforcement {
    /// Takes up the result of a probe, and starts the next if it is due. It never waits.
    pub fn check(&mut self, context: &Context, capacity: &str) {
        let Some(namespace) = Self::namespace_to_probe(&context.cache.read(), capacity) else {
            *self = Self { finding: Finding::NothingToEnforce, ..Self::default() };
            return;
        };
        if let Some(result) = self.probe.take_result() {
            let pause = if result.is_ok() { PROBE_EVERY } else { PROBE_AGAIN_AFTER_FAULT };
            (self.finding, self.next_probe) =
                (Finding::Probed(result), Some(Instant::now() + pause));
        }
        if !self.probe.is_started() && self.next_probe.is_none_or(|time| time <= Instant::now()) {
            self.probe = SideTask::start(probe(context.clone(), namespace));
        }
    }

    /// A Capacity that has never throttled does not have the condition.
    pub fn report(&self, conditions: &mut Conditions) {
        let (is_true, reason, message) = match &self.finding {
            Finding::NothingToEnforce if conditions.had(CONDITION) => {
                (true, "NothingToEnforce", "No namespace is throttled")
            }
            Finding::Probed(Ok(())) => (true, "WebhookCalled", "The API server calls the webhook"),
            Finding::Probed(Err(fault)) => (false, fault.reason, &*fault.message),
            Finding::NothingToEnforce | Finding::NotProbed => return,
        };
        conditions.set(CONDITION, is_true, reason, message);
    }

    /// One that is throttled, and first of all one that still lacks its label.
    fn namespace_to_probe(view: &ClusterView, capacity: &str) -> Option<String> {
        let throttle = view.capacities().get(capacity)?.status.as_ref()?.throttle.as_ref()?;
        let now = clock::now();
        let throttled = view.members_of(capacity).filter(|(name, namespace)| {
            namespace.deletion_timestamp.is_none() && throttle.cause(name, now).is_some()
        });
        let (name, _) =
            throttled.min_by_key(|(_, it)| it.labels.get(names::THROTTLED).is_some())?;
        Some(name.to_owned())
    }
}

async fn probe(context: Context, namespace: String) -> Result<(), Fault> {
    for _ in 1..TRIES {
        if dry_run(&context, &namespace).await.is_ok() {
            return Ok(());
        }
        sleep(BETWEEN_TRIES).await;
    }
    dry_run(&context, &namespace).await
}

async fn dry_run(context: &Context, namespace: &str) -> Result<(), Fault> {
    if context.cache.read().queues.kueue == Presence::Unlisted {
        let message = "Work in Kueue's queues may be neither held nor started: its Workloads cannot be listed";
        return Err(Fault::new("QueuesUnreadable", message));
    }
    let regarding = ObjectReference { namespace: Some(namespace.into()), ..Default::default() };
    let mut event = context.events.event(regarding, Severity::Normal, "Probe", "");
    event.labels_mut().insert(names::PROBE.into(), "true".into());
    let events: Api<Event> = Api::namespaced(context.cluster.client.clone(), namespace);
    let _turn = context.api_turns.acquire().await;
    match events.create(&PostParams { dry_run: true, field_manager: None }, &event).await {
        Ok(answer) if answer.annotations().contains_key(names::CAPACITY) => Ok(()),
        Ok(_) => Err(Fault::new(
            "WebhookNotCalled",
            format!(
                "New work is admitted: the API server calls no webhook of Overdraft's in the namespace {namespace}"
            ),
        )),
        Err(error) => Err(fault_of(&describe(&error))),
    }
}

fn fault_of(error: &str) -> Fault {
    let Some((_, call)) = error.split_once("failed calling webhook ") else {
        return Fault::new(
            "ProbeFailed",
            format!("The dry run that tries the webhook failed: {error}"),
        );
    };
    // The URL comes in quotes before the cause. Its path is a secret.
    let cause = call.rsplit_once("\": ").map_or(call, |(_, cause)| cause);
    Fault::new(
        "WebhookUnreachable",
        format!("New work is admitted: the API server cannot call the webhook: {cause}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_names_the_cause_but_not_the_webhooks_path() {
        let fault = fault_of(
            r#"Internal error occurred: failed calling webhook "probe.overdraft.dev": failed to call webhook: Post "https://overdraft.overdraft.svc:443/admit/0a1b?timeout=2s": context deadline exceeded"#,
        );
        assert_eq!(
            (fault.reason, &*fault.message),
            (
                "WebhookUnreachable",
                "New work is admitted: the API server cannot call the webhook: context deadline exceeded"
            )
        );
    }
}
