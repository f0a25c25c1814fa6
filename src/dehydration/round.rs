//! One look at a policy's workloads: each takes a step, and some of the idle go to sleep.

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use parking_lot::Mutex;

use super::{
    measurements::{Measurements, Pressures},
    phase::{LeaderMemory, Need, Observation, PhaseRecord, step},
    queue::{Queued, SleepQueue},
    survey::{Subject, Survey},
    wakers::Wakers,
};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{Mode, SleepPhase, WorkloadStatus},
    },
    engine::{Candidate, Millis, Relief},
};

pub(super) struct PolicyRound<'a> {
    pub policy: &'a DehydrationPolicy,
    pub survey: &'a Survey,
    pub wakers: Wakers<'a>,
    /// When a waker was last ready.
    pub waker_seen: Timestamp,
    pub measurements: &'a Measurements,
    pub has_fresh_samples: bool,
    pub debt_percent: Option<f64>,
    pub queue: &'a Mutex<SleepQueue>,
    pub recheck_after: SignedDuration,
    pub now: Timestamp,
}

pub(super) struct RoundResult {
    pub workloads: Vec<WorkloadStatus>,
    /// The lowest, in milliseconds.
    pub threshold: f64,
    /// A criterion that has no series.
    pub unmeasured: Option<&'static str>,
}

/// One workload, during a round.
struct Tracked<'a> {
    subject: &'a Subject,
    /// Its entry in the status that the round starts from.
    written: Option<&'a WorkloadStatus>,
    record: PhaseRecord,
    seen: Observation<'a>,
    /// Set while its step waits for the choice of who sleeps.
    idle_for: Option<Millis>,
}

impl PolicyRound<'_> {
    /// `memories` are by the workload's UID.
    pub async fn run(&self, memories: &mut HashMap<String, LeaderMemory>) -> RoundResult {
        let track = |subject| self.track(subject, memories);
        let mut all: Vec<Tracked> = self.survey.subjects.iter().map(track).collect();
        join_all(all.iter_mut().map(|it| self.advance(it))).await;
        all.retain(|it| it.subject.facts.is_selected || it.record.phase.has_saved_size());

        let awake = all.iter().filter(|it| !it.record.phase.is_asleep()).map(|it| it.subject);
        awake.clone().for_each(|subject| self.queue.lock().stays(&subject.uid));
        let pressures = self.measurements.pressures(
            self.policy,
            awake,
            self.debt_percent,
            self.now.as_millisecond(),
        );
        if self.has_fresh_samples {
            let chosen = self.choose(&all, &pressures);
            let idle = all.iter_mut().filter(|it| it.idle_for.is_some());
            join_all(idle.map(|it| {
                it.seen.is_chosen = Some(chosen.contains(&it.subject.uid));
                self.advance(it)
            }))
            .await;
        }

        let threshold =
            |pods| Relief::default().threshold(self.policy.spec.rule(), &pressures.on(pods));
        let threshold =
            all.iter().map(|it| threshold(&it.subject.pods)).fold(threshold(&[]), f64::min);
        let workloads = all.iter().map(|it| self.status(it)).collect();
        *memories = all.into_iter().map(|it| (it.subject.uid.clone(), it.record.memory)).collect();
        RoundResult { workloads, threshold, unmeasured: pressures.unmeasured }
    }

    fn track<'a>(
        &'a self,
        subject: &'a Subject,
        memories: &mut HashMap<String, LeaderMemory>,
    ) -> Tracked<'a> {
        let written = self.policy.workload(&subject.uid);
        let record = PhaseRecord {
            phase: written.map_or(SleepPhase::Active, WorkloadStatus::phase),
            reason: written.map(|it| it.reason.clone()).unwrap_or_default(),
            message: String::new(),
            since: written.map_or(self.now, |it| it.since),
            scale_ups: written.and_then(|it| it.scale_ups),
            not_before: written.and_then(|it| it.not_before),
            memory: memories.remove(&subject.uid).unwrap_or_default(),
        };
        let lacks_waker = !subject.routes.is_empty() && self.survey.wakers.is_empty();
        let seen = Observation {
            spec: &self.policy.spec,
            workload: &subject.facts,
            without_waker_since: lacks_waker.then_some(self.waker_seen),
            quiet: self.measurements.quiet(&subject.pods),
            has_fresh_samples: self.has_fresh_samples,
            recheck_after: self.recheck_after,
            is_chosen: None,
            waker_check: None,
            has_connection: None,
        };
        Tracked { subject, written, record, seen, idle_for: None }
    }

    /// Takes the workload's step, and asks the wakers whatever it needs to know.
    async fn advance(&self, tracked: &mut Tracked<'_>) {
        let Tracked { subject, written, record, seen, .. } = tracked;
        loop {
            match step(record, seen, self.now) {
                Ok(next) => return *record = next,
                Err(Need::Choice { idle_for }) => return tracked.idle_for = Some(idle_for),
                Err(Need::WakerCheck) => seen.waker_check = Some(self.wakers.check(subject).await),
                Err(Need::Connection) => {
                    let generation = written.and_then(|it| it.generation).unwrap_or_default();
                    seen.has_connection =
                        Some(self.wakers.had_connection(subject, generation).await);
                }
            }
        }
    }

    /// The UIDs of those whose turn it is.
    fn choose(&self, all: &[Tracked], pressures: &Pressures) -> Vec<String> {
        let queued = |&Tracked { subject, written, idle_for, .. }: &Tracked| {
            let until_timer =
                subject.facts.wake_at.map(|at| at.as_millisecond() - self.now.as_millisecond());
            let candidate = Candidate {
                rule: self.policy.spec.rule(),
                idle_for: idle_for?,
                until_timer: until_timer.unwrap_or(0).max(0),
                pressures: pressures.on(&subject.pods),
                frees: pressures.frees(&subject.pods),
            };
            // The waker knows only the routes that have been written.
            (written?.routes == subject.routes)
                .then(|| Queued { uid: subject.uid.clone(), candidate })
        };
        let own: Vec<Queued> = all.iter().filter_map(queued).collect();
        let policy: Arc<str> = self.policy.uid().unwrap_or_default().into();
        match self.policy.spec.mode {
            Mode::Never => self.queue.lock().would_choose(&policy, &own, self.now),
            Mode::Adaptive | Mode::Always => self.queue.lock().choose(&policy, own, self.now),
        }
    }

    fn status(&self, Tracked { subject, written, record, .. }: &Tracked) -> WorkloadStatus {
        // The size is saved once, as the handover begins, which is well before the zero.
        let working_set = self.measurements.working_set(&subject.pods) / f64::from(1 << 20);
        let (saved, freed) = match written.filter(|it| it.saved().is_some()) {
            _ if !record.phase.has_saved_size() => (None, None),
            Some(written) => (written.saved(), written.freed_memory_mib),
            None => (Some(subject.size), Some(working_set.ceil() as i64)),
        };
        WorkloadStatus {
            kind: subject.kind,
            name: subject.name.clone(),
            uid: subject.uid.clone(),
            state: record.phase.state(),
            since: record.since,
            reason: record.reason.clone(),
            message: record.message.clone(),
            replicas: saved.map(|it| it.replicas),
            generation: saved.map(|it| it.generation),
            at_zero: record.phase == SleepPhase::ScalingUp,
            freed_memory_mib: freed,
            scale_ups: record.scale_ups,
            not_before: record.not_before,
            routes: subject.routes.clone(),
        }
    }
}
