//! Plans every restraint and makes the edits, many at once and fairly among tenants.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use kube::Client;
use tokio::time::{Instant, sleep_until};

use super::{Edit, Plan, Restraint, Target, Wanted};
use crate::{
    cluster::{Cache, describe, has_code},
    runtime::clock,
};

const AT_ONCE: usize = 32;
/// Throttles run out by the clock, and pods that should be slowed signal no change.
const PLAN_EVERY: Duration = Duration::from_secs(1);
const PLAN_AT_MOST_EVERY: Duration = Duration::from_millis(100);
/// Time for the cache to show an edit, during which it is not made again.
const CACHE_CATCHES_UP: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub struct Sweep {
    client: Client,
    cache: Arc<Cache>,
    restraints: Vec<Box<dyn Restraint>>,
    hasher: RandomState,
    /// By the hash of an edit that was tried.
    pauses: HashMap<u64, Pause>,
}

struct Pause {
    until: Instant,
    /// Zero after a success.
    backoff: Duration,
}

impl Sweep {
    /// The cache must be filled.
    pub fn new(client: Client, cache: Arc<Cache>, restraints: Vec<Box<dyn Restraint>>) -> Self {
        Self { client, cache, restraints, hasher: RandomState::new(), pauses: HashMap::new() }
    }

    /// Keeps the objects as the Capacities want them, for ever. `report` is told of each edit tried.
    pub async fn keep(&mut self, report: impl FnMut(&Edit, Result<(), String>)) {
        self.run(false, report).await;
    }

    /// Undoes everything, and returns what a throttle kept it from undoing.
    pub async fn release(&mut self, report: impl FnMut(&Edit, Result<(), String>)) -> Vec<Target> {
        self.run(true, report).await;
        self.plan(true).withheld
    }

    /// What `release` has still to undo.
    pub fn remaining(&mut self) -> Vec<Edit> {
        self.plan(true).edits
    }

    fn plan(&mut self, releasing: bool) -> Plan {
        let wanted = Wanted { view: &self.cache.read(), now: clock::now(), releasing };
        let mut plan = Plan::default();
        for restraint in &mut self.restraints {
            restraint.plan(&wanted, &mut plan);
        }
        plan
    }

    async fn run(&mut self, releasing: bool, mut report: impl FnMut(&Edit, Result<(), String>)) {
        let mut changes = self.cache.subscribe();
        let mut running = FuturesUnordered::new();
        let mut busy: HashSet<Target> = HashSet::new();
        loop {
            changes.mark_unchanged();
            let (planned_at, plan) = (Instant::now(), self.plan(releasing));
            if releasing && plan.edits.is_empty() && !plan.is_unfinished && running.is_empty() {
                return;
            }
            let until_due = plan.again_at.map(|time| clock::now().duration_until(time));
            let until_due = until_due.map(|wait| wait.try_into().unwrap_or(Duration::ZERO));
            let earliest = planned_at + PLAN_AT_MOST_EVERY;
            let mut plan_at =
                earliest.max(Instant::now() + PLAN_EVERY.min(until_due.unwrap_or(PLAN_EVERY)));
            let mut queue = self.queue(plan.edits, &busy);
            loop {
                while running.len() < AT_ONCE
                    && let Some(edit) = queue.pop_front()
                {
                    if busy.insert(edit.target.clone()) {
                        let client = self.client.clone();
                        running.push(async move { (edit.apply(&client).await, edit) });
                    }
                }
                tokio::select! {
                    () = sleep_until(plan_at) => break,
                    _ = changes.changed(), if plan_at > earliest => plan_at = earliest,
                    Some((result, edit)) = running.next() => {
                        busy.remove(&edit.target);
                        self.pause(&edit, result.is_ok());
                        // Someone else wrote first, which the next plan will take into account.
                        if result.as_ref().is_err_and(|error| has_code(error, 409)) {
                            continue;
                        }
                        report(&edit, result.map_err(|error| describe(&error)));
                    }
                }
            }
        }
    }

    /// The edits that may be tried now, in their order.
    fn queue(&mut self, mut edits: Vec<Edit>, busy: &HashSet<Target>) -> VecDeque<Edit> {
        let now = Instant::now();
        self.pauses.retain(|_, pause| now < pause.until + MAX_BACKOFF);
        edits.retain(|edit| {
            let pause = self.pauses.get(&self.hasher.hash_one(edit));
            pause.is_none_or(|pause| pause.until <= now) && !busy.contains(&edit.target)
        });
        in_turns(edits)
    }

    fn pause(&mut self, edit: &Edit, succeeded: bool) {
        let hash = self.hasher.hash_one(edit);
        let last = self.pauses.get(&hash).map_or(Duration::ZERO, |pause| pause.backoff);
        let longer = (last * 2).clamp(PLAN_AT_MOST_EVERY, MAX_BACKOFF);
        let (wait, backoff) =
            if succeeded { (CACHE_CATCHES_UP, Duration::ZERO) } else { (longer, longer) };
        self.pauses.insert(hash, Pause { until: Instant::now() + wait, backoff });
    }
}

/// Each namespace's first edit comes before any namespace's second.
fn in_turns(edits: Vec<Edit>) -> VecDeque<Edit> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut ranked = Vec::new();
    for edit in edits {
        let tenant = edit.target.namespace.as_ref().unwrap_or(&edit.target.name);
        let count = counts.entry(tenant.clone()).or_default();
        *count += 1;
        ranked.push((*count, edit));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, edit)| edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Kind;

    #[test]
    fn a_tenant_with_1000_gates_starves_no_other() {
        let gates = [("a", 1000), ("b", 2), ("c", 1)].into_iter().flat_map(|(namespace, count)| {
            (0..count).map(move |pod| Target::of(Kind::Pod, namespace, &pod.to_string()))
        });
        let queue = in_turns(gates.map(|pod| Edit::patch("gates", pod, ().into())).collect());
        let first: Vec<String> = queue.iter().take(6).map(|it| it.target.to_string()).collect();
        assert_eq!(
            first.join(", "),
            "pods/0 in a, pods/0 in b, pods/0 in c, pods/1 in a, pods/1 in b, pods/2 in a"
        );
        assert_eq!(queue.len(), 1003);
    }
}
