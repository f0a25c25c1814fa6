//! Conditions, and the Events that their changes make.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::ObjectReference,
    apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time},
};

use super::{Events, Severity};
use crate::{api::names, runtime::clock};

/// Messages quote other programs, which may say a lot.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Builds a status's conditions, keeping the transition time of those that did not change.
pub struct Conditions<'a> {
    previous: &'a [Condition],
    resource: &'a ObjectMeta,
    list: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    pub fn new(previous: &'a [Condition], resource: &'a ObjectMeta) -> Self {
        Self { previous, resource, list: Vec::new() }
    }

    /// `message` should hold no changing figures: each change is a write.
    pub fn set(&mut self, kind: &str, is_true: bool, reason: &str, message: &str) {
        self.push(kind, if is_true { "True" } else { "False" }, reason, message);
    }

    pub fn had(&self, kind: &str) -> bool {
        find(self.previous, kind).is_some()
    }

    pub fn set_unknown(&mut self, kind: &str, reason: &str, message: &str) {
        self.push(kind, "Unknown", reason, message);
    }

    fn push(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        let unchanged = find(self.previous, kind).filter(|previous| previous.status == status);
        // The API keeps whole seconds, and a status must equal what is read back.
        let now = || Time(Timestamp::from_second(clock::now().as_second()).unwrap_or_default());
        self.list.push(Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
            observed_generation: self.resource.generation,
            last_transition_time: unchanged.map_or_else(now, |it| it.last_transition_time.clone()),
        });
    }

    /// Also keeps each previous condition that was not set. A resource whose spec cannot be read is
    /// not `Ready`, however well its last good spec is doing.
    pub fn finish(mut self) -> Vec<Condition> {
        if let Some(cause) =
            self.resource.annotations.as_ref().and_then(|it| it.get(names::UNREADABLE))
        {
            let message =
                format!("Going on with the last spec that this release could read: {cause}");
            self.list.retain(|condition| condition.type_ != "Ready");
            self.set("Ready", false, "UnreadableSpec", &message);
        }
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

/// Publishes an Event for each of the `watched` conditions that went wrong or came right. Each type
/// is given with whether it is true when all is well.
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
