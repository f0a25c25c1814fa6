//! The limits in force, and each producer's turn under them. The time is handed in.

mod budget;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use self::budget::Budget;
use crate::{
    api::connection_factory::{FlowControl, Per},
    engine::{Flow, Millis},
};

/// The share of `maxWait` for which an answer is held. The rest is for a late timer and the
/// network, so that a client whose timeout is `maxWait` is still answered in time.
const HOLD_SHARE: f64 = 0.95;
/// For how many seconds room is kept for a modest producer after a greedy one has crowded it out.
const CONTESTED_FOR: f64 = 30.0;

/// What the measures of the backlog ask of the pacer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pressure {
    /// The limit falls step by step. `ceiling_limit` is for all producers together.
    Armed { ceiling_limit: Option<f64> },
    /// The limit climbs step by step, until there is none.
    Disarmed,
    /// The limit ends at once, so that consumers do not idle.
    NoBacklog,
}

/// In messages a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LimitsInForce {
    pub step: Option<f64>,
    pub ceiling: Option<f64>,
}

/// When an answer is to be released.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    pub at: Instant,
    /// Whether `maxWait` has made it sooner than the step in force allows. The condition `Bounded`
    /// tells when the ceiling does not hold.
    pub is_early: bool,
}

#[derive(Default)]
pub struct Producer(Mutex<ProducerState>);

#[derive(Default)]
struct ProducerState {
    budget: Budget,
    /// The turns that its HTTP requests wait for in the budget of `per: Total`.
    waiting: VecDeque<f64>,
}

pub struct Pacer {
    started: Instant,
    state: Mutex<PacerState>,
    /// Spares unpaced traffic the lock and the clock.
    is_limited: AtomicBool,
    lifted: Notify,
}

struct PacerState {
    settings: FlowControl,
    flow: Flow,
    ceiling_limit: Option<f64>,
    /// The one budget of `per: Total`.
    total: Budget,
    under_ceiling: Budget,
    contested_until: f64,
}

impl Pacer {
    pub fn new(settings: &FlowControl, now: Instant) -> Self {
        let state = PacerState {
            settings: settings.clone(),
            flow: Flow::new(settings.rule()),
            ceiling_limit: None,
            total: Budget::default(),
            under_ceiling: Budget::default(),
            contested_until: 0.0,
        };
        Self { started: now, state: state.into(), is_limited: false.into(), lifted: Notify::new() }
    }

    /// Must be called several times a second, since that is how a limit that has climbed ends.
    pub fn set(&self, settings: &FlowControl, pressure: Pressure, now: Instant) {
        let (mut state, now) = (self.state.lock(), millis(self.seconds(now)));
        state.settings.clone_from(settings);
        state.flow.set_rule(settings.rule(), now);
        state.ceiling_limit = None;
        match pressure {
            Pressure::Armed { ceiling_limit } if settings.enabled => {
                state.flow.set_armed(true, now);
                state.ceiling_limit = ceiling_limit;
            }
            Pressure::Disarmed if settings.enabled => state.flow.set_armed(false, now),
            _ => state.flow = Flow::new(settings.rule()),
        }
        let is_limited = state.flow.limit(now).is_some();
        if self.is_limited.swap(is_limited, Relaxed) && !is_limited {
            (state.total, state.under_ceiling) = Default::default();
            self.lifted.notify_waiters();
        }
    }

    pub fn is_limited(&self) -> bool {
        self.is_limited.load(Relaxed)
    }

    pub fn limits(&self, now: Instant) -> LimitsInForce {
        let state = self.state.lock();
        LimitsInForce {
            step: state.flow.limit(millis(self.seconds(now))),
            ceiling: state.ceiling_limit,
        }
    }

    /// The longest that an answer is held.
    pub fn longest_hold(&self) -> Duration {
        Duration::from_secs_f64(self.state.lock().max_wait() * HOLD_SHARE)
    }

    /// A producer whose first message is spaced from now, so that connecting again gains nothing.
    pub fn newcomer(&self, now: Instant) -> Producer {
        let budget = Budget::spent_until(self.seconds(now));
        Producer(Mutex::new(ProducerState { budget, ..ProducerState::default() }))
    }

    /// For the answer to `messages` that have been passed on already. Each connection asks for one
    /// turn at a time, so connections that share a budget take turns.
    pub fn turn_of_answer(&self, producer: &Producer, messages: u32, now: Instant) -> Turn {
        let (state, own, now) =
            (&mut *self.state.lock(), &mut *producer.0.lock(), self.seconds(now));
        let (max_wait, step) = (state.max_wait(), state.flow.limit(millis(now)));
        let latest = now + max_wait * HOLD_SHARE;
        let stepped = match state.settings.per {
            Per::Producer => &mut own.budget,
            Per::Total => &mut state.total,
        };
        let [by_step, by_ceiling] =
            [(stepped, step), (&mut state.under_ceiling, state.ceiling_limit)].map(
                |(budget, limit)| {
                    let Some(limit) = limit else { return now };
                    // A limit of zero has a turn too, in the far future.
                    let due = budget.due(messages, limit.max(1e-3), now);
                    // What `maxWait` cuts short is not owed later, when the queue may long be empty.
                    *budget = Budget::spent_until(due.min(latest));
                    due
                },
            );
        let at = self.instant(by_step.max(by_ceiling).clamp(now, latest));
        Turn { at, is_early: by_step > now + max_wait * 1.001 }
    }

    /// For an HTTP request that is held. If it would wait longer than `maxWait`, it takes no turn,
    /// and the error says how long it would have waited.
    pub fn turn_of_request(&self, producer: &Producer, now: Instant) -> Result<Instant, Duration> {
        let (state, own, now) =
            (&mut *self.state.lock(), &mut *producer.0.lock(), self.seconds(now));
        let Some(limit) = state.flow.limit(millis(now)) else { return Ok(self.instant(now)) };
        let (is_shared, max_wait) = (state.settings.per == Per::Total, state.max_wait());
        let budget = if is_shared { &mut state.total } else { &mut own.budget };
        let due = budget.due(1, limit, now);
        while own.waiting.pop_front_if(|turn| *turn <= now).is_some() {}

        // Counting a producer's own waiting requests twice leaves room for the others.
        let own_share = if now < state.contested_until { own.waiting.len() } else { 0 };
        let wait = due - now + own_share as f64 / limit;
        if wait > max_wait {
            if is_shared && own.waiting.is_empty() {
                state.contested_until = now + CONTESTED_FOR;
            }
            return Err(Duration::from_secs_f64(wait));
        }
        *budget = Budget::spent_until(due);
        own.waiting.extend(is_shared.then_some(due));
        Ok(self.instant(due.max(now)))
    }

    /// Ends at `turn`, or as soon as there is no limit.
    pub async fn wait_for(&self, turn: Instant) {
        let lifted = self.lifted.notified();
        if self.is_limited() {
            let _ = tokio::time::timeout_at(turn.into(), lifted).await;
        }
    }

    fn seconds(&self, time: Instant) -> f64 {
        time.saturating_duration_since(self.started).as_secs_f64()
    }

    fn instant(&self, seconds: f64) -> Instant {
        self.started + Duration::from_secs_f64(seconds)
    }
}

impl PacerState {
    fn max_wait(&self) -> f64 {
        Duration::from(self.settings.max_wait()).as_secs_f64()
    }
}

fn millis(seconds: f64) -> Millis {
    (seconds * 1000.0) as Millis
}
