//! Which Service ports the waker can stand in for, and on which of its own.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::{block::Blocker, network_policies};
use crate::{
    api::{
        DehydrationPolicy, Labels,
        dehydration::{MAX_ROUTES, ROUTE_PORTS, Route, WorkloadStatus},
        names,
    },
    cluster::{
        ClusterView,
        network::{Network, Port, Service},
    },
    workload::{Kind, Pod, Workload},
};

const SIDECARS: [&str; 4] = ["istio-proxy", "linkerd-proxy", "consul-dataplane", "kuma-sidecar"];
/// Istio's mode without sidecars: a label on a pod, or else on its namespace.
const AMBIENT: &str = "istio.io/dataplane-mode";

pub(super) struct Router<'a> {
    policy: &'a DehydrationPolicy,
    network: &'a Network,
    namespace_labels: Option<&'a Labels>,
    /// Those of its pods, once its Deployment exists.
    waker_labels: Option<&'a Labels>,
    waker_pods: Vec<&'a Pod>,
    taken: BTreeSet<u16>,
}

impl<'a> Router<'a> {
    pub fn new(view: &'a ClusterView, policy: &'a DehydrationPolicy) -> Self {
        let namespace = policy.metadata.namespace.as_deref().unwrap_or_default();
        let (workspace, waker) =
            (view.inventory.get(namespace), names::waker_of(&policy.name_any()));
        let routes = policy.workloads().iter().flat_map(|workload| &workload.routes);
        Self {
            policy,
            network: view.network(namespace),
            namespace_labels: view.namespaces().get(namespace).map(|it| &it.labels),
            waker_labels: workspace.workload(Kind::Deployment, &waker).map(|it| &it.labels),
            waker_pods: workspace.pods_of(Kind::Deployment, &waker).map(|(_, pod)| pod).collect(),
            taken: routes.map(|route| route.waker_port).collect(),
        }
    }

    /// A route keeps its port for as long as it exists.
    pub fn routes(
        &mut self,
        workload: &Workload,
        pods: &[(&str, &Pod)],
        record: Option<&WorkloadStatus>,
    ) -> Result<Vec<Route>, Blocker> {
        let services = self.network.services.iter();
        let services =
            services.filter(|(_, it)| it.selects(&workload.labels) && it.can_be_diverted());
        let mut ports: Vec<(&str, &Port)> = Vec::new();
        for (name, service) in services {
            if self.waker_labels.is_some_and(|labels| service.selects(labels)) {
                return Err(Blocker::ServiceSelectsWaker(name.to_string()));
            }
            ports.extend(service.ports.iter().filter(|it| self.wakes(it)).map(|it| (&**name, it)));
        }
        if ports.is_empty() {
            return Ok(Vec::new());
        }
        self.check_other_services(workload, pods)?;
        if ports.len() > MAX_ROUTES {
            return Err(Blocker::TooManyPorts);
        }
        let waker = self.waker_labels.ok_or(Blocker::WakerNotReady)?;
        network_policies::check(self.network, &workload.labels, waker, &ports)?;
        self.check_mesh(pods)?;
        let known = record.map_or(&[][..], |record| &record.routes);
        let route = |(service, port): (&str, &Port)| {
            let kept = known.iter().find(|it| it.service == service && *it.port == *port.name);
            let waker_port = match kept {
                Some(route) => route.waker_port,
                None => self.free_port()?,
            };
            Ok(Route { service: service.to_owned(), port: port.name.to_string(), waker_port })
        };
        ports.into_iter().map(route).collect()
    }

    fn wakes(&self, port: &Port) -> bool {
        let is_ignored = |it: &String| **it == *port.name || it.parse().ok() == port.number();
        port.is_tcp() && !self.policy.spec.ignore_ports.iter().any(is_ignored)
    }

    /// After the highest in use, so that a port that was just given up rests for a while.
    fn free_port(&mut self) -> Result<u16, Blocker> {
        let highest = self.taken.last().copied().unwrap_or(0);
        let mut ports = ROUTE_PORTS.filter(|port| *port > highest).chain(ROUTE_PORTS);
        ports.find(|port| self.taken.insert(*port)).ok_or(Blocker::TooManyPorts)
    }

    /// Clients of a Service that is not diverted would fail, and wake nothing.
    fn check_other_services(
        &self,
        workload: &Workload,
        pods: &[(&str, &Pod)],
    ) -> Result<(), Blocker> {
        let is_left_out = |service: &Service| {
            let selects_all = service.selects(&workload.labels);
            let is_used = selects_all || pods.iter().any(|(_, pod)| service.selects(&pod.labels));
            let can_wake =
                service.has_address() && service.ports.iter().any(|port| self.wakes(port));
            is_used && can_wake && !(selects_all && service.can_be_diverted())
        };
        let left_out = self.network.services.iter().find(|(_, service)| is_left_out(service));
        left_out.map_or(Ok(()), |(name, _)| Err(Blocker::ServiceNotDiverted(name.to_string())))
    }

    fn check_mesh(&self, pods: &[(&str, &Pod)]) -> Result<(), Blocker> {
        let lacks = |mesh: &&str| self.waker_pods.iter().any(|pod| self.mesh_of(pod) != Some(mesh));
        let mut meshes = pods.iter().filter_map(|(_, pod)| self.mesh_of(pod));
        meshes.find(lacks).map_or(Ok(()), |mesh| Err(Blocker::Mesh(mesh)))
    }

    fn mesh_of(&self, pod: &Pod) -> Option<&'static str> {
        let has = |sidecar: &&str| pod.containers.iter().any(|it| *it.name == **sidecar);
        let mode = pod.labels.get(AMBIENT).or_else(|| self.namespace_labels?.get(AMBIENT));
        SIDECARS
            .into_iter()
            .find(has)
            .or((mode == Some("ambient")).then_some("Istio's ambient mode"))
    }
}
