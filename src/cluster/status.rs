//! Conditions, the Events that their changes make, and the write of a status.

use std::fmt::Debug;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::ObjectReference,
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Events, Severity};
use crate::api::names;

/// Messages quote other programs, which may say a lot.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Builds a status's conditions, keeping the transition time of those that did not change.
pub struct Conditions<'a> {
    previous: &'a [Condition],
    generation: Option<i64>,
    list: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    pub fn new(previous: &'a [Condition], generation: Option<i64>) -> Self {
        Self { previous, generation, list: Vec::new() }
    }

    /// `message` should hold no changing figures: each change is a write.
    pub fn set(&mut self, kind: &str, is_true: bool, reason: &str, message: &str) {
        self.push(kind, if is_true { "True" } else { "False" }, reason, message);
    }

    pub fn set_unknown(&mut self, kind: &str, reason: &str, message: &str) {
        self.push(kind, "Unknown", reason, message);
    }

    fn push(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        let unchanged = find(self.previous, kind).filter(|previous| previous.status == status);
        // The API keeps whole seconds, and a status must equal what is read back.
        let now = || Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default());
        self.list.push(Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
            observed_generation: self.generation,
            last_transition_time: unchanged.map_or_else(now, |it| it.last_transition_time.clone()),
        });
    }

    /// Also keeps each previous condition that was not set.
    pub fn finish(mut self) -> Vec<Condition> {
        let kept = self.previous.iter().filter(|old| find(&self.list, &old.type_).is_none());
        let kept: Vec<Condition> = kept.cloned().collect();
        self.list.extend(kept);
        self.list
            .sort_by(|a, b| (a.type_ != "Ready", &a.type_).cmp(&(b.type_ != "Ready", &b.type_)));
        self.list
    }
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

/// Publishes an Event for each of the `watched` conditions that went wrong or came right. Each is
/// given with the status that is right.
pub fn announce(
    events: &Events,
    regarding: &ObjectReference,
    previous: &[Condition],
    current: &[Condition],
    watched: &[(&str, bool)],
) {
    for &(kind, right) in watched {
        let wrong = |condition: &&Condition| (condition.status == "True") != right;
        let Some(condition) = find(current, kind) else { continue };
        let was_wrong = find(previous, kind).filter(wrong).map(|it| &it.reason);
        let is_wrong = Some(condition).filter(wrong).map(|it| &it.reason);
        if is_wrong != was_wrong {
            let severity = if is_wrong.is_some() { Severity::Warning } else { Severity::Normal };
            events.publish(regarding.clone(), severity, &condition.reason, &condition.message);
        }
    }
}

/// Replaces the status, on condition that `object` is still the current version.
pub async fn write<K>(api: &Api<K>, object: &K, status: &impl Serialize) -> Result<K, kube::Error>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version()},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let patch =
        Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
    let params =
        PatchParams { field_manager: Some(names::OPERATOR.into()), ..PatchParams::default() };
    api.patch_status(&object.name_any(), &params, &patch).await
}
