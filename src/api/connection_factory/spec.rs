//! What users write. The doc comments here are the text of `kubectl explain`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    destination::{Destination, DestinationType},
    secrets::SecretName,
    status::ConnectionFactoryStatus,
    thresholds::Thresholds,
};
use crate::{
    api::{Duration, PodTemplate},
    engine::{Class, FlowRule},
};

pub(super) const MAX_COUNT: u32 = i32::MAX.unsigned_abs();
pub const MAX_REDIS_COMMAND: usize = 64;

/// Where producers' messages go, and when and how they are slowed.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "overdraft.dev",
    version = "v1alpha1",
    kind = "ConnectionFactory",
    plural = "connectionfactories",
    namespaced,
    category = "overdraft",
    status = "ConnectionFactoryStatus",
    derive = "PartialEq",
    doc = "A ConnectionFactory is a Service that producers use instead of their broker. It slows them while the destination backs up.",
    validation = Rule::new("size(self.metadata.name) <= 55 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')").message("metadata.name must suit a Service, in at most 55 characters: a letter, then letters, digits and hyphens"),
    validation = Rule::new("self.spec.destination.host != self.metadata.name").field_path(".spec.destination.host").message("must differ from metadata.name, which is the gateway's own Service"),
    printcolumn(name = "Protocol", type_ = "string", json_path = ".spec.protocol"),
    printcolumn(name = "Destination", type_ = "string", json_path = ".spec.destination.host"),
    printcolumn(name = "Armed", type_ = "string", json_path = ".status.conditions[?(@.type==\"Armed\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Armed\")].reason"),
    printcolumn(name = "Length", type_ = "integer", json_path = ".status.length"),
    printcolumn(name = "Limit", type_ = "integer", json_path = ".status.limit"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.protocol == 'Http' || !has(self.class) || self.class in ['Stream', 'Critical']",
        "fieldPath": ".class",
        "message": "must be Stream or Critical unless protocol is Http",
    },
    {
        "rule": "self.protocol == 'Http' || self.oneWaySend.mode == 'Disabled'",
        "fieldPath": ".oneWaySend.mode",
        "message": "must be Disabled unless protocol is Http",
    },
    {
        "rule": "self.protocol == 'Http' || !has(self.thresholds.messages) || has(self.thresholds.messages.metric) || has(self.thresholds.messages.queue)",
        "fieldPath": ".thresholds.messages.queue",
        "message": "must be given, or else metric, unless protocol is Http",
    },
    {
        "rule": "self.protocol != 'Http' || !has(self.thresholds.messages) || !has(self.thresholds.messages.queue)",
        "fieldPath": ".thresholds.messages.queue",
        "message": "must be absent if protocol is Http",
    },
    {
        "rule": "!has(self.thresholds.bytes) || !has(self.thresholds.bytes.queue)",
        "fieldPath": ".thresholds.bytes.queue",
        "message": "must be absent: only thresholds.messages can read a queue",
    },
    {
        "rule": "self.protocol == 'Http' || !has(self.thresholds.bytes) || has(self.thresholds.bytes.metric)",
        "fieldPath": ".thresholds.bytes.metric",
        "message": "must be given unless protocol is Http",
    },
    {
        "rule": "self.protocol == 'Http' || !has(self.http)",
        "fieldPath": ".http",
        "message": "must be absent unless protocol is Http",
    },
    {
        "rule": "self.protocol == 'Redis' || !has(self.redis)",
        "fieldPath": ".redis",
        "message": "must be absent unless protocol is Redis",
    },
    {
        "rule": "self.protocol == 'Amqp' || !has(self.amqp)",
        "fieldPath": ".amqp",
        "message": "must be absent unless protocol is Amqp",
    },
]))]
pub struct ConnectionFactorySpec {
    /// What producers speak. Http is HTTP/1.1 and HTTP/2; Amqp is AMQP 0-9-1.
    pub protocol: Protocol,
    /// The broker or server that producers would otherwise connect to.
    pub destination: Destination,
    /// Makes producers connect with TLS. `destination.tls` is independent of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<ProducerTls>,
    /// It arms when either measure is above `high`, and disarms when both are below `low`.
    #[serde(default)]
    pub thresholds: Thresholds,
    /// Ties it to the namespace's Capacity. Stream arms it while the namespace is throttled.
    /// For Http, Interactive, Realtime and Background delay or refuse each request as new work of
    /// that class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// How producers are slowed while it is armed.
    #[serde(default)]
    pub flow_control: FlowControl,
    /// Answers HTTP requests before the destination has, for messages that may be lost.
    #[serde(default)]
    pub one_way_send: OneWaySend,
    /// Settings for the protocol Http.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpOptions>,
    /// Settings for the protocol Redis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redis: Option<RedisOptions>,
    /// Settings for the protocol Amqp.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amqp: Option<AmqpOptions>,
    /// How many gateway pods run.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 1, max = 100))]
    pub replicas: i32,
    /// Labels, annotations, resources and placement of the gateway's pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

fn default_replicas() -> i32 {
    2
}

impl ConnectionFactorySpec {
    /// The queue whose length the gateway reads itself.
    pub fn queue(&self) -> Option<&str> {
        self.thresholds.messages.as_ref()?.queue.as_deref()
    }

    /// On either side.
    pub fn has_tls(&self) -> bool {
        self.tls.is_some() || self.destination.tls.is_some()
    }

    pub fn redis_database(&self) -> u32 {
        self.redis.as_ref().and_then(|redis| redis.database).unwrap_or(0)
    }

    pub fn amqp_virtual_host(&self) -> &str {
        self.amqp.as_ref().and_then(|amqp| amqp.virtual_host.as_deref()).unwrap_or("/")
    }

    /// Whether its settings let a request be sent one way, wherever the destination is.
    pub fn allows_one_way(&self) -> bool {
        match self.one_way_send.mode {
            OneWayMode::Disabled => false,
            OneWayMode::Enabled => true,
            OneWayMode::TopicOnly => self.destination.kind == DestinationType::Topic,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Protocol {
    Http,
    Amqp,
    Redis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProducerTls {
    /// A Secret of the type kubernetes.io/tls, with the certificate that producers see.
    pub secret_name: SecretName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self.minimum <= self.maximum", "fieldPath": ".minimum", "message": "must be at most maximum"},
    {
        "rule": "!has(self.maxWait) || duration(self.maxWait) >= duration('10ms') && duration(self.maxWait) <= duration('5m')",
        "fieldPath": ".maxWait",
        "message": "must be from 10ms to 5m",
    },
]))]
pub struct FlowControl {
    /// If false, the status shows when it would arm, and nothing is paced.
    pub enabled: bool,
    /// The limit on arming, in messages a second. Once it has climbed back here, there is none.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub maximum: u32,
    /// The lowest limit, in messages a second.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub minimum: u32,
    /// How long the limit takes from `maximum` to `minimum`, and back. 0s jumps.
    pub interval: Duration,
    /// In how many steps it does so: geometric on the way down, linear on the way up.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub steps: u32,
    /// Producer gives each producer the limit. Total shares it among those of one replica.
    pub per: Per,
    /// The longest that pacing leaves a client without an answer, 1s unless given. Keep it below the
    /// clients' timeouts. A Redis reply or an AMQP confirm is released then, and an HTTP request
    /// that would wait longer is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wait: Option<Duration>,
}

impl Default for FlowControl {
    fn default() -> Self {
        Self {
            enabled: true,
            maximum: 500,
            minimum: 50,
            interval: Duration::from_secs(60),
            steps: 10,
            per: Per::Producer,
            max_wait: None,
        }
    }
}

impl FlowControl {
    pub fn max_wait(&self) -> Duration {
        self.max_wait.unwrap_or(Duration::from_secs(1))
    }

    pub fn rule(&self) -> FlowRule {
        let Self { maximum, minimum, interval, steps, .. } = *self;
        FlowRule { maximum, minimum, interval: interval.millis(), steps }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Per {
    Producer,
    Total,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OneWaySend {
    /// With Enabled, or TopicOnly and a Topic, a request with `Prefer: respond-async` is answered
    /// 202 at once and forwarded in order.
    pub mode: OneWayMode,
    /// Every `windowSize`-th such request of a producer is two-way, and waits for those before it.
    /// So with 1, all are two-way.
    #[schemars(range(min = 1, max = MAX_COUNT))]
    pub window_size: u32,
}

impl Default for OneWaySend {
    fn default() -> Self {
        Self { mode: OneWayMode::Disabled, window_size: 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OneWayMode {
    Disabled,
    Enabled,
    TopicOnly,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HttpOptions {
    /// The header whose value names the producer. Without it, the client's address does.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128), regex(pattern = "^[-A-Za-z0-9_.]+$"))]
    pub producer_header: Option<String>,
    /// Requests for these paths, and the paths below them, are never paced, delayed or refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 1024), regex(pattern = "^/")))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub exempt_paths: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RedisOptions {
    /// More commands that count as one message each, such as EVALSHA.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(inner(length(max = MAX_REDIS_COMMAND), regex(pattern = "^[-A-Za-z0-9_.]+$")))]
    pub commands: Vec<String>,
    /// The number of the database that holds `thresholds.messages.queue`, 0 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_COUNT))]
    pub database: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AmqpOptions {
    /// The virtual host that holds `thresholds.messages.queue`, / unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub virtual_host: Option<String>,
}
