//! One look at a policy's workloads: each moves on a step, and some of the idle go to sleep.

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::{
    block::Block,
    board::{Board, Posted},
    memory::Memory,
    record::Record,
    senses::{Gauges, Senses},
    sleeping::Sleeping,
    survey::Survey,
};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{Mode, WorkloadState, WorkloadStatus},
    },
    engine::{Candidate, Millis, Relief},
};

const WOULD_SLEEP: &str = "WouldDehydrate";

pub(super) struct Round<'a> {
    pub policy: &'a DehydrationPolicy,
    pub survey: &'a Survey,
    pub sleeping: Sleeping<'a>,
    pub senses: &'a Senses,
    /// Sleep is chosen only on samples that were read this moment.
    pub has_fresh_samples: bool,
    pub debt: Option<f64>,
    pub board: &'a Board,
    /// How long a workload whose waker failed its check waits for the next.
    pub recheck_after: SignedDuration,
    pub now: Timestamp,
}

pub(super) struct Outcome {
    pub workloads: Vec<WorkloadStatus>,
    /// The lowest, in milliseconds.
    pub threshold: f64,
    pub unmeasured: Option<&'static str>,
}

struct Entry<'a> {
    record: Record<'a>,
    memory: Memory,
    /// If it has been idle for `minIdle`, and nothing blocks it.
    idle_for: Option<Millis>,
}

impl Round<'_> {
    pub async fn run(&self, memories: &mut HashMap<String, Memory>) -> Outcome {
        let entries = self.survey.subjects.iter().map(|subject| Entry {
            record: Record::new(subject, self.policy.workload(&subject.uid), self.now),
            memory: memories.remove(&subject.uid).unwrap_or_default(),
            idle_for: None,
        });
        let mut entries: Vec<Entry> = entries.collect();
        join_all(entries.iter_mut().map(|entry| self.advance(entry))).await;
        entries.retain(|it| it.record.subject.is_selected || it.record.status.sleep().is_some());

        let awake = entries.iter().filter(|it| it.record.status.wakeable_sleep().is_none());
        let gauges = self.senses.gauges(self.policy, awake.map(|it| it.record.subject), self.debt);
        if self.has_fresh_samples {
            self.choose(&mut entries, &gauges).await;
        }
        let threshold =
            |pressures: Vec<_>| Relief::default().threshold(self.policy.spec.rule(), &pressures);
        let each = entries.iter().map(|it| threshold(gauges.pressures(&it.record.subject.pods)));
        let threshold = each.fold(threshold(gauges.pressures(&[])), f64::min);

        let workloads;
        (workloads, *memories) = (entries.into_iter())
            .map(|it| (it.record.status, (it.record.subject.uid.clone(), it.memory)))
            .unzip();
        Outcome { workloads, threshold, unmeasured: gauges.unmeasured }
    }

    async fn advance(&self, Entry { record, memory, idle_for }: &mut Entry<'_>) {
        if let Some(sleep) = record.status.sleep() {
            self.sleeping.advance(record, sleep, memory).await;
        }
        if record.status.wakeable_sleep().is_none() {
            memory.diverted_since = None;
            self.board.stays(&record.subject.uid);
        }
        if record.status.sleep().is_some() {
            return;
        }
        match self.idle_for(record, memory) {
            Err(block) => record.block(&block),
            Ok(time) if time < self.policy.spec.min_idle.millis() => {
                record.enter(WorkloadState::Active, "RecentlyUsed");
            }
            Ok(time) => *idle_for = Some(time),
        }
        // Otherwise `choose` settles the reason.
        let stays = record.status.reason == WOULD_SLEEP && self.policy.spec.mode == Mode::Never;
        if idle_for.is_some() && !self.has_fresh_samples && !stays {
            record.enter(WorkloadState::Idle, "BelowThreshold");
        }
    }

    fn idle_for(&self, record: &Record, memory: &mut Memory) -> Result<Millis, Block> {
        let (subject, scaling) = (record.subject, &record.subject.scaling);
        let is_steady = scaling.is_rolled_out
            && !scaling.has_note()
            && subject.pods.len() == scaling.replicas as usize;
        let lacks_waker = !subject.routes.is_empty() && self.survey.wakers.is_empty();
        let block = (subject.obstacle.clone())
            .or((scaling.replicas == 0).then_some(Block::ScaledToZero))
            .or(record.status.not_before.map(|_| Block::ScaledUpRepeatedly))
            .or((!is_steady).then_some(Block::RollingOut))
            .or(lacks_waker.then_some(Block::WakerNotReady))
            .or(memory.setback(self.now, self.has_fresh_samples));
        if matches!(block, Some(Block::Busy)) {
            memory.restart_count(self.now);
        }
        block.map_or_else(|| Ok(memory.idle_for(self.senses.quiet(&subject.pods)?)), Err)
    }

    async fn choose(&self, entries: &mut [Entry<'_>], gauges: &Gauges<'_>) {
        let policy: Arc<str> = self.policy.uid().unwrap_or_default().into();
        let own: Vec<Posted> = entries.iter().filter_map(|it| self.candidate(it, gauges)).collect();
        let chosen = match self.policy.spec.mode {
            Mode::Never => self.board.would_choose(&policy, &own),
            Mode::Adaptive | Mode::Always => self.board.choose(&policy, own),
        };
        let idle = entries.iter_mut().filter(|entry| entry.idle_for.is_some());
        join_all(idle.map(async |Entry { record, memory, .. }| {
            let subject = record.subject;
            if !chosen.contains(&subject.uid) {
                return record.enter(WorkloadState::Idle, "BelowThreshold");
            }
            if self.policy.spec.mode == Mode::Never {
                return record.enter(WorkloadState::Idle, WOULD_SLEEP);
            }
            match self.sleeping.wakers.check(subject).await {
                Ok(()) => record.begin_sleep(self.senses.working_set(&subject.pods)),
                Err(block) => {
                    record.block(&block);
                    memory.set_back(block, self.now + self.recheck_after);
                }
            }
        }))
        .await;
    }

    fn candidate(&self, entry: &Entry, gauges: &Gauges) -> Option<Posted> {
        let subject = entry.record.subject;
        // The waker knows only the routes that have been written.
        let written = self.policy.workload(&subject.uid)?;
        let blocked = entry.idle_for.filter(|_| written.routes == subject.routes)?;
        let until_timer = subject.wake_at.map(|at| at.as_millisecond() - self.now.as_millisecond());
        let candidate = Candidate {
            rule: self.policy.spec.rule(),
            blocked,
            estimated: until_timer.unwrap_or(0).max(0),
            pressures: gauges.pressures(&subject.pods),
            frees: gauges.frees(&subject.pods),
        };
        Some((subject.uid.clone(), candidate))
    }
}
