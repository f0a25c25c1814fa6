//! A request to change a workload, and what the rules can make of it.

use jiff::Timestamp;

use super::{Kind, Manifest};
use crate::engine::Class;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Requester {
    /// One of Kubernetes' own controllers, or a kubelet.
    Kubernetes,
    /// One of `trustedScalers`, or of an engine's `scalers`.
    TrustedScaler,
    /// A live pod of a run in the same Capacity, with its own token.
    RunningPod,
    /// One of an engine's `controllers`.
    Engine,
    ServiceAccount,
    Person,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    Create(&'a Manifest),
    /// Also `pods/resize`.
    Update {
        old: &'a Manifest,
        new: &'a Manifest,
    },
    /// Through `/scale`. A Scale has its workload's name and time of creation.
    Scale {
        old: &'a Manifest,
        new: &'a Manifest,
    },
    Delete(&'a Manifest),
}

#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    pub namespace: &'a str,
    pub kind: Kind,
    pub requester: Requester,
    pub operation: Operation<'a>,
    /// When the Capacity's present throttle began.
    pub throttled_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkStatus {
    InFlight,
    /// A pod of a workload that was admitted at `created`. It may still have that work's delay to
    /// wait out, but is never refused.
    PodOf {
        class: Class,
        created: Timestamp,
    },
    New {
        class: Class,
        start: Start,
    },
}

/// How new work starts, which decides whether it can wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// A pod without an owner. No controller times out on it, so it can be delayed or held.
    LonePod,
    /// The first pod of another controller's object: it can be delayed.
    FirstChild,
    /// A Job that can be held by suspending it.
    Job,
    /// Any other workload: its first pods are delayed.
    Workload,
    /// More of something that exists, which can only be refused.
    Growth,
}
