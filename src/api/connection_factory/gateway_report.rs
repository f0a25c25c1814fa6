//! What a gateway replica tells the operator about itself.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::thresholds::Measure;

/// Where the admin port serves a `GatewayReport`, as JSON.
pub const REPORT_PATH: &str = "/status";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GatewayReport {
    /// The measure by which this replica has armed itself.
    pub armed_by: Option<Measure>,
    /// The queue's length if it can be read, or for HTTP the messages in flight here.
    pub length: Option<u64>,
    /// Why the queue's length cannot be read.
    pub length_problem: Option<Problem>,
    /// The step between `maximum` and `minimum` that is in force, in messages a second.
    pub limit: Option<f64>,
    /// What the ceiling allows all of this replica's producers together, in messages a second.
    pub ceiling_limit: Option<f64>,
    /// How many messages it has passed on since it started.
    pub messages: u64,
    /// Whether producers have sent to other keys or queues, while the queue has never been in use.
    pub misses_queue: bool,
    /// The producers that it could not slow in the last five minutes.
    pub not_slowed: Vec<NotSlowed>,
    /// Why a Secret cannot be used as it is now. Its last good contents may still serve.
    pub secret_problem: Option<Problem>,
    /// Why the last trial connection to the destination failed. Only TLS calls for them.
    pub destination_problem: Option<Problem>,
}

/// The reason and the message of a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotSlowed {
    /// Why these producers are not held to the limit.
    pub reason: NotSlowedReason,
    /// The addresses of up to five of them.
    // The API server warns of the format that the type would give.
    #[schemars(with = "Vec<String>")]
    pub addresses: Vec<IpAddr>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum NotSlowedReason {
    NoConfirms,
    NoReplies,
    Abandoned,
    TooManyUnanswered,
    AlsoConsumes,
    MaxWait,
}

impl NotSlowedReason {
    /// What the producers do, and the setting that would slow them.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoConfirms => {
                "publish without confirms, so there is no answer to delay. Turn publisher confirms on; \
                 for Celery, set broker_transport_options = {\"confirm_publish\": True}"
            }
            Self::NoReplies => {
                "have turned Redis' replies off, or mixed them with MONITOR's, so there is no answer to delay"
            }
            Self::Abandoned => {
                "closed their connection before their answers were due. If they timed out and sent \
                 again, messages were repeated: use smaller batches, or keep flowControl.maxWait below \
                 their timeout"
            }
            Self::TooManyUnanswered => {
                "send thousands of messages without waiting for the answers. Make them wait after each batch"
            }
            Self::AlsoConsumes => {
                "consume on the same connection, and consumers are never slowed. Give them another \
                 connection to publish on"
            }
            Self::MaxWait => {
                "are answered sooner than the limit allows, so that they do not time out. Smaller \
                 batches help. So does a longer flowControl.maxWait, if it stays below every client's \
                 timeout"
            }
        }
    }
}
