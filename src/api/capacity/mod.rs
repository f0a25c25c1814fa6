//! The `Capacity` resource.

mod membership;
mod meter;
mod overrides;
mod policy;
mod spec;
mod status;

pub use membership::{is_namespace, matches_any, may_join};
pub use meter::{Meter, MeterLabels, Preset, WhenUnmeasured};
pub use overrides::{ForgiveRequest, InvalidOverride, LiftRequest, Override};
pub use spec::{
    Autoscale, Capacity, CapacitySpec, ClassRule, Mode, SmoothingWindows, SurgeProtection,
    Throttling, WhenRefused, WorkspaceLimit,
};
pub use status::{CapacityStatus, WorkspaceUsage};
