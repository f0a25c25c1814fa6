//! What a meter of containers asks besides their series: the size of nodes, the cgroups of
//! sandboxes, and the past of what was not measured.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use futures::future::try_join_all;

use super::{
    Resource,
    levels::MAX_STEP,
    unmeasured::{CORRECTED_WITHIN, Unmeasured},
};
use crate::{
    api::capacity::matches_any,
    engine::Millis,
    metering::counter::MAX_TAIL,
    prometheus::{Answer, Client, Error, Query, Series, matchers::within},
};

/// Keeps a query within the 16 KiB that VictoriaMetrics accepts.
const PODS_IN_A_QUERY: usize = 100;
// `container!=""` leaves out the pod's own cgroup, which would count every container again.
const CONTAINERS: &str = r#"container!="",container!="POD",namespace!="""#;
/// The pause container has no name either, but it has an image.
const POD_CGROUPS: &str = r#"container="",image="",pod!="""#;

impl Resource {
    fn metric(self) -> &'static str {
        match self {
            Self::Cpu => "container_cpu_usage_seconds_total",
            Self::Memory => "container_memory_working_set_bytes",
        }
    }

    pub(in crate::metering) fn selector(self) -> String {
        format!("{}{{{CONTAINERS}}}", self.metric())
    }

    /// Grafana's chart drops `machine_cpu_cores`, but keeps kube-state-metrics' figure.
    fn node_sizes(self) -> String {
        let (machine, resource) = match self {
            Self::Cpu => ("machine_cpu_cores", "cpu"),
            Self::Memory => ("machine_memory_bytes", "memory"),
        };
        let capacity = format!(r#"kube_node_status_capacity{{resource="{resource}"}}"#);
        let [machine, capacity] =
            [machine, &capacity].map(|it| format!("max by (node) (max_over_time({it}[15m]))"));
        format!("{machine} or {capacity}")
    }

    /// Has a series if containers are scraped, and already were `settle` ago.
    pub(in crate::metering) fn is_scraped(self, settle: Millis) -> String {
        let count = |offset| {
            let (selector, range) = (self.selector(), settle.clamp(1000, MAX_TAIL));
            format!("count(last_over_time({selector}[{range}ms]{offset}))")
        };
        format!("{} and {}", count(String::new()), count(format!(" offset {}ms", settle.max(1))))
    }

    /// gVisor gives its containers no series, or ones that stay at zero.
    fn sandboxes(self, seconds: Millis) -> String {
        let [pods, containers] = [POD_CGROUPS, CONTAINERS].map(|matchers| {
            let highest = format!("max_over_time({}{{{matchers}}}[{seconds}s])", self.metric());
            format!("max by (namespace, pod) ({highest})")
        });
        format!("{pods} unless ({containers} > 0)")
    }
}

/// The answers to these queries.
#[derive(Clone, Default)]
pub(crate) struct Details {
    node_sizes: Arc<Answer>,
    series: Vec<Arc<Answer>>,
}

impl Details {
    #[cfg(test)]
    pub fn of(node_sizes: Vec<Series>, series: Vec<Series>) -> Self {
        let [node_sizes, series] = [node_sizes, series].map(|it| Arc::new(Answer::new(it)));
        Self { node_sizes, series: vec![series] }
    }

    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.series.iter().map(|answer| &**answer)
    }

    pub fn in_namespace<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Series> {
        self.series.iter().flat_map(move |answer| answer.in_namespace(name))
    }

    /// The name of each node, and what it has.
    pub(in crate::metering) fn node_sizes(&self) -> impl Iterator<Item = (&str, f64)> {
        let sizes = self.node_sizes.series().iter();
        let sizes = sizes.filter_map(|series| Some((&*series.node, series.samples.last()?.value)));
        sizes.filter(|(_, size)| *size > 0.0)
    }
}

/// Namespaces and names.
type Pods<'a> = [(&'a str, &'a str)];

pub(in crate::metering) struct DetailReader<'a> {
    pub client: &'a Client,
    pub resource: Resource,
    /// The time that the containers' own series are read for.
    pub window: Range<Millis>,
    /// In their names, `*` stands for any run of characters.
    pub members: &'a [String],
    /// Other Capacities ask about the same window, so the queries are about all namespaces.
    pub is_shared: bool,
}

impl DetailReader<'_> {
    pub async fn read(&self, past: &Past) -> Result<Details, Error> {
        let sandboxes = self.resource.sandboxes(seconds_of(&self.window));
        let sandboxes =
            if self.is_shared { sandboxes } else { within(&sandboxes, "namespace", self.members)? };
        let is_member = |name: &str| matches_any(self.members, name);
        let (node_sizes, sandboxes) = futures::try_join!(
            self.ask(self.resource.node_sizes(), self.window.end),
            self.ask(sandboxes, self.window.end),
        )?;
        let sandboxes = sandboxes.series().iter().map(|series| (&*series.namespace, &*series.pod));
        let sandboxes: Vec<_> = sandboxes.filter(|(namespace, _)| is_member(namespace)).collect();
        let reads = sandboxes.chunks(PODS_IN_A_QUERY);
        let mut series =
            try_join_all(reads.map(|pods| self.samples(POD_CGROUPS, pods, &self.window))).await?;

        let pods = past.pods.iter().map(|[namespace, pod]| (&**namespace, &**pod));
        let past = past.time.start..past.time.end.min(self.window.end);
        let (sandboxed, plain): (Vec<_>, Vec<_>) = pods.partition(|pod| sandboxes.contains(pod));
        for (matchers, pods) in [(POD_CGROUPS, sandboxed), (CONTAINERS, plain)] {
            // A past that Prometheus refuses must not stop the meter: the charge by request stands.
            if !pods.is_empty() && !past.is_empty() {
                series.extend(self.samples(matchers, &pods, &past).await.ok());
            }
        }
        Ok(Details { node_sizes, series })
    }

    async fn samples(
        &self,
        matchers: &str,
        pods: &Pods<'_>,
        span: &Range<Millis>,
    ) -> Result<Arc<Answer>, Error> {
        let (namespaces, names): (BTreeSet<_>, BTreeSet<_>) = pods.iter().copied().unzip();
        let [namespaces, names] = [namespaces, names].map(any_of);
        let (metric, seconds) = (self.resource.metric(), seconds_of(span));
        let selector =
            format!(r#"{metric}{{{matchers},namespace=~"{namespaces}",pod=~"{names}"}}"#);
        self.ask(format!("{selector}[{seconds}s]"), span.end).await
    }

    async fn ask(&self, expression: String, at: Millis) -> Result<Arc<Answer>, Error> {
        self.client.query(Query::Instant { expression, at }).await
    }
}

/// Anyone who is scraped can make up a label, so only what could be an object's name gets in.
fn any_of(names: BTreeSet<&str>) -> String {
    let is_name =
        |name: &&str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it));
    Vec::from_iter(names.into_iter().filter(is_name)).join("|")
}

fn seconds_of(span: &Range<Millis>) -> Millis {
    (span.end - span.start + 999) / 1000
}

/// Some of the pods that have unmeasured time, and when samples of them would correct that.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// Namespaces and names.
    pub(crate) pods: Vec<[Box<str>; 2]>,
    pub(crate) time: Range<Millis>,
}

impl Unmeasured {
    pub(in crate::metering) fn past(&self, turn: usize) -> Past {
        let turns = self.runs.len().div_ceil(PODS_IN_A_QUERY).max(1);
        let runs = self.runs.iter().skip(turn % turns * PODS_IN_A_QUERY).take(PODS_IN_A_QUERY);
        let stretches = || runs.clone().flat_map(|(_, run)| &run.stretches);
        let from = stretches().map(|it| it.span.start).min().unwrap_or(0);
        let until = stretches().map(|it| it.span.end).max().unwrap_or(0);
        Past {
            time: from.max(until - CORRECTED_WITHIN) - MAX_STEP..until + MAX_STEP,
            pods: runs.map(|(id, _)| [id.namespace.clone(), id.pod.clone()]).collect(),
        }
    }
}
