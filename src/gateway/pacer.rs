//! The pacing core: the limit in force, and each producer's turn under it.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{sync::Mutex as Queue, task::unconstrained};

use crate::{
    api::connection_factory::{FlowControl, Per},
    engine::{Flow, Millis},
};

/// Time lost to a late timer or a slow peer is made up, as far as this.
const CATCH_UP: Duration = Duration::from_millis(50);
/// How soon a waiting message notices that the limit has changed.
const RECHECK: Duration = Duration::from_millis(200);

pub struct Pacer {
    started: Instant,
    state: Mutex<(Flow, Per)>,
    /// Only `set` can start a limit, so without one there is no need to read the clock.
    was_limited: AtomicBool,
    /// The one budget of `per: Total`.
    total: Producer,
}

/// One producer's budget. Tokio's mutex is first come, first served, which keeps its order.
#[derive(Default)]
pub struct Producer(Queue<Budget>);

impl Pacer {
    pub fn new(settings: &FlowControl) -> Self {
        let state = Mutex::new((Flow::new(settings.rule()), settings.per));
        Self {
            started: Instant::now(),
            state,
            was_limited: false.into(),
            total: Producer::default(),
        }
    }

    pub fn set(&self, settings: &FlowControl, armed: bool) {
        let (flow, per) = &mut *self.state.lock();
        *per = settings.per;
        if settings.enabled {
            flow.set_rule(settings.rule(), self.now());
            flow.set_armed(armed, self.now());
        } else {
            *flow = Flow::new(settings.rule());
        }
        self.was_limited.store(flow.limit(self.now()).is_some(), Relaxed);
    }

    /// A producer whose first message is spaced from now, so that connecting again gains nothing.
    pub fn newcomer(&self) -> Producer {
        Producer(Queue::new(Budget { spent_until: Some(self.started.elapsed().as_secs_f64()) }))
    }

    /// In messages a second.
    pub fn limit(&self) -> Option<f64> {
        self.was_limited.load(Relaxed).then(|| self.state.lock().0.limit(self.now()))?
    }

    /// Takes the turn if it is due now.
    pub fn try_turn(&self, producer: &Producer, messages: u32) -> bool {
        unconstrained(self.turn(producer, messages)).now_or_never().is_some()
    }

    /// Waits until `producer` may send `messages`.
    pub async fn turn(&self, producer: &Producer, messages: u32) {
        // Queueing at its own budget first leaves each producer one place in the shared queue,
        // however many requests it has open.
        let mut own = producer.0.lock().await;
        let per = self.state.lock().1;
        if per == Per::Producer {
            return self.spend(&mut own, messages).await;
        }
        // One at a time, or a large transaction would keep everyone else waiting.
        for _ in (0..messages).take_while(|_| self.limit().is_some()) {
            self.spend(&mut *self.total.0.lock().await, 1).await;
        }
    }

    async fn spend(&self, budget: &mut Budget, messages: u32) {
        let asked = self.started.elapsed();
        while let Some(limit) = self.limit()
            && let Err(wait) = budget.spend(messages, limit, asked, self.started.elapsed())
        {
            tokio::time::sleep(wait.min(RECHECK)).await;
        }
    }

    fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }
}

/// Spaces messages evenly. Idleness earns no burst beyond `CATCH_UP`.
#[derive(Default)]
struct Budget {
    /// In seconds: the time up to which the limit has been used.
    spent_until: Option<f64>,
}

impl Budget {
    /// For messages that have waited since `asked`. Fails with how long it is too early.
    fn spend(
        &mut self,
        messages: u32,
        limit: f64,
        asked: Duration,
        now: Duration,
    ) -> Result<(), Duration> {
        let now = now.as_secs_f64();
        // However long it was idle, that pays for one message and not for a whole transaction.
        let rested = asked.as_secs_f64() - 1.001 / limit;
        let spent_until =
            self.spent_until.map_or(rested, |until| until.max(rested - CATCH_UP.as_secs_f64()));
        let due = spent_until + f64::from(messages) / limit;
        if now < due {
            return Err(Duration::from_secs_f64(due - now));
        }
        self.spent_until = Some(due.max(now - CATCH_UP.as_secs_f64()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// How many messages pass in ten seconds from `start`, if every timer is `late`.
    fn passed(budget: &mut Budget, batch: u32, limit: f64, start: u64, late: Duration) -> u32 {
        let (mut now, mut count) = (Duration::from_secs(start), 0);
        let mut asked = now;
        while now < Duration::from_secs(start + 10) {
            match budget.spend(batch, limit, asked, now) {
                Ok(()) => (count, asked) = (count + batch, now),
                Err(wait) => now += wait + late,
            }
        }
        count
    }

    #[test]
    fn the_rate_is_the_limit_however_late_timers_are() {
        for (limit, late) in [(1.0, 1), (62.946, 1), (397.164, 30), (50_000.0, 2)] {
            let count = passed(&mut Budget::default(), 1, limit, 0, Duration::from_millis(late));
            let error = (f64::from(count) - limit * 10.0).abs();
            assert!(error <= 1.0 + limit * 0.03, "{count} at {limit}");
        }
    }

    #[test]
    fn a_transaction_costs_all_of_its_messages() {
        assert_eq!(passed(&mut Budget::default(), 100, 50.0, 0, Duration::from_millis(1)), 500);
    }

    #[test]
    fn idleness_earns_no_burst() {
        let mut budget = Budget::default();
        passed(&mut budget, 1, 100.0, 0, Duration::from_millis(1));
        let count = passed(&mut budget, 1, 100.0, 3600, Duration::from_millis(1));
        assert!((1000..=1006).contains(&count), "{count}");
        assert_eq!(passed(&mut budget, 2000, 100.0, 7200, Duration::from_millis(1)), 0);
    }

    #[tokio::test]
    async fn a_large_transaction_keeps_no_other_producer_waiting() {
        let settings =
            FlowControl { maximum: 100, minimum: 100, per: Per::Total, ..Default::default() };
        let (pacer, [large, small]) =
            (Pacer::new(&settings), [(); 2].map(|()| Producer::default()));
        pacer.set(&settings, true);
        let first = tokio::select! {
            biased;
            () = pacer.turn(&large, 1000) => "large",
            () = pacer.turn(&small, 2) => "small",
        };
        assert_eq!(first, "small");
    }

    #[tokio::test]
    async fn a_total_limit_is_shared_by_producers_not_by_their_requests() {
        let settings =
            FlowControl { maximum: 1000, minimum: 1000, per: Per::Total, ..Default::default() };
        let pacer = Pacer::new(&settings);
        pacer.set(&settings, true);
        let (producers, order) =
            ([Producer::default(), Producer::default()], RefCell::new(Vec::new()));
        let send = async |index: usize, count| {
            for _ in 0..count {
                pacer.turn(&producers[index], 100).await;
                order.borrow_mut().push(index);
            }
        };
        tokio::join!(send(0, 1), send(0, 1), send(0, 1), send(1, 3));
        assert_eq!(*order.borrow(), [0, 1, 0, 1, 0, 1]);
    }
}
