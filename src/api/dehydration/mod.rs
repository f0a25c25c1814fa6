//! The `DehydrationPolicy` resource, and what the operator and its wakers tell each other.

mod sleep;
mod spec;
mod status;
mod waker;

pub use sleep::{Sleep, SleepNote, SleepPhase};
pub use spec::{
    Activity, ByteBounds, Criteria, DEFAULT_WAKE_TIMEOUT, DehydrationPolicy, DehydrationPolicySpec,
    Mode, PercentBounds, WakerSpec,
};
pub use status::{
    DehydrationPolicyStatus, MAX_ROUTES, MAX_WORKLOADS, Route, WorkloadKind, WorkloadState,
    WorkloadStatus,
};
pub use waker::{Question, REPORT_PORT, ROUTE_PORTS, WakerAnswer};
