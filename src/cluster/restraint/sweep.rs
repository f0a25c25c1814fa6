//! Plans every restraint and makes the changes, many at once and fairly among tenants.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use kube::Client;
use tokio::time::{Instant, sleep_until};

use super::{Edit, Plan, Restraint, Target, Wanted};
use crate::cluster::{Cache, describe, has_code};

const AT_ONCE: usize = 32;
/// Throttles run out by the clock, and pods that should be slowed signal no change.
const PLAN_EVERY: Duration = Duration::from_secs(1);
const PLAN_AT_MOST_EVERY: Duration = Duration::from_millis(100);
/// Time for the cache to show a change, during which it is not made again.
const CACHE_CATCHES_UP: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// A change that was tried, and why it failed if it did.
pub type Outcome<'a> = (&'a Edit, Result<(), &'a str>);

pub struct Sweep {
    client: Client,
    cache: Arc<Cache>,
    restraints: Vec<Box<dyn Restraint>>,
    hasher: RandomState,
    /// By the hash of a change: when it may be tried again, and how long it last waited.
    resting: HashMap<u64, (Instant, Duration)>,
}

impl Sweep {
    /// The cache must be filled.
    pub fn new(client: Client, cache: Arc<Cache>, restraints: Vec<Box<dyn Restraint>>) -> Self {
        Self { client, cache, restraints, hasher: RandomState::new(), resting: HashMap::new() }
    }

    /// Keeps the objects as the Capacities want them, for ever.
    pub async fn keep(&mut self, report: impl FnMut(Outcome)) {
        self.run(false, report).await;
    }

    /// Undoes everything, and returns what a throttle kept it from undoing.
    pub async fn release(&mut self, report: impl FnMut(Outcome)) -> Vec<Target> {
        self.run(true, report).await;
        self.plan(true).withheld
    }

    /// What `release` has still to undo.
    pub fn remaining(&mut self) -> Vec<Edit> {
        self.plan(true).edits
    }

    fn plan(&mut self, releasing: bool) -> Plan {
        let wanted = Wanted { state: &self.cache.read(), now: Timestamp::now(), releasing };
        let mut plan = Plan::default();
        for restraint in &mut self.restraints {
            restraint.plan(&wanted, &mut plan);
        }
        plan
    }

    async fn run(&mut self, releasing: bool, mut report: impl FnMut(Outcome)) {
        let mut changes = self.cache.subscribe();
        let mut running = FuturesUnordered::new();
        let mut busy: HashSet<Target> = HashSet::new();
        loop {
            changes.mark_unchanged();
            let (planned_at, plan) = (Instant::now(), self.plan(releasing));
            if releasing && plan.edits.is_empty() && !plan.is_unfinished && running.is_empty() {
                return;
            }
            let until_due = plan.again_at.map(|time| Timestamp::now().duration_until(time));
            let until_due = until_due.map(|wait| wait.try_into().unwrap_or(Duration::ZERO));
            let earliest = planned_at + PLAN_AT_MOST_EVERY;
            let mut plan_at =
                earliest.max(Instant::now() + PLAN_EVERY.min(until_due.unwrap_or(PLAN_EVERY)));
            let mut queue = self.queue(plan.edits, &busy);
            loop {
                while running.len() < AT_ONCE
                    && let Some(change) = queue.pop_front()
                {
                    if busy.insert(change.target.clone()) {
                        let client = self.client.clone();
                        running.push(async move { (change.apply(&client).await, change) });
                    }
                }
                tokio::select! {
                    () = sleep_until(plan_at) => break,
                    _ = changes.changed(), if plan_at > earliest => plan_at = earliest,
                    Some((result, change)) = running.next() => {
                        busy.remove(&change.target);
                        self.rest(&change, result.is_ok());
                        // Someone else wrote first, which the next plan will take into account.
                        if result.as_ref().is_err_and(|error| has_code(error, 409)) {
                            continue;
                        }
                        let result = result.map_err(|error| describe(&error));
                        report((&change, result.as_ref().map_err(String::as_str).copied()));
                    }
                }
            }
        }
    }

    /// Those that may be tried now.
    fn queue(&mut self, mut changes: Vec<Edit>, busy: &HashSet<Target>) -> VecDeque<Edit> {
        let now = Instant::now();
        self.resting.retain(|_, (until, _)| now < *until + MAX_BACKOFF);
        changes.retain(|change| {
            let rest = self.resting.get(&self.hasher.hash_one(change));
            rest.is_none_or(|(until, _)| *until <= now) && !busy.contains(&change.target)
        });
        in_turns(changes)
    }

    fn rest(&mut self, change: &Edit, succeeded: bool) {
        let now = Instant::now();
        let (until, backoff) =
            self.resting.entry(self.hasher.hash_one(change)).or_insert((now, Duration::ZERO));
        *backoff = if succeeded {
            Duration::ZERO
        } else {
            (*backoff * 2).clamp(PLAN_AT_MOST_EVERY, MAX_BACKOFF)
        };
        *until = now + if succeeded { CACHE_CATCHES_UP } else { *backoff };
    }
}

/// Each namespace's first change comes before any namespace's second.
fn in_turns(changes: Vec<Edit>) -> VecDeque<Edit> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut ranked = Vec::new();
    for change in changes {
        let tenant = change.target.namespace.as_ref().unwrap_or(&change.target.name);
        let count = counts.entry(tenant.clone()).or_default();
        *count += 1;
        ranked.push((*count, change));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, change)| change).collect()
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
