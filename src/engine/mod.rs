//! The rules, with no I/O and no clock: the operator, every forecast and the simulator run this
//! same code.

mod account;
mod autoscaler;
mod class;
mod dehydration;
mod flow;
mod forecast;
mod hysteresis;
mod late;
mod ledger;
mod policy;
mod refund;
mod rolling_day;
mod stage;
mod trend;
mod units;
mod verdict;
mod workspaces;

pub use account::{Account, Closed};
pub use autoscaler::AutoscalePolicy;
pub use class::{Class, Smoothing};
pub use dehydration::{Candidate, DehydrationRule, Pressure, Relief};
pub use flow::{Flow, FlowRule};
pub use hysteresis::hysteresis;
pub use policy::{MAX_WINDOW, Policy, SurgePolicy, WorkspaceLimit};
pub use stage::{Load, Stage};
pub use units::{Amount, CU_HOUR, CU_SECOND, Millis, Sku, amount_of, cu_seconds, timestamp};
pub use verdict::{Block, Cause, Lift, Reason, Throttle, Verdict, verdict};

/// The parts of an [`Account`], for the store.
pub(crate) mod state {
    pub use super::{
        autoscaler::Autoscaler,
        late::Unused,
        ledger::Ledger,
        refund::WithoutEstimates,
        rolling_day::{Mark, RollingDay},
        trend::Trend,
        workspaces::{LastBlock, Workspace, Workspaces},
    };
}

#[cfg(test)]
mod tests;
