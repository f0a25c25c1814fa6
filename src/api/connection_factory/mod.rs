//! The `ConnectionFactory` resource, and the file in which its gateway is told about it.

mod destination;
mod gateway_config;
mod gateway_report;
mod secrets;
mod spec;
mod status;
mod thresholds;
mod validate;

pub use destination::{Destination, DestinationTls, DestinationType};
pub use gateway_config::{GatewayConfig, LONGEST_VALIDITY};
pub use gateway_report::{GatewayReport, NotSlowed, NotSlowedReason, Problem, REPORT_PATH};
pub use secrets::{SECRETS_FOLDER, SecretName, SecretRole};
pub use spec::{
    ConnectionFactory, ConnectionFactorySpec, FlowControl, HttpOptions, MAX_REDIS_COMMAND,
    OneWayMode, OneWaySend, Per, Protocol, RedisOptions,
};
pub use status::{CONDITIONS, ConnectionFactoryStatus, Figures, Size};
pub use thresholds::{MAX_QUEUE_NAME, Measure, Threshold, Thresholds};
