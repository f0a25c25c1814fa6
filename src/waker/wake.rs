//! Turns any number of connections into one wake.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{Scale, Waker, view::View};
use crate::{
    api::dehydration::{Sleep, WorkloadStatus},
    cluster::describe,
};

const LOOK_AGAIN: Duration = Duration::from_secs(1);
const AT_MOST_EVERY: Duration = Duration::from_millis(100);

/// The sleeps during which a connection came, by the workload's UID.
#[derive(Default)]
pub(super) struct Demands(HashMap<String, Demand>);

struct Demand {
    /// Tells one sleep of a workload from the next.
    generation: i64,
    /// The wake ran out of time, so the next connection starts another.
    has_lapsed: bool,
}

impl Demands {
    /// Notes a connection, and says whether it has to start a wake.
    pub fn record(&mut self, uid: &str, generation: i64) -> bool {
        let before = self.0.insert(uid.to_owned(), Demand { generation, has_lapsed: false });
        before.is_none_or(|before| before.generation != generation || before.has_lapsed)
    }

    pub fn lapse(&mut self, uid: &str, generation: i64) {
        if let Some(demand) = self.0.get_mut(uid).filter(|it| it.generation == generation) {
            demand.has_lapsed = true;
        }
    }

    pub fn generation(&self, uid: &str) -> Option<i64> {
        self.0.get(uid).map(|demand| demand.generation)
    }

    pub fn forget_ended(&mut self, view: &View) {
        self.0.retain(|uid, demand| {
            let sleep = view.workload(uid).and_then(WorkloadStatus::saved);
            sleep.is_some_and(|sleep| sleep.generation == demand.generation)
        });
    }
}

impl Waker {
    pub(super) fn demand(self: &Arc<Self>, uid: &str) {
        let Some((workload, Sleep { generation, .. })) = self.sleep_of(uid) else { return };
        if self.demands.lock().record(uid, generation) {
            let waker = self.clone();
            tokio::spawn(async move {
                if !waker.wake(&workload.uid, generation).await {
                    waker.demands.lock().lapse(&workload.uid, generation);
                }
            });
        }
    }

    /// The workload may still be up, with its zero on the way. So this waits for the zero and undoes
    /// it, unless the sleep is called off. Returns whether it woke the workload.
    async fn wake(&self, uid: &str, generation: i64) -> bool {
        let mut changes = self.view.subscribe();
        let deadline = Instant::now() + changes.borrow().wake_timeout();
        while Instant::now() < deadline
            && let Some((workload, asleep)) = self.sleep_of(uid)
            && asleep.generation == generation
        {
            match Scale::of(&self.client, &self.namespace, &workload).wake(asleep.replicas).await {
                Ok(true) => {
                    tracing::info!(%workload, asleep.replicas, "woke");
                    self.metrics.wakes.with_label_values::<&str>(&[]).inc();
                    return true;
                }
                Ok(false) => {}
                Err(error) => tracing::warn!(%workload, error = describe(&error), "cannot wake"),
            }
            sleep(AT_MOST_EVERY).await;
            let _ = timeout(LOOK_AGAIN, changes.changed()).await;
        }
        false
    }

    fn sleep_of(&self, uid: &str) -> Option<(WorkloadStatus, Sleep)> {
        let view = self.view.borrow();
        let workload = view.workload(uid)?;
        workload.asleep().map(|sleep| (workload.clone(), sleep))
    }
}
