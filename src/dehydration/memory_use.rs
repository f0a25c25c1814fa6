//! The memory that pods and nodes use now, in bytes.

use std::collections::HashMap;

use crate::{
    engine::Millis,
    prometheus::{Answer, Client, Error, Query, Series},
};

type BytesByName = HashMap<Box<str>, f64>;

#[derive(Clone, Copy)]
pub struct NodeMemory {
    pub used: f64,
    pub total: f64,
}

/// By pod. `namespace` is a Kubernetes name, which needs no escaping.
pub async fn working_sets(
    client: &Client,
    namespace: &str,
    at: Millis,
) -> Result<BytesByName, Error> {
    let series = format!(
        r#"container_memory_working_set_bytes{{container!="",container!="POD",namespace="{namespace}"}}"#
    );
    let expression = format!("sum by (pod) (max by (pod, container) ({}))", recent(&series));
    let answer = client.query(Query::Instant { expression, at }).await?;
    Ok(by(&answer, |series| &series.pod))
}

pub async fn of_nodes(client: &Client, at: Millis) -> Result<HashMap<Box<str>, NodeMemory>, Error> {
    let ask = async |node_exporter: &str, cadvisor: &str| {
        let expression = by_node(node_exporter, cadvisor);
        let answer = client.query(Query::Instant { expression, at }).await?;
        Ok::<_, Error>(by(&answer, |series| &series.node))
    };
    let (used, totals) = futures::try_join!(
        ask(
            "node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes",
            r#"container_memory_working_set_bytes{id="/"}"#
        ),
        ask("node_memory_MemTotal_bytes", "machine_memory_bytes"),
    )?;
    let memory = |(node, used)| {
        let total = *totals.get(&node)?;
        Some((node, NodeMemory { used, total }))
    };
    Ok(used.into_iter().filter_map(memory).collect())
}

/// Prefers node-exporter, because kube-prometheus-stack drops cAdvisor's series of the whole node.
/// Where its scrape adds no `node`, the host's name stands in.
fn by_node(node_exporter: &str, cadvisor: &str) -> String {
    let named = format!(
        "max by (instance) ({node_exporter}) * on (instance) group_right () \
         max by (instance, nodename) (node_uname_info)"
    );
    format!(
        r#"max by (node) ({node_exporter}) or max by (node) (label_replace({named}, "node", "$1", "nodename", "(.+)")) or max by (node) ({})"#,
        recent(cadvisor)
    )
}

/// cAdvisor's series get no staleness marker, and would answer for 5 min after their end.
fn recent(series: &str) -> String {
    format!("last_over_time({series}[90s])")
}

fn by(answer: &Answer, key: fn(&Series) -> &str) -> BytesByName {
    let values =
        answer.series().iter().filter_map(|it| Some((key(it).into(), it.samples.last()?.value)));
    let is_sound =
        |(key, bytes): &(Box<str>, f64)| !key.is_empty() && bytes.is_finite() && *bytes >= 0.0;
    values.filter(is_sound).collect()
}
