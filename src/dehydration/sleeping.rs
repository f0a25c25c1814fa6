//! Follows a workload from its handover to the waker until it serves again.

use jiff::{SignedDuration, Timestamp};

use super::{
    block::Block,
    memory::Memory,
    record::{Record, WAKE_TIMEOUT},
    restraint::ZERO_WITHIN,
    wakers::Wakers,
};
use crate::api::dehydration::{DehydrationPolicySpec, Mode, Sleep, WorkloadState};

/// For every kube-proxy and ingress controller to hear of the waker before the pods go.
const SETTLE: SignedDuration = SignedDuration::from_secs(2);
const HANDOVER_WITHIN: SignedDuration = SignedDuration::from_secs(15);

pub(super) struct Sleeping<'a> {
    pub spec: &'a DehydrationPolicySpec,
    pub wakers: &'a Wakers<'a>,
    /// When a waker was last ready.
    pub waker_seen: Timestamp,
    pub now: Timestamp,
}

impl Sleeping<'_> {
    pub async fn advance(&self, record: &mut Record<'_>, sleep: Sleep, memory: &mut Memory) {
        match record.status.state {
            WorkloadState::Dehydrated => self.asleep(record, sleep).await,
            WorkloadState::Rehydrating => self.waking(record),
            _ => self.handing_over(record, sleep, memory).await,
        }
        memory.restart_count(self.now);
    }

    async fn handing_over(&self, record: &mut Record<'_>, sleep: Sleep, memory: &mut Memory) {
        let subject = record.subject;
        if subject.scaling.generation != sleep.generation || self.reason_to_wake(record).is_some() {
            return record.end_sleep();
        }
        if !subject.is_diverted {
            memory.diverted_since = None;
            if record.age() > HANDOVER_WITHIN {
                memory.set_back(Block::HandoverFailed, self.now + HANDOVER_WITHIN);
                record.end_sleep();
            }
            return;
        }
        if self.now < *memory.diverted_since.get_or_insert(self.now) + SETTLE {
            return;
        }
        // A connection that comes after this question is not lost: the waker undoes the zero.
        match self.wakers.is_demanded(subject, sleep).await {
            Ok(false) => record.enter(WorkloadState::Dehydrated, "Idle"),
            Ok(true) => record.end_sleep(),
            Err(block) => {
                memory.set_back(block, self.now + HANDOVER_WITHIN);
                record.end_sleep();
            }
        }
    }

    async fn asleep(&self, record: &mut Record<'_>, sleep: Sleep) {
        let scaling = &record.subject.scaling;
        if scaling.is_dehydrated(sleep.generation) {
            // The note is what tells the sweep that this zero is Overdraft's to undo.
            if let Some(reason) = self.reason_to_wake(record).filter(|_| scaling.has_note()) {
                record.wake(reason);
            }
        } else if scaling.generation == sleep.generation {
            if record.age() > ZERO_WITHIN * 2 {
                record.end_sleep();
            }
        } else if scaling.replicas == 0 {
            record.end_sleep();
        } else if scaling.note().is_some_and(|it| it.wake && it.generation == sleep.generation) {
            record.wake("Requested");
        } else if matches!(self.wakers.is_demanded(record.subject, sleep).await, Ok(true)) {
            record.wake("Connection");
        } else {
            record.scaled_up();
        }
    }

    fn waking(&self, record: &mut Record) {
        let subject = record.subject;
        record.status.at_zero &= subject.scaling.replicas == 0;
        let is_users_zero = subject.scaling.replicas == 0 && !subject.scaling.has_note();
        if subject.serves || is_users_zero {
            record.end_sleep();
        } else if record.age().as_millis() > self.spec.wake_timeout.millis().into() {
            record.enter(WorkloadState::Rehydrating, WAKE_TIMEOUT);
        }
    }

    fn reason_to_wake(&self, record: &Record) -> Option<&'static str> {
        let subject = record.subject;
        let without_waker = self.now.duration_since(self.waker_seen).as_millis();
        if !subject.is_selected {
            Some("Deselected")
        } else if self.spec.mode == Mode::Never {
            Some("ModeNever")
        } else if subject.wake_at.is_some_and(|at| record.status.since < at && at <= self.now) {
            Some("WakeAt")
        } else if !subject.routes.is_empty()
            && without_waker > self.spec.wake_timeout.millis().into()
        {
            Some(Block::WakerNotReady.reason())
        } else {
            subject.obstacle.as_ref().map(Block::reason)
        }
    }
}
