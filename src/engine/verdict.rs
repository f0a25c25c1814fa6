//! What a throttle does to a piece of new work.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::{class::Class, stage::Stage, units::Millis};

/// All that is needed to judge new work. Every part of it runs out by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Throttle {
    /// Unless it is renewed, nothing is throttled from this time on.
    pub expires_at: Timestamp,
    /// Whether verdicts are only reported.
    #[serde(default)]
    pub audit: bool,
    /// How long delayed work waits.
    pub delay_milliseconds: Millis,
    /// The earliest end of InteractiveDelay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interactive_delay_until: Option<Timestamp>,
    /// The earliest end of InteractiveRejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interactive_rejected_until: Option<Timestamp>,
    /// The earliest end of AllRejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub all_rejected_until: Option<Timestamp>,
    /// The earliest end of surge protection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surge_protection_until: Option<Timestamp>,
    /// Namespaces that passed the workspace limit, sorted by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10_000), extend("x-kubernetes-list-type" = "atomic"))]
    pub blocked: Vec<Block>,
    /// Where throttling is suspended by `overdraft lift`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10_000), extend("x-kubernetes-list-type" = "atomic"))]
    pub lifts: Vec<Lift>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Block {
    /// The namespace that is treated as AllRejected.
    pub namespace: String,
    /// When the block ends.
    pub until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lift {
    /// The namespace that is not throttled; all of them if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// When the lift ends.
    pub until: Timestamp,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr,
)]
pub enum Reason {
    CarryForward,
    SurgeProtection,
    WorkspaceLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    pub not_before: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Admit,
    Delay(Cause),
    Slow(Cause),
    Refuse(Cause),
}

/// What is done to new work of `class` in `namespace`. In Audit mode that is nothing.
pub fn verdict(throttle: &Throttle, namespace: &str, class: Class, now: Timestamp) -> Verdict {
    if throttle.audit { Verdict::Admit } else { throttle.if_enforced(namespace, class, now) }
}

impl Throttle {
    /// The verdict whatever the mode: what Audit reports.
    pub fn if_enforced(&self, namespace: &str, class: Class, now: Timestamp) -> Verdict {
        if !self.applies(namespace, now) {
            return Verdict::Admit;
        }
        let debt = |until| (Reason::CarryForward, until);
        let block = (Reason::WorkspaceLimit, self.blocked_until(namespace));
        let surge = (Reason::SurgeProtection, self.surge_protection_until);
        let all = debt(self.all_rejected_until);
        let rejected = debt(self.interactive_rejected_until);
        let delayed = debt(self.interactive_delay_until);
        let refuse = |ends: &[_]| last_to_end(ends, now).map(Verdict::Refuse);
        match class {
            Class::Interactive => refuse(&[block, all, rejected])
                .or_else(|| last_to_end(&[delayed], now).map(Verdict::Delay)),
            Class::Realtime => refuse(&[block, all, rejected]),
            Class::Background => refuse(&[block, all, surge]),
            Class::Stream => last_to_end(&[block, all, rejected, delayed], now).map(Verdict::Slow),
            Class::Critical => None,
        }
        .unwrap_or(Verdict::Admit)
    }

    /// Why some work in `namespace` would be slowed or refused, and until when at least.
    pub fn cause(&self, namespace: &str, now: Timestamp) -> Option<Cause> {
        let causes = Class::ALL.map(|class| self.if_enforced(namespace, class, now).cause());
        causes.into_iter().flatten().max_by_key(|cause| cause.not_before)
    }

    /// The Capacity's stage, following the forecast.
    pub fn stage(&self, now: Timestamp) -> Stage {
        let ends = [
            self.interactive_delay_until,
            self.interactive_rejected_until,
            self.all_rejected_until,
        ];
        Stage::of(ends.map(|end| end.is_some_and(|end| now < end)))
    }

    /// The stage as one namespace meets it, with its block or lift.
    pub fn stage_in(&self, namespace: &str, now: Timestamp) -> Stage {
        if !self.applies(namespace, now) {
            Stage::NotOverloaded
        } else if self.blocked_until(namespace).is_some_and(|until| now < until) {
            Stage::AllRejected
        } else {
            self.stage(now)
        }
    }

    fn applies(&self, namespace: &str, now: Timestamp) -> bool {
        let lifted = |lift: &Lift| {
            now < lift.until && lift.namespace.as_ref().is_none_or(|name| name == namespace)
        };
        now < self.expires_at && !self.lifts.iter().any(lifted)
    }

    fn blocked_until(&self, namespace: &str) -> Option<Timestamp> {
        let index = self.blocked.binary_search_by(|block| (*block.namespace).cmp(namespace));
        index.ok().map(|index| self.blocked[index].until)
    }
}

fn last_to_end(ends: &[(Reason, Option<Timestamp>)], now: Timestamp) -> Option<Cause> {
    ends.iter()
        .filter_map(|&(reason, end)| Some(Cause { reason, not_before: end? }))
        .filter(|cause| now < cause.not_before)
        .max_by_key(|cause| cause.not_before)
}

impl Verdict {
    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::Admit => None,
            Self::Delay(cause) | Self::Slow(cause) | Self::Refuse(cause) => Some(cause),
        }
    }
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
