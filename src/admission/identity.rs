//! What the cluster's state adds to a service account's name: the pod behind its token, and the
//! engine that it belongs to.

use super::review::UserInfo;
use crate::{api::Capacity, cluster::ClusterView, workload::Requester};

/// `by_name` is what the username alone tells.
pub(super) fn identify(
    by_name: Requester,
    user: &UserInfo,
    capacity: &Capacity,
    view: &ClusterView,
) -> Requester {
    let (Requester::ServiceAccount, Some(account)) = (by_name, user.service_account()) else {
        return by_name;
    };
    let engines = view.inventory.engines();
    let is_running = |(namespace, name, uid)| {
        let workspace = view.inventory.get(namespace);
        view.capacity_of(namespace).is_some_and(|it| it.metadata.name == capacity.metadata.name)
            && workspace.is_running_a_run(name, uid, &capacity.spec.operation_labels)
    };
    if engines.is_scaler(account) {
        Requester::TrustedScaler
    } else if user.pod().is_some_and(is_running) {
        Requester::RunningPod
    } else if engines.is_controller(account) {
        Requester::Engine
    } else {
        by_name
    }
}
