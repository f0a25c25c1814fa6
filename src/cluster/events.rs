//! Publishes Events in the background, so that nothing waits for one.

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::{sync::mpsc, task::JoinSet};

use super::describe;
use crate::{api::names, runtime::clock};

const MAX_QUEUED: usize = 256;
/// The API server's limit.
const MAX_NOTE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    Normal,
    Warning,
}

/// Unlike kube's recorder, this does not merge Events whose notes differ.
#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Box<Event>>,
    instance: String,
}

impl Events {
    pub fn start(client: Client, instance: String, tasks: &mut JoinSet<()>) -> Self {
        let (queue, mut queued) = mpsc::channel::<Box<Event>>(MAX_QUEUED);
        tasks.spawn(async move {
            while let Some(event) = queued.recv().await {
                let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
                let api: Api<Event> = Api::namespaced(client.clone(), namespace);
                if let Err(error) = api.create(&PostParams::default(), &event).await {
                    tracing::warn!(error = describe(&error), "cannot publish an Event");
                }
            }
        });
        Self { queue, instance }
    }

    pub fn publish(
        &self,
        regarding: ObjectReference,
        severity: Severity,
        reason: &str,
        note: &str,
    ) {
        let event = self.event(regarding, severity, reason, note);
        if self.queue.try_send(Box::new(event)).is_err() {
            tracing::warn!(reason, note, "dropping an Event: too many are waiting");
        }
    }

    /// The Event that `publish` would send.
    pub fn event(
        &self,
        regarding: ObjectReference,
        severity: Severity,
        reason: &str,
        note: &str,
    ) -> Event {
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", names::OPERATOR)),
                namespace: regarding.namespace.clone().or(Some("default".into())),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(clock::now())),
            type_: Some(format!("{severity:?}")),
            action: Some(reason.to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            regarding: Some(regarding),
            reporting_controller: Some(names::OPERATOR.into()),
            reporting_instance: Some(self.instance.clone()),
            ..Event::default()
        }
    }
}
