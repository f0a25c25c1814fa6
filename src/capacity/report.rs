//! From a checkpoint to what users see: the status and its conditions.

use std::{collections::BTreeSet, fmt::Display};

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Checkpoint, enforcement::Enforcement, overrides, poller::MeterHealth, restraint::unslowed_pods,
};
use crate::{
    api::{
        Capacity,
        capacity::{CapacityStatus, WorkspaceUsage},
    },
    cluster::{
        ClusterView,
        status::{self, Conditions},
    },
    engine::{Amount, CU_SECOND, Load, Millis, Policy, Stage, Throttle},
    runtime::clock,
};

const TOP_WORKSPACES: usize = 10;
/// With three timepoints, enough for a failover not to interrupt a throttle.
const EXPIRY_MARGIN: Millis = 45_000;

pub const WRITE_FAILED: &str = "WriteFailed";

/// Why a condition is false.
#[derive(Clone)]
pub(super) struct Fault {
    pub reason: &'static str,
    pub message: String,
}

impl Fault {
    pub fn new(reason: &'static str, message: impl Display) -> Self {
        Self { reason, message: message.to_string() }
    }
}

pub(super) struct Report<'a> {
    pub capacity: &'a Capacity,
    pub policy: &'a Policy,
    /// `None` until Prometheus has been asked.
    pub metrics: Option<&'a MeterHealth>,
    pub is_clock_behind: bool,
    pub save_fault: Option<&'a Fault>,
    pub enforcement: &'a Enforcement,
    /// What is wrong with the Capacity's records, though it does not stop enforcement.
    pub record_fault: Option<Fault>,
}

impl Report<'_> {
    pub fn status(
        &self,
        checkpoint: &Checkpoint,
        state: &ClusterView,
        now: Timestamp,
    ) -> CapacityStatus {
        let (account, policy, name) = (&checkpoint.account, self.policy, self.capacity.name_any());
        let throttle = self.throttle(checkpoint, now);
        let [delay, interactive, background] = account.loads(policy).map(Load::whole_percent);
        let (owed, provided) = checkpoint.utilization;
        let mut top: Vec<(&str, Amount)> =
            account.last_day().filter(|(_, used)| *used > 0).collect();
        top.sort_by_key(|(_, used)| std::cmp::Reverse(*used));
        let top = top.into_iter().take(TOP_WORKSPACES).map(|(namespace, used)| WorkspaceUsage {
            namespace: namespace.to_owned(),
            cu_seconds_last_day: whole(used),
        });
        let mut status = CapacityStatus {
            observed_generation: self.capacity.metadata.generation.unwrap_or(0),
            stage: throttle.as_ref().map_or(Stage::NotOverloaded, |throttle| throttle.stage(now)),
            effective_sku: Some(account.sku(policy)),
            sufficient_sku: Some(account.sufficient_sku(policy)),
            last_closed_time: Some(crate::engine::timestamp(account.closed_until())),
            utilization_percent: Load { owed, provided: provided.max(1) }.whole_percent(),
            carry_forward_cu_seconds: whole(account.carry()),
            interactive_delay_percent: delay,
            interactive_rejection_percent: interactive,
            background_rejection_percent: background,
            earliest_recovery_time: throttle
                .as_ref()
                .and_then(|it| it.interactive_delay_until)
                .filter(|end| now < *end),
            total_usage_cu_seconds: whole(account.total_usage()),
            workspaces: state.members_of(&name).count() as i64,
            top_workspaces: top.collect(),
            unslowed_stream_pods: unslowed_pods(state, &name, now) as i64,
            last_forgiven_id: checkpoint.overrides.forgiven.back().cloned(),
            throttle,
            conditions: Vec::new(),
        };
        status.conditions = self.conditions(checkpoint, &status, state, now).finish();
        self.keep_expiry_if_nothing_else_changed(&mut status, now);
        status
    }

    fn lifetime(&self) -> Millis {
        3 * self.policy.timepoint + EXPIRY_MARGIN
    }

    fn throttle(&self, checkpoint: &Checkpoint, now: Timestamp) -> Option<Throttle> {
        let expires_at = now.as_second() * 1000 + self.lifetime();
        let mut throttle = checkpoint.account.throttle(self.policy, checkpoint.lag, expires_at);
        throttle.blocked.retain(|block| now < block.until);
        throttle.lifts = overrides::lifts(self.capacity).filter(|lift| now < lift.until).collect();
        (restriction(&throttle, now).is_some() || !throttle.lifts.is_empty()).then_some(throttle)
    }

    /// A new expiry is worth a write of its own only once half of the old one has gone.
    fn keep_expiry_if_nothing_else_changed(&self, status: &mut CapacityStatus, now: Timestamp) {
        let Some(old) = &self.capacity.status else { return };
        let Some(expires_at) = old.throttle.as_ref().map(|throttle| throttle.expires_at) else {
            return;
        };
        let throttle = status.throttle.clone().map(|throttle| Throttle { expires_at, ..throttle });
        let is_fresh = expires_at.as_millisecond() - now.as_millisecond() > self.lifetime() / 2;
        if is_fresh && *old == (CapacityStatus { throttle, ..status.clone() }) {
            status.clone_from(old);
        }
    }

    fn conditions(
        &self,
        checkpoint: &Checkpoint,
        status: &CapacityStatus,
        state: &ClusterView,
        now: Timestamp,
    ) -> Conditions<'_> {
        let (account, policy) = (&checkpoint.account, self.policy);
        let mut conditions = conditions_of(self.capacity);
        self.enforcement.report(&mut conditions);
        let mut set = |kind, (is_true, reason, message): (bool, &str, &str)| {
            conditions.set(kind, is_true, reason, message)
        };
        set("Ready", unless(self.save_fault, "Metering", "The ledger is loaded and saved"));
        // Every status is written to etcd whole, so this one appears only with its first fault.
        let previous = self.capacity.status.as_ref().map_or(&[][..], |status| &status.conditions);
        if self.record_fault.is_some() || status::find(previous, "Recorded").is_some() {
            set(
                "Recorded",
                unless(
                    self.record_fault.as_ref(),
                    "Whole",
                    "Every record is whole and can be read",
                ),
            );
        }
        if self.is_clock_behind {
            let message =
                "The leader's clock is behind the API server's, and the ledger waits for it";
            set("MetricsAvailable", (false, "ClockBehind", message));
        } else if let Some(MeterHealth { fault, gap }) = self.metrics {
            set("MetricsAvailable", unless(fault.as_ref(), "Answered", "Every meter answers"));
            set("FullyMetered", unless(gap.as_ref(), "NoGap", "No usage is known to be missed"));
        }
        set(
            "Saturated",
            match checkpoint.utilization {
                (owed, provided) if owed >= provided.max(1) => {
                    (true, "FullyUsed", "Smoothed usage takes all of the SKU")
                }
                _ => (false, "Headroom", "Smoothed usage is below the SKU"),
            },
        );
        set("Throttling", throttling(status.throttle.as_ref(), now));
        set(
            "ScaledUp",
            match &policy.autoscale {
                None => (false, "AutoscaleOff", "spec.autoscale is not given"),
                _ if account.sku(policy) > policy.sku => {
                    (true, "PayingDebt", "Autoscale has raised the SKU")
                }
                _ if account.autoscale_limit_reached() => {
                    (false, "DailyLimitReached", "Autoscale has used its daily limit")
                }
                _ => (false, "AtBaseSku", "The SKU is spec.sku"),
            },
        );
        set(
            "Undersized",
            if account.is_undersized(policy) {
                (
                    true,
                    "LoadAboveSku",
                    "Steady load is above the SKU, so the debt will not clear: raise the SKU or use less",
                )
            } else {
                (false, "LoadFits", "No steady load above the SKU is being throttled")
            },
        );
        match conflict(state, &self.capacity.name_any()) {
            Some(message) => set("NamespaceConflict", (true, "ClaimedTwice", &message)),
            None => set(
                "NamespaceConflict",
                (false, "NoConflict", "No other Capacity claims these namespaces"),
            ),
        }
        conditions
    }
}

/// A condition that is true, with this reason and message, unless there is a fault.
fn unless<'a>(
    fault: Option<&'a Fault>,
    reason: &'a str,
    message: &'a str,
) -> (bool, &'a str, &'a str) {
    fault.map_or((true, reason, message), |fault| (false, fault.reason, &fault.message))
}

fn conditions_of(capacity: &Capacity) -> Conditions<'_> {
    let previous = capacity.status.as_ref().map_or(&[][..], |status| &status.conditions);
    Conditions::new(previous, &capacity.metadata)
}

fn whole(amount: Amount) -> i64 {
    i64::try_from((amount + CU_SECOND / 2) / CU_SECOND).unwrap_or(i64::MAX)
}

/// The gravest thing that the throttle does, as a reason and a message.
fn restriction(throttle: &Throttle, now: Timestamp) -> Option<(&'static str, &'static str)> {
    let stage = throttle.stage(now);
    Some(match stage {
        Stage::AllRejected => (stage.name(), "New interactive and background work is refused"),
        Stage::InteractiveRejected => (stage.name(), "New interactive work is refused"),
        Stage::InteractiveDelay => (stage.name(), "New interactive work is delayed"),
        Stage::NotOverloaded if throttle.surge_protection_until.is_some_and(|end| now < end) => {
            ("SurgeProtection", "New background work is refused")
        }
        Stage::NotOverloaded if !throttle.blocked.is_empty() => {
            ("WorkspaceLimit", "Namespaces that passed the workspace limit are blocked")
        }
        Stage::NotOverloaded => return None,
    })
}

fn throttling(throttle: Option<&Throttle>, now: Timestamp) -> (bool, &'static str, &'static str) {
    match throttle.and_then(|throttle| Some((throttle, restriction(throttle, now)?))) {
        None => (false, "NotOverloaded", "All new work is admitted"),
        Some((throttle, _)) if throttle.audit => {
            (false, "Audit", "Work would be throttled, but the mode is Audit")
        }
        Some((throttle, _)) if throttle.lifts.iter().any(|lift| lift.namespace.is_none()) => {
            (false, "Lifted", "Work would be throttled, but throttling is lifted")
        }
        Some((_, (reason, message))) => (true, reason, message),
    }
}

fn conflict(state: &ClusterView, capacity: &str) -> Option<String> {
    let contested = state.claimed_by(capacity).filter(|(_, namespace)| namespace.claims.len() > 1);
    let sentences: BTreeSet<String> = contested
        .take(5)
        .map(|(name, namespace)| {
            let claims = &namespace.claims;
            format!(
                "{name} belongs to the older {}, and is also claimed by {}",
                claims[0],
                claims[1..].join(", ")
            )
        })
        .collect();
    (!sentences.is_empty()).then(|| Vec::from_iter(sentences).join("; "))
}

/// The last status, with `Ready` false. A throttle stays only while the API server is what fails.
pub(super) fn without_ledger(capacity: &Capacity, fault: &Fault) -> CapacityStatus {
    let mut status = capacity.status.clone().unwrap_or_default();
    let mut conditions = conditions_of(capacity);
    conditions.set("Ready", false, fault.reason, &fault.message);
    let has_expired = status.throttle.as_ref().is_some_and(|it| it.expires_at <= clock::now());
    if fault.reason != WRITE_FAILED || has_expired {
        // The figures go too, or they would show a debt that nothing enforces.
        status = CapacityStatus { last_closed_time: status.last_closed_time, ..Default::default() };
        conditions.set(
            "Throttling",
            false,
            "NotReady",
            "Nothing is throttled while the Capacity is not ready",
        );
    }
    status.observed_generation = capacity.metadata.generation.unwrap_or(0);
    status.conditions = conditions.finish();
    status
}

/// Whether `new` changes only figures, so that no tenant is waiting for it.
pub(super) fn is_routine(capacity: &Capacity, new: &CapacityStatus) -> bool {
    capacity.status.as_ref().is_some_and(|old| {
        old.conditions == new.conditions && old.throttle.is_none() && new.throttle.is_none()
    })
}
