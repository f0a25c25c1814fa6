//! What Prometheus says of a policy's workloads: how long each is idle, and how tight memory is.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::try_join_all;
use kube::ResourceExt;

use super::{
    activity::{Quiet, Signal, Unknown},
    block::Blocker,
    memory_use::{self, NodeMemory},
    queue::Pool,
    survey::{ReadyPod, Subject},
};
use crate::{
    api::{
        Capacity, DehydrationPolicy,
        capacity::Mode,
        dehydration::{ByteBounds, Criteria, PercentBounds},
    },
    cluster::status,
    engine::{Millis, Pressure},
    prometheus::{self, Answer, Client},
};

/// Samples that took longer are too old to put anything to sleep by.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Measurements {
    signals: Vec<Signal>,
    working_sets: HashMap<Box<str>, f64>,
    nodes: HashMap<Box<str>, NodeMemory>,
    pub fault: Option<prometheus::Error>,
}

/// The criteria, as measured. One that cannot be measured exerts no pressure.
pub(super) struct Pressures<'a> {
    measurements: &'a Measurements,
    policy_uid: Arc<str>,
    node_memory: Option<PercentBounds>,
    /// Those that are the same for every workload.
    common: Vec<Pressure<Pool>>,
    /// A criterion that has no series.
    pub unmeasured: Option<&'static str>,
}

/// One read of Prometheus for a policy.
pub(super) struct Samples {
    at: Millis,
    /// One for each of the policy's signals.
    answers: Vec<Arc<Answer>>,
    working_sets: HashMap<Box<str>, f64>,
    nodes: HashMap<Box<str>, NodeMemory>,
}

impl Measurements {
    /// The read, whose result is for `update`.
    pub fn read(
        &mut self,
        client: Arc<Client>,
        policy: &DehydrationPolicy,
        at: Millis,
    ) -> impl Future<Output = Result<Samples, prometheus::Error>> + use<> {
        let activity = &policy.spec.activity;
        if !self.signals.iter().map(|signal| &signal.spec).eq(activity) {
            self.signals = activity.iter().cloned().map(Signal::new).collect();
        }
        let namespace = policy.namespace().unwrap_or_default();
        let queries: Vec<_> = self.signals.iter().map(|it| it.query(&namespace, at)).collect();
        let needs_nodes = policy.spec.criteria.node_memory.is_some();
        prometheus::within(READ_TIMEOUT, async move {
            let nodes = async {
                if needs_nodes {
                    memory_use::of_nodes(&client, at).await
                } else {
                    Ok(HashMap::new())
                }
            };
            let (answers, working_sets, nodes) = tokio::try_join!(
                try_join_all(queries.into_iter().map(|query| client.query(query))),
                memory_use::working_sets(&client, &namespace, at),
                nodes
            )?;
            Ok(Samples { at, answers, working_sets, nodes })
        })
    }

    pub fn update(&mut self, read: Result<Samples, prometheus::Error>) {
        (self.working_sets, self.nodes, self.fault) = match read {
            Ok(Samples { at, answers, working_sets, nodes }) => {
                self.signals.iter_mut().zip(answers).for_each(|(it, answer)| it.read(&answer, at));
                (working_sets, nodes, None)
            }
            Err(fault) => (HashMap::new(), HashMap::new(), Some(fault)),
        };
    }

    /// When every signal was quiet in every pod, and every pod was ready.
    pub fn quiet(&self, pods: &[ReadyPod]) -> Result<Quiet, Blocker> {
        if let Some(fault) = &self.fault {
            return Err(Blocker::Prometheus(fault.clone()));
        }
        let mut all = Quiet { from: 0, until: Millis::MAX };
        for pod in pods {
            all.from = all.from.max(pod.since);
            for signal in &self.signals {
                all = all.and(signal.of_pod(&pod.name).map_err(|unknown| {
                    let (metric, pod) = (signal.metric().to_owned(), pod.name.clone());
                    match unknown {
                        Unknown::Absent => Blocker::NoSeries { metric, pod },
                        Unknown::Stale => Blocker::StaleSeries { metric, pod },
                    }
                })?);
            }
        }
        (all.until < Millis::MAX).then_some(all).ok_or(Blocker::RollingOut)
    }

    pub fn working_set<'a>(&self, pods: impl IntoIterator<Item = &'a ReadyPod>) -> f64 {
        pods.into_iter().filter_map(|pod| self.working_sets.get(&*pod.name)).sum()
    }

    /// `awake` leaves out the workloads that are on their way to sleep.
    pub fn pressures<'a>(
        &self,
        policy: &DehydrationPolicy,
        awake: impl Iterator<Item = &'a Subject>,
        debt: Option<f64>,
        now: Millis,
    ) -> Pressures<'_> {
        let Criteria { working_set, requests, node_memory, capacity_debt } = policy.spec.criteria;
        let policy_uid: Arc<str> = policy.uid().unwrap_or_default().into();
        let pods: Vec<&ReadyPod> = awake.flat_map(|subject| &subject.pods).collect();
        let (used, requested) = (self.working_set(pods.clone()), requested(pods.clone()));
        let common = [
            working_set.map(|it| of_bytes(Pool::WorkingSet(policy_uid.clone()), it, used)),
            requests.map(|it| of_bytes(Pool::Requests(policy_uid.clone()), it, requested)),
            capacity_debt.zip(debt).map(|(it, debt)| of_percents(Pool::Debt, it, debt, 100.0)),
        ];
        // cAdvisor takes a while to show a new pod.
        let old_enough = now - 120_000;
        let is_old = |pod: &&ReadyPod| pod.since < old_enough;
        let unmeasured =
            if node_memory.is_some() && pods.iter().any(|it| !self.nodes.contains_key(&it.node)) {
                Some("nodeMemory")
            } else {
                (working_set.is_some() && used == 0.0 && pods.iter().any(is_old))
                    .then_some("workingSet")
            };
        let common = common.into_iter().flatten().collect();
        Pressures { measurements: self, policy_uid, node_memory, common, unmeasured }
    }
}

impl Pressures<'_> {
    pub fn on(&self, pods: &[ReadyPod]) -> Vec<Pressure<Pool>> {
        let of_node = |pod: &ReadyPod| {
            let NodeMemory { used, total } = *self.measurements.nodes.get(&pod.node)?;
            Some(of_percents(Pool::Node(pod.node.clone()), self.node_memory?, used, total))
        };
        self.common.iter().cloned().chain(pods.iter().filter_map(of_node)).collect()
    }

    pub fn frees(&self, pods: &[ReadyPod]) -> Vec<(Pool, f64)> {
        let on_nodes = pods
            .iter()
            .map(|it| (Pool::Node(it.node.clone()), self.measurements.working_set([it])));
        let own = [
            (Pool::WorkingSet(self.policy_uid.clone()), self.measurements.working_set(pods)),
            (Pool::Requests(self.policy_uid.clone()), requested(pods)),
        ];
        on_nodes.chain(own).collect()
    }
}

/// `None` if nothing may be put to sleep because of this Capacity, or its figure is out of date.
pub(super) fn debt_percent(capacity: &Capacity) -> Option<f64> {
    let status = capacity.status.as_ref().filter(|_| capacity.spec.mode == Mode::Enforce)?;
    let holds = |kind| status::find(&status.conditions, kind).is_some_and(|it| it.status == "True");
    (holds("Ready") && holds("MetricsAvailable")).then_some(status.interactive_delay_percent as f64)
}

fn requested<'a>(pods: impl IntoIterator<Item = &'a ReadyPod>) -> f64 {
    pods.into_iter().map(|pod| pod.memory_request).sum()
}

fn of_bytes(pool: Pool, bounds: ByteBounds, actual: f64) -> Pressure<Pool> {
    Pressure { pool, optimal: bounds.optimal.value(), maximal: bounds.maximal.value(), actual }
}

fn of_percents(pool: Pool, bounds: PercentBounds, actual: f64, whole: f64) -> Pressure<Pool> {
    let share = |percent| f64::from(percent) * whole / 100.0;
    let (optimal, maximal) = (share(bounds.optimal_percent), share(bounds.maximal_percent));
    Pressure { pool, optimal, maximal, actual }
}
