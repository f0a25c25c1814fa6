//! One workload's entry in the status, and the steps between its states.
//!
//! ```text
//! Active ⇄ Idle → Idle (HandingOver) → Dehydrated → Rehydrating → Active
//! ```
//!
//! This only records what should be. The sweep of restraints makes it so.

use jiff::{SignedDuration, Timestamp};

use super::{block::Block, survey::Subject};
use crate::api::dehydration::{WorkloadState, WorkloadStatus};

pub(super) const WAKE_TIMEOUT: &str = "WakeTimeout";
/// A workload that is scaled up later than this after its sleep was wanted, not put back.
const PUT_BACK_WITHIN: SignedDuration = SignedDuration::from_hours(1);
const PUT_BACKS_ALLOWED: i32 = 2;
const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(10);
const MAX_DOUBLINGS: i32 = 4;

pub(super) struct Record<'a> {
    pub subject: &'a Subject,
    pub status: WorkloadStatus,
    now: Timestamp,
}

impl<'a> Record<'a> {
    pub fn new(subject: &'a Subject, previous: Option<&WorkloadStatus>, now: Timestamp) -> Self {
        let status = previous.cloned().unwrap_or_else(|| WorkloadStatus {
            kind: subject.kind,
            name: subject.name.clone(),
            uid: subject.uid.clone(),
            state: WorkloadState::Active,
            since: now,
            reason: String::new(),
            message: String::new(),
            replicas: None,
            generation: None,
            at_zero: false,
            freed_memory_mib: None,
            scale_ups: None,
            not_before: None,
            routes: Vec::new(),
        });
        let not_before = status.not_before.filter(|time| now < *time);
        let status = WorkloadStatus { routes: subject.routes.clone(), not_before, ..status };
        Self { subject, status, now }
    }

    /// In the present state, for the present reason.
    pub fn age(&self) -> SignedDuration {
        self.now.duration_since(self.status.since)
    }

    pub fn enter(&mut self, state: WorkloadState, reason: &str) {
        if (self.status.state, &*self.status.reason) != (state, reason) {
            (self.status.state, self.status.since) = (state, self.now);
            self.status.reason = reason.to_owned();
        }
        self.status.message.clear();
    }

    pub fn block(&mut self, block: &Block) {
        self.enter(WorkloadState::Blocked, block.reason());
        self.status.message = block.to_string();
    }

    /// The one place where the size is saved, well before the zero.
    pub fn begin_sleep(&mut self, working_set: f64) {
        self.enter(WorkloadState::Idle, "HandingOver");
        self.status.replicas = Some(self.subject.scaling.replicas);
        self.status.generation = Some(self.subject.scaling.generation);
        self.status.freed_memory_mib = Some((working_set / f64::from(1 << 20)).ceil() as i64);
    }

    pub fn end_sleep(&mut self) {
        let status = &mut self.status;
        (status.replicas, status.generation, status.freed_memory_mib) = (None, None, None);
        status.at_zero = false;
    }

    pub fn wake(&mut self, reason: &str) {
        self.status.scale_ups = None;
        self.status.at_zero = self.subject.scaling.replicas == 0;
        self.enter(WorkloadState::Rehydrating, reason);
    }

    /// By something other than a connection, `overdraft wake` or the operator.
    pub fn scaled_up(&mut self) {
        let earlier = self.status.scale_ups.filter(|_| self.age() < PUT_BACK_WITHIN);
        let count = earlier.unwrap_or(0).saturating_add(1);
        self.wake("ScaledUp");
        self.status.scale_ups = Some(count);
        if count > PUT_BACKS_ALLOWED {
            let doublings = (count - PUT_BACKS_ALLOWED - 1).min(MAX_DOUBLINGS);
            self.status.not_before = Some(self.now + FIRST_BACKOFF * (1 << doublings));
        }
    }
}
