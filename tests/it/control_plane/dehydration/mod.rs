//! DehydrationPolicy, as far as it goes without a kubelet. No waker runs here, so the workloads that
//! sleep have a timer.

mod blocks;
mod pressure;
mod restoring;
mod validation;

use serde_json::Value;

use crate::support::{sleepers::Sleepers, stack::Stack};

fn sleepers(namespace: &str, spec: Value) -> Sleepers {
    Sleepers::new(&Stack::shared().api, namespace, spec)
}
