//! Changes to tenants' objects that Overdraft must undo.
//!
//! Each restraint compares what is wanted now with what the objects say was done to them, and
//! plans the patches between the two. Nothing reacts to a particular cause, so recovery, a deleted
//! Capacity and `overdraft release` are all the same sweep.

mod plan;
mod releaser;
mod sweep;

use std::sync::Arc;

use jiff::Timestamp;

pub use plan::{Edit, Plan, Step, Target, Verb};
pub use releaser::Releaser;
pub use sweep::Sweep;

use super::ClusterView;
use crate::{
    api::Capacity,
    engine::Verdict,
    workload::{Work, classify},
};

pub trait Restraint: Send {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan);
}

/// What the Capacities and policies want at one moment.
pub struct Wanted<'a> {
    pub view: &'a ClusterView,
    pub now: Timestamp,
    /// In `overdraft release` nothing is wanted, whatever the Capacities and policies say.
    pub releasing: bool,
}

impl Wanted<'_> {
    pub fn capacity_of(&self, namespace: &str) -> Option<&Arc<Capacity>> {
        self.view.capacity_of(namespace).filter(|_| !self.releasing)
    }

    /// The Capacity of `namespace`, if it cannot be read, so that nobody knows what it wants.
    pub fn unreadable_capacity_of(&self, namespace: &str) -> Option<&String> {
        self.view.unreadable_capacity_of(namespace).filter(|_| !self.releasing)
    }

    /// Whether any verdict in `namespace` could be other than `Admit`.
    pub fn may_throttle(&self, namespace: &str) -> bool {
        !self.releasing && self.view.throttle_of(namespace).is_some()
    }

    pub fn verdict(&self, work: Work) -> Verdict {
        let Some(capacity) = self.capacity_of(work.namespace) else { return Verdict::Admit };
        self.view.verdict(work.namespace, classify(&capacity.spec.classes, work).class, self.now)
    }

    pub fn refuses(&self, work: Work) -> bool {
        matches!(self.verdict(work), Verdict::Refuse(_))
    }
}
