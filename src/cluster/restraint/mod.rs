//! Changes to tenants' objects that Overdraft must undo.
//!
//! Each restraint compares what is wanted now with what the objects say was done to them, and
//! plans the patches between the two. Nothing reacts to a particular cause, so recovery, a deleted
//! Capacity and `overdraft release` are all the same sweep.

mod cron_jobs;
mod gates;
mod handover;
mod marks;
mod plan;
mod sleep;
mod stream;
mod sweep;

use std::sync::Arc;

use jiff::Timestamp;

pub use handover::{anchor_of, is_diverted, serves_again};
pub use plan::{Change, Plan, Step, Target, Verb};
pub use sleep::ZERO_WITHIN;
pub use stream::unslowed_pods;
pub use sweep::{Outcome, Sweep};

use super::State;
use crate::{
    api::Capacity,
    engine::Verdict,
    workload::{Work, classify},
};

pub trait Restraint: Send {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan);
}

/// The restraints that follow from Capacities.
pub fn of_capacities() -> Vec<Box<dyn Restraint>> {
    vec![
        Box::new(marks::NamespaceMarks),
        Box::new(gates::Gates::default()),
        Box::new(stream::CpuLimits),
        Box::new(cron_jobs::CronJobMarks),
    ]
}

/// The restraint that follows from DehydrationPolicies. It needs [`super::Cache::follow_sleep`].
pub fn of_sleep() -> Box<dyn Restraint> {
    Box::new(sleep::Sleepers::default())
}

/// The same, to be released while an operator goes on throttling.
pub fn of_sleep_alone() -> Box<dyn Restraint> {
    Box::new(sleep::Sleepers::under_throttles())
}

/// What the Capacities and policies want at one moment.
pub struct Wanted<'a> {
    pub state: &'a State,
    pub now: Timestamp,
    /// Nothing is wanted, whatever they say.
    pub releasing: bool,
}

impl Wanted<'_> {
    pub fn capacity_of(&self, namespace: &str) -> Option<&Arc<Capacity>> {
        self.state.capacity_of(namespace).filter(|_| !self.releasing)
    }

    /// Whether any verdict in `namespace` could be other than `Admit`.
    fn may_throttle(&self, namespace: &str) -> bool {
        !self.releasing && self.state.throttle_of(namespace).is_some()
    }

    fn verdict(&self, work: Work) -> Verdict {
        self.capacity_of(work.namespace).map_or(Verdict::Admit, |capacity| {
            self.state.verdict(
                work.namespace,
                classify(&capacity.spec.classes, work).class,
                self.now,
            )
        })
    }
}
