//! The webhook passes Overdraft's own writes, so a gateway's growth is judged here, as that of a
//! tenant's own Deployment would be.

use kube::ResourceExt;
use serde_json::Value;

use crate::{
    api::{ConnectionFactory, connection_factory::Size},
    cluster::ClusterView,
    engine::{Class, Reason, Verdict},
    runtime::clock,
    workload::{Attempt, Kind, Manifest, Operation, Requester, WorkStatus, judge},
};

pub struct Admitted {
    pub size: Size,
    /// Why that is not the spec's.
    pub refusal: Option<Refusal>,
}

pub struct Refusal {
    pub capacity: String,
    pub class: Class,
    pub reason: Reason,
}

/// Tenants can edit the Deployment but not the status, so repairs go by the status.
pub fn recorded(factory: &ConnectionFactory) -> Size {
    factory.status.as_ref().and_then(|status| status.admitted.clone()).unwrap_or_default()
}

/// `deployment` gives the manifest of the gateway at a size.
pub fn admit(
    factory: &ConnectionFactory,
    current: Size,
    deployment: impl Fn(&Size) -> Value,
    state: &ClusterView,
) -> Admitted {
    let (wanted, now) = (wanted(factory), clock::now());
    let refusal = || {
        let namespace = &factory.namespace()?;
        let capacity = state.capacity_of(namespace)?;
        let manifest = |size| serde_json::from_value::<Manifest>(deployment(size)).ok();
        let operation = Operation::Update { old: &manifest(&current)?, new: &manifest(&wanted)? };
        let attempt = Attempt {
            namespace,
            kind: Kind::Deployment,
            requester: Requester::Person,
            operation,
            throttled_since: None,
        };
        if let WorkStatus::New { class, .. } =
            judge(attempt, &capacity.spec, state.inventory.get(namespace), now)
            && let Verdict::Refuse(cause) = state.verdict(namespace, class, now)
        {
            return Some(Refusal { capacity: capacity.name_any(), class, reason: cause.reason });
        }
        None
    };
    let refusal = (wanted != current).then(refusal).flatten();
    Admitted { size: if refusal.is_some() { current } else { wanted }, refusal }
}

fn wanted(factory: &ConnectionFactory) -> Size {
    let resources = factory.spec.pod_template.as_ref().and_then(|it| it.resources.clone());
    Size { replicas: factory.spec.replicas, resources }
}
