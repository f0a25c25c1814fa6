//! The life of a workload under a policy, as one pure [`step`] from a phase to the next.
//!
//! A step only records what should be, and the sweep of restraints makes it so. It knows no names or
//! sizes, so several workloads whose facts are combined could take their steps together.

use jiff::{SignedDuration, Timestamp};

use super::{activity::Quiet, block::Blocker, restraint::ZERO_WITHIN};
use crate::{
    api::dehydration::{DehydrationPolicySpec, Mode, SleepPhase},
    engine::Millis,
    workload::SizeChange,
};

pub(super) const WAKE_TIMEOUT: &str = "WakeTimeout";
const WOULD_SLEEP: &str = "WouldDehydrate";
/// For every kube-proxy and ingress controller to hear of the waker before the pods go.
const SETTLE: SignedDuration = SignedDuration::from_secs(2);
const HANDOVER_WITHIN: SignedDuration = SignedDuration::from_secs(15);
/// A scale-up within this time of a sleep may be a GitOps tool that puts the size back.
const PUT_BACK_WITHIN: SignedDuration = SignedDuration::from_hours(1);
const PUT_BACKS_ALLOWED: i32 = 2;
const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(10);
const MAX_DOUBLINGS: i32 = 4;

/// A phase, with what must be carried from one step to the next. All but `memory` is in the status.
#[derive(Clone, Debug)]
pub(super) struct PhaseRecord {
    pub phase: SleepPhase,
    pub reason: String,
    pub message: String,
    /// When the state that users see, or the reason, last changed.
    pub since: Timestamp,
    /// How many sleeps in a row ended because something else scaled the workload up.
    pub scale_ups: Option<i32>,
    pub not_before: Option<Timestamp>,
    pub memory: LeaderMemory,
}

/// A new leader starts without this, which only delays sleep.
#[derive(Clone, Debug, Default)]
pub(super) struct LeaderMemory {
    /// The last sign of use, which may have been in a pod that has gone.
    in_use_at: Millis,
    diverted_since: Option<Timestamp>,
    failed_attempt: Option<FailedAttempt>,
}

#[derive(Clone, Debug)]
struct FailedAttempt {
    block: Blocker,
    retry_at: Timestamp,
}

#[derive(Clone, Debug)]
pub(super) struct Observation<'a> {
    pub spec: &'a DehydrationPolicySpec,
    pub workload: &'a WorkloadFacts,
    /// Set if the workload needs a waker, and none is ready.
    pub without_waker_since: Option<Timestamp>,
    pub quiet: Result<Quiet, Blocker>,
    /// Sleep is chosen only on samples that were read in this round.
    pub has_fresh_samples: bool,
    /// How long a workload whose waker failed its check waits for the next.
    pub recheck_after: SignedDuration,
    /// Each of these is `None` until a step has asked for it with a [`Need`].
    pub is_chosen: Option<bool>,
    pub waker_check: Option<Result<(), Blocker>>,
    pub has_connection: Option<Result<bool, Blocker>>,
}

/// What the cache says of a workload.
#[derive(Clone, Debug, Default)]
pub(super) struct WorkloadFacts {
    pub is_selected: bool,
    /// What rules out sleep, so that it also ends one.
    pub obstacle: Option<Blocker>,
    pub wake_at: Option<Timestamp>,
    pub is_at_zero: bool,
    /// All of its pods are up to date and ready, and nothing is left of an earlier sleep.
    pub is_steady: bool,
    pub size: SizeChange,
    /// All of its Services lead to the waker.
    pub is_diverted: bool,
    /// All of its Services have a ready pod of its own again.
    pub serves: bool,
}

/// What a step must be told before it can be taken. These cost a request or concern other workloads,
/// so they are found out only when they matter. The caller then takes the same step again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Need {
    /// Is it this workload's turn to sleep?
    Choice { idle_for: Millis },
    /// Could the wakers wake it?
    WakerCheck,
    /// Has a waker had a connection for it during this sleep?
    Connection,
}

pub(super) fn step(
    record: &PhaseRecord,
    seen: &Observation,
    now: Timestamp,
) -> Result<PhaseRecord, Need> {
    let mut step =
        Transition { record: record.clone(), seen, age: now.duration_since(record.since), now };
    step.record.not_before.take_if(|time| *time <= now);
    match record.phase {
        SleepPhase::Active | SleepPhase::Blocked | SleepPhase::Idle => {}
        SleepPhase::HandingOver => step.handing_over()?,
        SleepPhase::Asleep => step.asleep()?,
        SleepPhase::ScalingUp | SleepPhase::Starting => step.waking(),
    }
    if record.phase.has_saved_size() {
        step.restart_idle_time();
    }
    // Also where a sleep has just ended, so that the status never shows a phase in between.
    if !step.record.phase.has_saved_size() {
        step.awake()?;
    }
    let mut next = step.record;
    if (next.phase.state(), &next.reason) != (record.phase.state(), &record.reason) {
        next.since = now;
    }
    Ok(next)
}

struct Transition<'a> {
    record: PhaseRecord,
    seen: &'a Observation<'a>,
    /// Of the phase that the step starts from.
    age: SignedDuration,
    now: Timestamp,
}

impl Transition<'_> {
    fn awake(&mut self) -> Result<(), Need> {
        self.record.memory.diverted_since = None;
        match self.idle_for() {
            Err(block) => self.block(&block),
            Ok(time) if time < self.seen.spec.min_idle.millis() => {
                self.enter(SleepPhase::Active, "RecentlyUsed")
            }
            Ok(time) => self.idle(time)?,
        }
        Ok(())
    }

    fn idle_for(&mut self) -> Result<Millis, Blocker> {
        let Observation { workload, without_waker_since, has_fresh_samples, .. } = *self.seen;
        // A failure is shown until the next attempt can follow at once. If that fails in the same way,
        // the status has not changed.
        let failed_attempt = &mut self.record.memory.failed_attempt;
        failed_attempt.take_if(|failed| has_fresh_samples && failed.retry_at <= self.now);
        let block = (workload.obstacle.clone())
            .or(workload.is_at_zero.then_some(Blocker::ScaledToZero))
            .or(self.record.not_before.map(|_| Blocker::ScaledUpRepeatedly))
            .or((!workload.is_steady).then_some(Blocker::RollingOut))
            .or(without_waker_since.map(|_| Blocker::WakerNotReady))
            .or(failed_attempt.as_ref().map(|failed| failed.block.clone()));
        if matches!(block, Some(Blocker::Busy)) {
            self.restart_idle_time();
        }
        let quiet = block.map_or_else(|| self.seen.quiet.clone(), Err)?;
        let in_use_at = &mut self.record.memory.in_use_at;
        *in_use_at = quiet.from.max(*in_use_at);
        Ok(Quiet { from: *in_use_at, ..quiet }.length())
    }

    fn idle(&mut self, idle_for: Millis) -> Result<(), Need> {
        let only_shows = self.seen.spec.mode == Mode::Never;
        let is_chosen = if self.seen.has_fresh_samples {
            self.seen.is_chosen.ok_or(Need::Choice { idle_for })?
        } else {
            only_shows && self.record.reason == WOULD_SLEEP
        };
        if !is_chosen {
            self.enter(SleepPhase::Idle, "BelowThreshold");
        } else if only_shows {
            self.enter(SleepPhase::Idle, WOULD_SLEEP);
        } else if let Err(block) = self.seen.waker_check.clone().ok_or(Need::WakerCheck)? {
            self.fail(block, self.seen.recheck_after);
        } else {
            self.enter(SleepPhase::HandingOver, "HandingOver");
        }
        Ok(())
    }

    fn handing_over(&mut self) -> Result<(), Need> {
        let since = self.record.memory.diverted_since.unwrap_or(self.now);
        self.record.memory.diverted_since = self.seen.workload.is_diverted.then_some(since);
        match self.record.memory.diverted_since {
            _ if self.seen.workload.size != SizeChange::Unchanged => self.end_sleep(),
            _ if self.reason_to_wake().is_some() => self.end_sleep(),
            None if self.age > HANDOVER_WITHIN => {
                self.fail(Blocker::HandoverFailed, HANDOVER_WITHIN)
            }
            // A connection that comes after this question is not lost: the waker undoes the zero.
            Some(since) if since + SETTLE <= self.now => match self.has_connection()? {
                Ok(false) => self.enter(SleepPhase::Asleep, "Idle"),
                Ok(true) => self.end_sleep(),
                Err(block) => self.fail(block, HANDOVER_WITHIN),
            },
            _ => {}
        }
        Ok(())
    }

    fn asleep(&mut self) -> Result<(), Need> {
        match self.seen.workload.size {
            SizeChange::Unchanged if self.age > ZERO_WITHIN * 2 => self.end_sleep(),
            // The sweep writes the zero and the note. Without the note it could not undo the zero.
            SizeChange::Unchanged | SizeChange::NoteLost => {}
            SizeChange::Dehydrated => {
                if let Some(reason) = self.reason_to_wake() {
                    self.wake(SleepPhase::ScalingUp, reason);
                }
            }
            SizeChange::ZeroedByUser => self.end_sleep(),
            SizeChange::WakeRequested => self.wake(SleepPhase::Starting, "Requested"),
            SizeChange::ScaledUp if matches!(self.has_connection()?, Ok(true)) => {
                self.wake(SleepPhase::Starting, "Connection");
            }
            SizeChange::ScaledUp => self.scaled_up_by_another(),
        }
        Ok(())
    }

    fn waking(&mut self) {
        let workload = self.seen.workload;
        if !workload.is_at_zero {
            self.record.phase = SleepPhase::Starting;
        }
        if workload.serves
            || matches!(workload.size, SizeChange::NoteLost | SizeChange::ZeroedByUser)
        {
            self.end_sleep();
        } else if self.exceeds_wake_timeout(self.record.since) {
            self.record.reason = WAKE_TIMEOUT.into();
        }
    }

    fn reason_to_wake(&self) -> Option<&'static str> {
        let Observation { spec, workload, without_waker_since, .. } = *self.seen;
        if !workload.is_selected {
            Some("Deselected")
        } else if spec.mode == Mode::Never {
            Some("ModeNever")
        } else if workload.wake_at.is_some_and(|at| self.record.since < at && at <= self.now) {
            Some("WakeAt")
        } else if without_waker_since.is_some_and(|since| self.exceeds_wake_timeout(since)) {
            Some(Blocker::WakerNotReady.reason())
        } else {
            workload.obstacle.as_ref().map(Blocker::reason)
        }
    }

    /// Not by a connection, `overdraft wake` or the operator. If that goes on, sleep backs off.
    fn scaled_up_by_another(&mut self) {
        let earlier = self.record.scale_ups.filter(|_| self.age < PUT_BACK_WITHIN);
        let count = earlier.unwrap_or(0).saturating_add(1);
        self.enter(SleepPhase::Starting, "ScaledUp");
        self.record.scale_ups = Some(count);
        if count > PUT_BACKS_ALLOWED {
            let doublings = (count - PUT_BACKS_ALLOWED - 1).min(MAX_DOUBLINGS);
            self.record.not_before = Some(self.now + FIRST_BACKOFF * (1 << doublings));
        }
    }

    fn has_connection(&self) -> Result<Result<bool, Blocker>, Need> {
        self.seen.has_connection.clone().ok_or(Need::Connection)
    }

    fn exceeds_wake_timeout(&self, since: Timestamp) -> bool {
        self.now.duration_since(since).as_millis() > self.seen.spec.wake_timeout.millis().into()
    }

    fn restart_idle_time(&mut self) {
        self.record.memory.in_use_at = self.now.as_millisecond();
    }

    fn enter(&mut self, phase: SleepPhase, reason: &str) {
        (self.record.phase, self.record.reason) = (phase, reason.to_owned());
        self.record.message.clear();
    }

    fn end_sleep(&mut self) {
        self.record.phase = SleepPhase::Active;
    }

    fn wake(&mut self, phase: SleepPhase, reason: &str) {
        self.record.scale_ups = None;
        self.enter(phase, reason);
    }

    fn block(&mut self, block: &Blocker) {
        self.enter(SleepPhase::Blocked, block.reason());
        self.record.message = block.to_string();
    }

    fn fail(&mut self, block: Blocker, retry_after: SignedDuration) {
        self.block(&block);
        self.record.memory.failed_attempt =
            Some(FailedAttempt { block, retry_at: self.now + retry_after });
    }
}
