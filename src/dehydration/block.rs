//! Why a workload may not sleep. A variant's name is its reason in the status, and its text is the
//! message, which holds no changing figures.

use crate::{api::dehydration::REPORT_PORT, prometheus};

#[derive(Clone, Debug, thiserror::Error, strum::IntoStaticStr)]
pub(super) enum Blocker {
    #[error("the older policy {0} selects it too")]
    OlderPolicy(String),
    #[error("{0} would scale it back")]
    OtherController(String),
    #[error("its persistentVolumeClaimRetentionPolicy deletes its claims when it is scaled")]
    DeletesClaims,
    #[error("overdraft.dev/wake-at is {0:?}, not a time such as 2027-01-02T08:00:00Z")]
    InvalidWakeAt(String),
    #[error("it or one of its pods is annotated overdraft.dev/busy")]
    Busy,
    #[error(
        "it has no overdraft.dev/wake-at in the future, and no Service with a cluster IP and a TCP \
         port that is not in ignorePorts"
    )]
    NoWayToWake,
    #[error("it has more Service ports than the waker has left; add some to ignorePorts")]
    TooManyPorts,
    #[error("Service {0} selects the waker's pods too; change its selector or the waker's labels")]
    ServiceSelectsWaker(String),
    #[error("NetworkPolicy {0} selects its pods but not the waker, which would let strangers in")]
    #[strum(serialize = "NetworkPolicy")]
    WakerUnguarded(String),
    #[error("NetworkPolicy {0} would keep its clients from the waker's ports, 20000 to 20999")]
    #[strum(serialize = "NetworkPolicy")]
    WakerShutOff(String),
    #[error("NetworkPolicy {0} opens the waker to clients that may not reach all of its ports")]
    #[strum(serialize = "NetworkPolicy")]
    WakerExposed(String),
    #[error("the waker cannot stand in for Service {0}: it selects single pods, or is node-local")]
    ServiceNotDiverted(String),
    #[error("its pods have {0}, and the waker has not; see spec.waker.podTemplate")]
    Mesh(&'static str),
    #[error("the waker has no ready pod")]
    WakerNotReady,
    #[error("the operator cannot reach port {REPORT_PORT} of the waker: {0}")]
    WakerUnreachable(String),
    #[error("the waker could not wake it: {0}")]
    WakerUnable(String),
    #[error("its Services could not be sent to the waker; the operator's log says why")]
    HandoverFailed,
    #[error("its user has scaled it to zero")]
    ScaledToZero,
    #[error("not all of its pods are up to date and ready")]
    RollingOut,
    #[error(
        "something keeps scaling it up; if that is a GitOps tool, have it ignore spec.replicas"
    )]
    ScaledUpRepeatedly,
    #[error("{0}")]
    #[strum(serialize = "MetricsUnavailable")]
    Prometheus(prometheus::Error),
    #[error("{metric} has no series with this namespace and the pod {pod}")]
    NoSeries { metric: String, pod: String },
    #[error("{metric} has no fresh sample for the pod {pod}")]
    StaleSeries { metric: String, pod: String },
}

impl Blocker {
    pub fn reason(&self) -> &'static str {
        self.into()
    }
}
