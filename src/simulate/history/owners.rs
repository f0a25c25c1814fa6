//! What Prometheus remembers of pods, in place of the operator's cache.

use std::collections::HashMap;

use super::ends;
use crate::{
    api::{Labels, capacity::ClassRule},
    engine::{Millis, Smoothing},
    metering::{Ends, PodFacts, Resource},
    prometheus::{Client, Error, Query, Sample, Series},
    workload::{Work, classify},
};

/// A container's first sample may be from a moment before it started.
const START_WITHIN: Millis = 2000;

pub struct Owners<'a> {
    rules: &'a [ClassRule],
    /// A label matcher for the namespaces that are read.
    within: String,
    /// The kind of each pod's top owner, by namespace and name. Pods are not forgotten, because
    /// what a counter rose by during a gap is booked in hours that have no series.
    kinds: HashMap<Box<str>, HashMap<Box<str>, Box<str>>>,
    /// When containers started, by namespace, pod and container.
    starts: HashMap<[Box<str>; 3], Vec<Millis>>,
}

impl<'a> Owners<'a> {
    /// `namespaces` are valid names, which need no escaping.
    pub fn new(rules: &'a [ClassRule], namespaces: &[String]) -> Self {
        let within = format!("namespace=~\"{}\"", namespaces.join("|"));
        Self { rules, within, kinds: HashMap::new(), starts: Default::default() }
    }

    /// Learns of the pods that had series between `from` and `to`.
    pub async fn load(&mut self, client: &Client, from: Millis, to: Millis) -> Result<(), Error> {
        let (within, seconds) = (&self.within, (to - from) / 1000 + 1);
        let ask = |expression| client.query(Query::Instant { expression, at: to });
        // An answer keeps only a few labels, so an object's name comes as `pod`, its owner's kind
        // as `container`, and its owner's name as `node`.
        let owners = |metric: &str, name: &str| {
            let renames = [("pod", name), ("container", "owner_kind"), ("node", "owner_name")];
            let series = format!("last_over_time({metric}{{{within}}}[{seconds}s])");
            let renamed = renames.into_iter().fold(series, |series, (to, from)| {
                format!(r#"label_replace({series}, "{to}", "$1", "{from}", "(.*)")"#)
            });
            ask(format!("count by (namespace, pod, container, node) ({renamed})"))
        };
        let (pods, replica_sets, jobs, starts) = futures::try_join!(
            owners("kube_pod_owner", "pod"),
            owners("kube_replicaset_owner", "replicaset"),
            owners("kube_job_owner", "job_name"),
            ask(format!(
                r#"last_over_time(container_start_time_seconds{{{within},container!=""}}[{seconds}s])"#
            )),
        )?;

        let mut above = HashMap::new();
        for (kind, answer) in [("ReplicaSet", &replica_sets), ("Job", &jobs)] {
            for series in answer.series().iter().filter(|series| is_kind(&series.container)) {
                above.insert((&series.namespace, kind, &series.pod), &*series.container);
            }
        }
        for pod in pods.series() {
            let owner = if is_kind(&pod.container) { &*pod.container } else { "Pod" };
            let top = above.get(&(&pod.namespace, owner, &pod.node)).unwrap_or(&owner);
            let kinds = self.kinds.entry(pod.namespace.clone()).or_default();
            kinds.insert(pod.pod.clone(), (*top).into());
        }
        self.starts.clear();
        for series in starts.series() {
            let start = series.samples.last().map(|last| (last.value * 1000.0) as Millis);
            self.starts.entry(container_of(series)).or_default().extend(start);
        }
        Ok(())
    }

    pub fn kind(&self, namespace: &str, pod: &str) -> Option<&str> {
        Some(self.kinds.get(namespace)?.get(pod)?)
    }
}

fn container_of(series: &Series) -> [Box<str>; 3] {
    [&series.namespace, &series.pod, &series.container].map(Box::clone)
}

/// kube-state-metrics has written "no owner" in both ways.
fn is_kind(label: &str) -> bool {
    !matches!(label, "" | "<none>")
}

impl PodFacts for Owners<'_> {
    fn smoothing(&self, namespace: &str, pod: &str) -> Smoothing {
        let kind = self.kind(namespace, pod).unwrap_or("");
        let work = Work { namespace, kind, labels: &Labels::default(), is_batch: false };
        classify(self.rules, work).smoothing
    }

    /// No series tells when a container finished, and not every store keeps when it started.
    fn guess_ends(
        &self,
        series: &Series,
        samples: &[Sample],
        resource: Resource,
        until: Millis,
    ) -> Ends {
        // A series without an `id` may go through several runs, and it began with the first.
        let first = samples.first().map_or(until, |first| first.time + START_WITHIN);
        let starts = self.starts.get(&container_of(series)).into_iter().flatten().copied();
        ends::guess(samples, resource, starts.filter(|start| *start <= first).max(), until)
    }
}
