//! Asks each gateway pod for its report, and sums the reports up. The pods run in the tenant's
//! namespace, so their answers are bounded, and decide nothing but their own factory's status.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures::future::join_all;
use http_body_util::{BodyExt, Limited};
use kube::ResourceExt;
use reqwest::StatusCode;

use super::objects::gateway_name;
use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{GatewayReport, NotSlowed, Problem, REPORT_PATH},
    },
    cluster::{Cache, owned::ADMIN_PORT},
    workload::Kind,
};

const TIMEOUT: Duration = Duration::from_secs(2);
/// A pod that has just started listens by then.
const BEFORE_SECOND_TRY: Duration = Duration::from_secs(1);
const MAX_ANSWER_BYTES: usize = 16 << 10;
/// The most `replicas`, and one more during a rollout.
const MAX_PODS: usize = 101;
const MAX_ADDRESSES: usize = 5;

/// Why a running pod gives no report. The graver cause comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Silence {
    #[error(
        "A gateway pod gives the operator no report on port {ADMIN_PORT}. Check that it runs, and \
         that no NetworkPolicy keeps the operator's namespace from that port"
    )]
    Unreachable,
    #[error(
        "A gateway pod runs an image from before 0.4.0, which gives no report. It refuses a spec \
         with newer fields, such as queue and tls, and its open connections go on as before, in \
         the clear. Raise or unset the Helm value connectionFactory.image"
    )]
    OutdatedImage,
}

impl Silence {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unreachable => "PodUnreachable",
            Self::OutdatedImage => "OutdatedImage",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Replicas {
    /// By the pod's UID.
    pub reports: BTreeMap<Box<str>, GatewayReport>,
    pub silence: Option<Silence>,
}

struct RunningPod {
    uid: Box<str>,
    address: IpAddr,
    /// Whether it has the same template as the newest pod.
    is_current: bool,
}

impl Replicas {
    pub async fn ask(http: &reqwest::Client, cache: &Cache, factory: &ConnectionFactory) -> Self {
        let asking = running_pods(cache, factory).into_iter().map(async |pod| {
            let mut answer = ask(http, pod.address).await;
            if answer == Err(Silence::Unreachable) {
                tokio::time::sleep(BEFORE_SECOND_TRY).await;
                answer = ask(http, pod.address).await;
            }
            (pod.uid, answer)
        });
        let mut answers = BTreeMap::from_iter(join_all(asking).await);
        let mut replicas = Self::default();
        // A pod that was deleted meanwhile owes no answer.
        for pod in running_pods(cache, factory) {
            match answers.remove(&pod.uid) {
                Some(Ok(mut report)) => {
                    // A pod that is being replaced has the new spec, but not its volumes.
                    report.secret_problem.take_if(|_| !pod.is_current);
                    report.destination_problem.take_if(|_| !pod.is_current);
                    replicas.reports.insert(pod.uid, report);
                }
                Some(Err(silence)) => replicas.silence = replicas.silence.max(Some(silence)),
                None => {}
            }
        }
        replicas
    }

    /// What `field` gives, for each report that has it.
    pub fn each<'a, T>(
        &'a self,
        field: impl Fn(&'a GatewayReport) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        self.reports.values().filter_map(field)
    }

    pub fn problem(&self, field: fn(&GatewayReport) -> &Option<Problem>) -> Option<&Problem> {
        self.each(|report| field(report).as_ref()).next()
    }

    /// Whether producers push to other keys, and no replica has seen one use the queue.
    pub fn miss_queue(&self) -> bool {
        let mut with_traffic =
            self.reports.values().filter(|it| it.misses_queue || it.messages > 0);
        with_traffic.clone().next().is_some() && with_traffic.all(|it| it.misses_queue)
    }

    pub fn not_slowed(&self) -> Vec<NotSlowed> {
        let mut by_reason = BTreeMap::<_, BTreeSet<IpAddr>>::new();
        for producers in self.reports.values().flat_map(|report| &report.not_slowed) {
            by_reason.entry(producers.reason).or_default().extend(&producers.addresses);
        }
        let merged = by_reason.into_iter().map(|(reason, addresses)| NotSlowed {
            reason,
            addresses: addresses.into_iter().take(MAX_ADDRESSES).collect(),
        });
        merged.collect()
    }
}

fn running_pods(cache: &Cache, factory: &ConnectionFactory) -> Vec<RunningPod> {
    let (view, name) = (cache.read(), gateway_name(&factory.name_any()));
    let namespace = view.inventory.get(&factory.namespace().unwrap_or_default());
    let pods = || namespace.pods_of(Kind::Deployment, &name).map(|(_, pod)| pod);
    let newest = pods().filter(|pod| pod.ended.is_none()).max_by_key(|pod| pod.created);
    let template = newest.and_then(|pod| pod.labels.get("pod-template-hash"));
    let running = pods().filter(|pod| pod.running).filter_map(|pod| {
        Some(RunningPod {
            uid: pod.uid.clone(),
            address: *pod.addresses.first()?,
            is_current: pod.labels.get("pod-template-hash") == template,
        })
    });
    running.take(MAX_PODS).collect()
}

async fn ask(http: &reqwest::Client, pod: IpAddr) -> Result<GatewayReport, Silence> {
    let url = format!("http://{}{REPORT_PATH}", SocketAddr::new(pod, ADMIN_PORT));
    let response = http.get(url).timeout(TIMEOUT).send().await.map_err(|_| Silence::Unreachable)?;
    if response.status() == StatusCode::NOT_FOUND {
        return Err(Silence::OutdatedImage);
    }
    let body = Limited::new(reqwest::Body::from(response), MAX_ANSWER_BYTES).collect().await;
    let report = body.ok().and_then(|body| serde_json::from_slice(&body.to_bytes()).ok());
    report.ok_or(Silence::Unreachable)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::connection_factory::NotSlowedReason::*;

    fn replicas(reports: impl IntoIterator<Item = GatewayReport>) -> Replicas {
        let uids = (0..).map(|number: u8| number.to_string().into());
        Replicas { reports: uids.zip(reports).collect(), silence: None }
    }

    #[test]
    fn the_queue_is_missed_only_if_no_replica_with_traffic_has_seen_it_used() {
        let [idle, misses, uses] = [(0, false), (0, true), (9, false)];
        for (each, expected) in [
            ([idle, idle], false),
            ([misses, idle], true),
            ([misses, misses], true),
            ([misses, uses], false),
        ] {
            let reports = each.map(|(messages, misses_queue)| GatewayReport {
                messages,
                misses_queue,
                ..GatewayReport::default()
            });
            assert_eq!(replicas(reports).miss_queue(), expected, "{each:?}");
        }
    }

    #[test]
    fn producers_that_are_not_slowed_are_merged_by_reason_in_a_bounded_list() {
        let from = |reason, hosts: &[u8]| NotSlowed {
            reason,
            addresses: hosts.iter().map(|host| [10, 0, 0, *host].into()).collect(),
        };
        let lists = [
            vec![from(MaxWait, &[9]), from(NoConfirms, &[7, 1, 3, 5])],
            vec![from(NoConfirms, &[1, 2, 4])],
        ];
        let reports = lists.map(|not_slowed| GatewayReport { not_slowed, ..Default::default() });
        assert_eq!(
            replicas(reports).not_slowed(),
            [from(NoConfirms, &[1, 2, 3, 4, 5]), from(MaxWait, &[9])]
        );
    }
}
