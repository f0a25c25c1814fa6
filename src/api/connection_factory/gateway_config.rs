//! All that a gateway knows: the operator writes it, or a person does.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::spec::ConnectionFactorySpec;
use crate::engine::{Throttle, Verdict, verdict};

/// Arming and throttling run out at most this long after a gateway has read them.
pub const LONGEST_VALIDITY: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayConfig {
    /// Set by the operator, which may be newer than the gateway: unknown fields are then no mistake.
    #[serde(default)]
    pub generated: bool,
    /// The ConnectionFactory's name, for metrics and messages.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    pub spec: ConnectionFactorySpec,
    /// Set while a metric is past its threshold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub armed_until: Option<Timestamp>,
    /// The name of the namespace's Capacity, while `throttle` is set.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub capacity: String,
    /// That Capacity's throttle, as far as it concerns this namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throttle: Option<Throttle>,
}

impl GatewayConfig {
    /// What the Capacity does to work of the spec's class.
    pub fn verdict(&self, now: Timestamp) -> Verdict {
        match (&self.throttle, self.spec.class) {
            (Some(throttle), Some(class)) => verdict(throttle, &self.namespace, class, now),
            _ => Verdict::Admit,
        }
    }

    /// Brings forward whatever would run out after `latest`.
    pub fn expire_by(&mut self, latest: Timestamp) {
        self.armed_until = self.armed_until.map(|until| until.min(latest));
        if let Some(throttle) = &mut self.throttle {
            throttle.expires_at = throttle.expires_at.min(latest);
        }
    }
}
