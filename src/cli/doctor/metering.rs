//! Whether Prometheus answers for each meter: as the operator reports it, and from here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use crate::{
    api::{Capacity, capacity::CapacitySpec},
    cluster::status,
    engine::Sku,
    metering::Meter,
    prometheus::{Client, Error, Query},
    report::findings::{Check, Finding},
};

const PROMETHEUS: Check = Check("prometheus");
const METER: Check = Check("meter");

pub fn condition<'a>(capacity: &'a Capacity, kind: &str) -> Option<&'a Condition> {
    status::find(&capacity.status.as_ref()?.conditions, kind)
}

/// By the reason of the condition `MetricsAvailable` or `FullyMetered`.
fn mend(reason: &str) -> &'static str {
    match reason {
        "Unreachable" => {
            "Correct the URL (Helm value prometheus.url), and check that Prometheus runs and that \
             no NetworkPolicy is in the way."
        }
        "NotPrometheus" => {
            "Correct the URL (Helm value prometheus.url): it is what comes before /api/v1/query, \
             which for Mimir ends in /prometheus."
        }
        "Unauthorized" | "InvalidSettings" => {
            "Correct the Helm values prometheus.bearerToken, basicAuth, tls or headers."
        }
        "NoSeries" => {
            "Have Prometheus scrape each kubelet's /metrics/cadvisor and keep the labels namespace, \
             pod and container; check that any prometheus.labels match those series."
        }
        "MissingNamespace" => {
            "Give each of its series a namespace label, as with sum by (namespace), or name the \
             label that holds it in the meter's labels.namespace."
        }
        "NotListed" => {
            "Upgrade the chart, whose ClusterRole allows that, and see the operator's logs."
        }
        "AcceleratorNotMetered" => {
            "Add a meter for it, with cuPerUnit: 0 if it is meant to be free."
        }
        "ClockBehind" => "Set the clock of the node that Overdraft's leader runs on.",
        "NoData" => "Check that Prometheus scrapes, or that Thanos or Mimir reaches its stores.",
        "ChargesExporter" | "LabelNotFound" => "Correct the meter's labels.",
        "ScrapedTwice" => "Add one of the jobs to the meter's selector, or stop the other scrape.",
        "ShortLived" => "Give the containers requests, as a LimitRange does, or scrape more often.",
        "NotScraped" => {
            "Have Prometheus scrape /metrics/cadvisor on every node, or give the containers requests."
        }
        "StretchSkipped" => {
            "See the Event UsageSkipped, and make the meter's query safe from that fault."
        }
        "BadQuery" => "Correct the meter: a counter is a plain selector, and a gauge any PromQL.",
        "AnswerTooLarge" => "Narrow the meter's selector, or set prometheus.labels to one cluster.",
        _ => "See Prometheus' own logs. The ledger waits, and catches up once it answers in full.",
    }
}

/// The operator's URL is seldom reachable from outside the cluster, and its view is what counts.
pub fn as_reported(capacities: &[Capacity]) -> Vec<Finding> {
    if capacities.is_empty() {
        let message = "the operator asks it nothing until there is a Capacity";
        return vec![
            PROMETHEUS.warning(message, "Create one in Audit mode, or give --prometheus."),
        ];
    }
    // One wrong URL is one finding, however many Capacities suffer from it.
    let mut by_outcome = BTreeMap::<_, Vec<String>>::new();
    for capacity in capacities {
        let outcome = condition(capacity, "MetricsAvailable")
            .map(|it| (it.status == "True", &it.reason, &it.message));
        let asks = !capacity.spec.meters.iter().all(|meter| meter.is_of_reservations());
        by_outcome.entry((outcome, asks)).or_default().push(capacity.name_any());
    }
    let findings = by_outcome.into_iter().map(|((outcome, asks), names)| {
        let names = names.join(", ");
        match outcome {
            Some((true, ..)) if !asks => {
                PROMETHEUS.ok(format!("the meters of {names} do not need it"))
            }
            Some((true, ..)) => PROMETHEUS.ok(format!("it answers the operator for {names}")),
            Some((false, reason, cause)) => PROMETHEUS
                .failed(format!("the operator cannot meter {names}: {cause}"), mend(reason)),
            None => PROMETHEUS.warning(
                format!("the operator has not asked it for {names} yet"),
                "Run this again after one timepoint.",
            ),
        }
    });
    findings.chain(capacities.iter().filter_map(gap)).collect()
}

fn gap(capacity: &Capacity) -> Option<Finding> {
    let gap = condition(capacity, "FullyMetered").filter(|it| it.status != "True")?;
    let message = format!("{} is not fully metered: {}", capacity.name_any(), gap.message);
    Some(METER.failed(message, mend(&gap.reason)))
}

/// Without a Capacity, it tries the default meter.
pub async fn from_here(client: &Client, capacities: &[Capacity]) -> Vec<Finding> {
    let at = Timestamp::now().as_millisecond();
    let ask = |expression| client.query(Query::Instant { expression, at });
    if let Err(error) = ask("vector(1)".to_owned()).await {
        return vec![PROMETHEUS.failed(error.to_string(), mend(error.reason()))];
    }
    let default = CapacitySpec::new(Sku::new(1));
    let specs = capacities.iter().map(|capacity| &capacity.spec);
    let specs = specs.chain(capacities.is_empty().then_some(&default));
    let meters = specs.flat_map(|spec| &spec.meters).map(Meter::from);
    let distinct: BTreeMap<_, _> = meters.map(|it| (it.expression.clone(), it)).collect();

    let mut findings = vec![PROMETHEUS.ok("it answers from here")];
    for meter in distinct.values() {
        let name = &meter.name;
        if !meter.asks_prometheus() {
            let has_history =
                ask(meter.count_by_namespace()).await.is_ok_and(|it| !it.series().is_empty());
            findings.push(reservations(has_history));
            continue;
        }
        let failed = |error: Error| METER.failed(format!("{name}: {error}"), mend(error.reason()));
        findings.push(match ask(meter.count_by_namespace()).await {
            Err(error) => failed(error),
            Ok(answer) if !answer.in_namespace("").is_empty() => {
                failed(Error::MissingNamespace(meter.namespace_label().into()))
            }
            Ok(answer) => match answer.series().len() {
                0 if meter.from_cadvisor => METER.failed(
                    format!("{name}: Prometheus has none of cAdvisor's series"),
                    mend(Error::NoSeries.reason()),
                ),
                0 => METER.warning(
                    format!("{name}: it has no series now, so it books nothing"),
                    format!("If it should have, try it in Prometheus: {}", meter.expression),
                ),
                count => METER.ok(format!("{name}: namespaces with series: {count}")),
            },
        });
    }
    findings
}

/// About all meters of reservations, which need kube-state-metrics only for the past.
fn reservations(has_history: bool) -> Finding {
    let source = "what pods reserve is read from the API server";
    if has_history {
        return METER.ok(format!("{source}, and its history from kube-state-metrics"));
    }
    METER.warning(
        format!("{source}, but Prometheus has no history of it"),
        "Scrape kube-state-metrics, for `simulate` and for pods that go while no replica runs.",
    )
}
