//! What pods held according to kube-state-metrics, for the times that no replica watched.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use super::holding::{Holding, Item};
use crate::{
    api::{
        Labels,
        accelerators::gpus_in_resource,
        capacity::{Meter, Preset},
    },
    engine::Millis,
    metering::meter::gauge_step,
    prometheus::{Answer, Client, Error, Query},
};

/// How much is read at once.
const CHUNK: Millis = 600_000;
const REQUESTS: &str = "kube_pod_container_resource_requests";

/// What Prometheus said about a time that no replica watched.
pub struct Unwatched {
    pub asked: Range<Millis>,
    pub recorded: Result<Recorded, Error>,
}

impl From<Recorded> for Unwatched {
    fn from(recorded: Recorded) -> Self {
        Self { asked: recorded.period.clone(), recorded: Ok(recorded) }
    }
}

impl Unwatched {
    pub(super) fn shortcoming(&self) -> Option<String> {
        match &self.recorded {
            Ok(Recorded { missing: 0, .. }) => None,
            Ok(_) => Some("kube-state-metrics has no series for some or all of that time".into()),
            Err(error) => Some(error.to_string()),
        }
    }
}

pub struct Recorded {
    pub period: Range<Millis>,
    /// Each value stands for the step that ends at it.
    step: Millis,
    /// How much of `period` kube-state-metrics has no series for.
    pub missing: Millis,
    /// The labels that a meter selects nodes by, and that no node is recorded with.
    pub unknown_labels: BTreeSet<String>,
    /// One series for each pod and resource. The resource is in place of the container.
    requests: Arc<Answer>,
    /// By the name that kube-state-metrics gives it.
    resources: BTreeMap<Box<str>, String>,
    nodes: BTreeMap<Box<str>, Labels>,
}

impl Recorded {
    /// Reads the first part of `time`. In `namespaces`, `*` stands for any run of characters.
    pub async fn read(
        client: &Client,
        meters: &[Meter],
        namespaces: &[String],
        time: Range<Millis>,
        timepoint: Millis,
    ) -> Result<Self, Error> {
        let (period, step) =
            (time.start..time.end.min(time.start + CHUNK.max(timepoint)), gauge_step(timepoint));
        let (from, to) = ((period.start / step + 1) * step, (period.end + step - 1) / step * step);
        let range = |expression| client.query(Query::Range { expression, from, to, step });
        let (requests, presence) = futures::try_join!(
            range(requests_by_pod(meters, &namespaces.join("|").replace('*', ".*"))),
            range(format!("count({REQUESTS})")),
        )?;
        let present = presence.series().iter().flat_map(|series| &series.samples);
        let covered = |end: Millis| end.min(period.end) - (end - step).max(period.start);
        let missing =
            period.end - period.start - present.map(|it| covered(it.time)).sum::<Millis>();

        let written: BTreeSet<_> = requests.series().iter().map(|it| &it.container).collect();
        let resources: BTreeMap<_, _> =
            written.into_iter().map(|name| (name.clone(), resource_name(meters, name))).collect();
        let selected = meters.iter().flat_map(|meter| meter.node_selector.iter().flatten());
        let selected: BTreeSet<String> = selected.map(|(key, _)| key.clone()).collect();
        // The rules for GPUs tell which labels they need by asking for them.
        let keys = RefCell::new(selected.clone());
        for resource in resources.values() {
            gpus_in_resource(resource, |key| {
                keys.borrow_mut().insert(key.to_owned());
                None
            });
        }
        let nodes = node_labels(client, Vec::from_iter(keys.into_inner()), from..to).await?;
        let is_unknown = |key: &String| nodes.values().all(|labels| labels.get(key).is_none());
        let unknown_labels = selected.into_iter().filter(is_unknown).collect();
        Ok(Self { period, step, missing, unknown_labels, requests, resources, nodes })
    }

    /// An expression with one series for each namespace that has requests.
    pub fn count_by_namespace() -> String {
        format!("count by (namespace) ({})", series(REQUESTS, ".+", ""))
    }

    pub(in crate::metering) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.requests.series().iter().map(|series| &*series.namespace)
    }

    /// `known_from` gives the time from which the watch knows the pods of a name.
    pub(super) fn each_holding<'a>(
        &'a self,
        namespace: &str,
        known_from: impl Fn(&str) -> Option<Millis>,
        mut visit: impl FnMut(Holding<'a>),
    ) {
        for series in self.requests.in_namespace(namespace) {
            let resource = self.resources.get(&series.container);
            let Some(resource) = resource.filter(|_| !series.node.is_empty()) else { continue };
            // Kubernetes keeps whole seconds, so a pod may seem to be bound after its first sample.
            let limit = known_from(&series.pod).map_or(Millis::MAX, |bound| bound - 1000);
            let unknown = &series.samples[..series.samples.partition_point(|it| it.time < limit)];
            for run in unknown.chunk_by(|a, b| a.value == b.value && a.time + self.step == b.time) {
                let (first, last) = (run[0], run[run.len() - 1]);
                visit(Holding {
                    pod: &series.pod,
                    node: self.nodes.get(&series.node),
                    item: Item::Resource(resource, first.value),
                    during: (first.time - self.step).max(self.period.start)
                        ..last.time.min(self.period.end),
                });
            }
        }
    }
}

/// The scheduler's sum, as nearly as the series tell it, for pods that are on a node and not done.
fn requests_by_pod(meters: &[Meter], namespaces: &str) -> String {
    let wanted = meters.iter().filter_map(|meter| match meter.preset {
        Some(Preset::CpuRequests) => Some("cpu".into()),
        Some(Preset::MemoryRequests) => Some("memory".into()),
        Some(Preset::GpuRequests) => Some(".+_gpu|(nvidia|amd|gpu_intel)_com_.+".into()),
        _ => meter.resource.as_deref().map(sanitized),
    });
    let resources = format!(r#"resource=~"{}","#, wanted.collect::<Vec<_>>().join("|"));
    let of = |metric, matchers| series(metric, namespaces, matchers);
    let (regular, init) =
        (of(REQUESTS, &resources), of("kube_pod_init_container_resource_requests", &resources));
    let running = of("kube_pod_init_container_status_running", "");
    let done = of("kube_pod_status_phase", r#"phase=~"Succeeded|Failed","#);
    let by = "namespace, pod, node, resource";
    let together = format!(
        "sum by ({by}) (max by ({by}, container) ({regular} or \
         ({init} and on (namespace, pod, container) ({running} == 1))))"
    );
    let larger =
        format!(r#"max by ({by}) ({init} or label_replace({together}, "container", "", "", ""))"#);
    // An answer keeps only a few labels, so the resource comes as `container`.
    format!(
        r#"label_replace({larger} unless on (namespace, pod) ({done} == 1), "container", "$1", "resource", "(.*)")"#
    )
}

/// Scraped without `honor_labels`, a series has the exporter's namespace, pod and container, and its
/// own under other names.
fn series(metric: &str, namespaces: &str, matchers: &str) -> String {
    let exported = format!(r#"{metric}{{{matchers}exported_namespace=~"{namespaces}"}}"#);
    let restored = ["namespace", "pod", "container", "node"].into_iter().fold(exported, restore);
    format!(
        r#"({metric}{{{matchers}namespace=~"{namespaces}",exported_namespace=""}} or {restored})"#
    )
}

fn restore(series: String, label: &str) -> String {
    format!(r#"label_replace({series}, "{label}", "$1", "exported_{label}", "(.+)")"#)
}

/// kube-state-metrics has only the labels that its `--metric-labels-allowlist` names.
async fn node_labels(
    client: &Client,
    keys: Vec<String>,
    period: Range<Millis>,
) -> Result<BTreeMap<Box<str>, Labels>, Error> {
    if keys.is_empty() {
        return Ok(BTreeMap::new());
    }
    let seconds = (period.end - period.start) / 1000 + 300;
    // The key's number comes as `container`, and its value as `pod`.
    let of_key = |(index, key): (usize, &String)| {
        let label = label_name(key);
        let series = restore(
            format!(r#"last_over_time(kube_node_labels{{{label}!=""}}[{seconds}s])"#),
            "node",
        );
        format!(
            r#"label_replace(label_replace({series}, "pod", "$1", "{label}", "(.*)"), "container", "{index}", "", "")"#
        )
    };
    let all: Vec<String> = keys.iter().enumerate().map(of_key).collect();
    let expression = format!("count by (node, container, pod) ({})", all.join(" or "));
    let answer = client.query(Query::Instant { expression, at: period.end }).await?;
    let mut by_node = BTreeMap::<Box<str>, Vec<_>>::new();
    for series in answer.series() {
        let key = series.container.parse().ok().and_then(|index: usize| keys.get(index));
        by_node.entry(series.node.clone()).or_default().extend(key.map(|key| (key, &series.pod)));
    }
    Ok(by_node.into_iter().map(|(node, pairs)| (node, pairs.into_iter().collect())).collect())
}

fn sanitized(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

/// As kube-state-metrics writes a label's key: `gpuType` becomes `label_gpu_type`.
fn label_name(key: &str) -> String {
    let mut name = String::from("label_");
    let mut last = '_';
    for letter in sanitized(key).chars() {
        if letter.is_ascii_uppercase() && (last.is_ascii_lowercase() || last.is_ascii_digit()) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
        last = letter;
    }
    name
}

/// Undoes [`sanitized`], for the resources that a meter can count.
fn resource_name(meters: &[Meter], written: &str) -> String {
    let mut named = meters.iter().filter_map(|meter| meter.resource.as_ref());
    if let Some(resource) = named.find(|resource| sanitized(resource) == written) {
        return resource.clone();
    }
    match (written.split_once("_com_"), written.strip_suffix("_gpu")) {
        (Some(("nvidia", name)), _) => {
            format!("nvidia.com/{}", name.replace("mig_", "mig-").replace('_', "."))
        }
        (Some((vendor @ ("amd" | "gpu_intel"), name)), _) => {
            format!("{}.com/{name}", vendor.replace('_', "."))
        }
        (_, Some(domain)) => format!("{domain}/gpu"),
        _ => written.to_owned(),
    }
}
