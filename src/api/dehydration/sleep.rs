//! The phases of a workload's sleep, as the operator, wakers and the webhook read them from a status.

use serde::{Deserialize, Serialize};

use super::{WorkloadState, WorkloadStatus};

/// Finer than the [`WorkloadState`] that users see.
///
/// ```text
/// Active ⇄ Idle → HandingOver → Asleep → ScalingUp → Starting → Active
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SleepPhase {
    Active,
    Blocked,
    /// It could sleep, but has not been chosen.
    Idle,
    /// Its size is saved, and its Services are being sent to the waker. Its pods still run.
    HandingOver,
    /// It is at zero, or about to be.
    Asleep,
    /// The operator wants it awake, and it is still at zero.
    ScalingUp,
    /// It has been scaled up, and does not serve yet.
    Starting,
}

/// What one sleep saved of its workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sleep {
    pub replicas: u32,
    /// Tells this sleep from the next.
    pub generation: i64,
}

/// The annotation on a sleeping workload, written together with its zero. Tenants can edit it, and
/// `kubectl rollout undo` drops it or brings an old one back, so the policy's status outranks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SleepNote {
    pub replicas: u32,
    /// The workload's, just before the zero.
    pub generation: i64,
    pub policy_uid: String,
    /// Set by `overdraft wake`, to tell its scaling from a GitOps tool's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wake: bool,
}

impl SleepPhase {
    /// Whether a connection may scale the workload up, past any throttle. Once it has been scaled up,
    /// a later scale to zero was made by its user, and is not undone.
    pub fn is_asleep(self) -> bool {
        matches!(self, Self::HandingOver | Self::Asleep | Self::ScalingUp)
    }

    pub fn has_saved_size(self) -> bool {
        self.is_asleep() || self == Self::Starting
    }

    pub fn state(self) -> WorkloadState {
        match self {
            Self::Active => WorkloadState::Active,
            Self::Blocked => WorkloadState::Blocked,
            Self::Idle | Self::HandingOver => WorkloadState::Idle,
            Self::Asleep => WorkloadState::Dehydrated,
            Self::ScalingUp | Self::Starting => WorkloadState::Rehydrating,
        }
    }
}

impl WorkloadStatus {
    pub fn phase(&self) -> SleepPhase {
        match (self.state, self.saved()) {
            (WorkloadState::Blocked, None) => SleepPhase::Blocked,
            (WorkloadState::Idle, None) => SleepPhase::Idle,
            (_, None) => SleepPhase::Active,
            (WorkloadState::Dehydrated, _) => SleepPhase::Asleep,
            (WorkloadState::Rehydrating, _) if self.at_zero => SleepPhase::ScalingUp,
            (WorkloadState::Rehydrating, _) => SleepPhase::Starting,
            _ => SleepPhase::HandingOver,
        }
    }

    /// Present from the handover until the workload serves again.
    pub fn saved(&self) -> Option<Sleep> {
        Some(Sleep { replicas: self.replicas?, generation: self.generation? })
    }

    /// What a wake would restore, if the workload [is asleep](SleepPhase::is_asleep).
    pub fn asleep(&self) -> Option<Sleep> {
        self.saved().filter(|_| self.phase().is_asleep())
    }
}
