//! The labels, annotations and other names that Overdraft puts on objects.

use serde::{Deserialize, Serialize};

/// Declares a constant for each annotation, and a struct that reads those from an object and skips
/// all others. Serde takes only literals for names, which would otherwise be written twice.
macro_rules! annotations {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $key:ident = $text:literal,)* }) => {
        $($(#[$about])* pub const $key: &str = $text;)*

        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            $(#[serde(rename = $text)] pub $field: Option<String>,)*
        }
    };
}

annotations! {
    /// On a namespace. They are output only: nothing is decided by them.
    Marks {
        /// On a namespace, and on the ConfigMaps that Overdraft keeps: the Capacity's name.
        capacity: CAPACITY = "overdraft.dev/capacity",
        stage: STAGE = "overdraft.dev/stage",
        reason: REASON = "overdraft.dev/reason",
        not_before: NOT_BEFORE = "overdraft.dev/not-before",
        /// On a throttled namespace: `"true"` while surge protection lasts, whichever reason ends last.
        surge_protection: SURGE_PROTECTION = "overdraft.dev/surge-protection",
        /// On a throttled namespace: `Audit`, if its Capacity only warns.
        mode: MODE = "overdraft.dev/mode",
    }
}

annotations! {
    /// On a pod or a workload. Tenants can edit them, so they stay text here.
    Annotations {
        /// On a gated pod: when the gate goes.
        delayed_until: DELAYED_UNTIL = "overdraft.dev/delayed-until",
        /// On a held pod, Job or Workload of Kueue's: why it was held.
        held: HELD = "overdraft.dev/held",
        /// On a pod or Job that a run created during a throttle: the pod that asked, as `namespace/name`.
        created_by: CREATED_BY = "overdraft.dev/created-by",
        /// On a slowed pod: the CPU limit of each container before it was lowered.
        cpu_limits: CPU_LIMITS = "overdraft.dev/cpu-limits",
        /// On a CronJob whose Jobs would be refused: the reason.
        refused: REFUSED = "overdraft.dev/refused",
        /// On a sleeping workload: what to restore.
        dehydrated: DEHYDRATED = "overdraft.dev/dehydrated",
        /// Set by users, on a workload: when to wake it.
        wake_at: WAKE_AT = "overdraft.dev/wake-at",
        /// Set by users, on a workload or its pod: `"true"` keeps the workload awake.
        busy: BUSY = "overdraft.dev/busy",
    }
}

pub const GROUP: &str = "overdraft.dev";
/// The Deployment, the Lease and the webhook configuration for namespaces: a cluster has one Overdraft.
pub const OPERATOR: &str = "overdraft";
/// The webhook configuration for workloads. It sorts last, so it is called after the others.
pub const WORKLOAD_WEBHOOKS: &str = "zzz-overdraft";
/// A copy of 0.3.0's webhook configuration, which judges workloads during an upgrade.
pub const HANDOVER_WEBHOOKS: &str = "overdraft-handover";
pub const CERTIFICATE_SECRET: &str = "overdraft-webhook-tls";

/// On a namespace: `"true"` while some of its work would be slowed or refused.
pub const THROTTLED: &str = "overdraft.dev/throttled";

/// On the Event whose dry run shows that the webhook is called: `"true"`.
pub const PROBE: &str = "overdraft.dev/probe";

/// The scheduling gate of a pod that is delayed or held.
pub const GATE: &str = "overdraft.dev/delay";

pub const KUEUE_GROUP: &str = "kueue.x-k8s.io";
pub const KUEUE_VERSION: &str = "v1beta2";
/// The scheduling gate of a pod that waits in one of Kueue's queues.
pub const KUEUE_GATE: &str = "kueue.x-k8s.io/admission";

/// The field manager of every write that puts a workload to sleep or wakes it.
pub const SLEEP_MANAGER: &str = "overdraft-sleep";
/// The value of `COMPONENT` on a waker's objects.
pub const WAKER: &str = "waker";
pub const GATEWAY: &str = "gateway";
/// On an EndpointSlice that leads to a waker: the workload that it stands in for.
pub const WORKLOAD_UID: &str = "overdraft.dev/workload-uid";
/// On the same: its policy's `wakeTimeout`, for when the policy has gone.
pub const WAKE_TIMEOUT: &str = "overdraft.dev/wake-timeout";
/// On each of Overdraft's EndpointSlices: the policy that it was made for.
pub const POLICY_UID: &str = "overdraft.dev/policy-uid";
pub const SLICE_SERVICE: &str = "kubernetes.io/service-name";
/// Kubernetes' controller leaves alone a slice that another manages.
pub const SLICE_MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
pub const SLICE_MANAGER: &str = "waker.overdraft.dev";

/// On a Capacity: a request to suspend throttling everywhere.
pub const LIFT: &str = "overdraft.dev/lift";
/// On a Capacity, followed by a namespace: a request to suspend throttling there.
pub const LIFT_NAMESPACE: &str = "lift.overdraft.dev/";
/// On a Capacity: a request to remove debt.
pub const FORGIVE: &str = "overdraft.dev/forgive";

/// Only in a replica's memory, on a resource that it goes on with an older spec of: the reason.
pub const UNREADABLE: &str = "overdraft.dev/unreadable";

/// On the ConfigMaps that Overdraft keeps: what they hold.
pub const RECORD: &str = "overdraft.dev/record";
/// On those of format 1: the UID of the Capacity.
pub const CAPACITY_UID: &str = "overdraft.dev/capacity-uid";
/// On totals and checkpoints: the month, as `2027-01`.
pub const MONTH: &str = "overdraft.dev/month";
/// On the Secret of a certificate that Overdraft made: when it makes the next.
pub const RENEW_AT: &str = "overdraft.dev/renew-at";

/// The name of a waker's Deployment, service account, role and role binding.
pub fn waker_of(policy: &str) -> String {
    format!("{policy}-waker")
}

/// On the objects and pods that Overdraft makes for a resource: what they are, such as `gateway`.
pub const COMPONENT: &str = "overdraft.dev/component";
/// On the same: the resource's name.
pub const OWNER: &str = "overdraft.dev/owner";
/// On such a Deployment: the version of the operator that wrote it, and the image.
pub const RELEASE: &str = "overdraft.dev/release";
/// On a gateway's pod: touched when its ConfigMap changes, which makes the kubelet refresh it.
pub const CONFIGURED_AT: &str = "overdraft.dev/configured-at";
