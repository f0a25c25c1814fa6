//! The `ConnectionFactory` resource, and the file in which its gateway is told about it.

mod gateway_config;
mod spec;
mod status;
mod thresholds;
mod validate;

pub use gateway_config::{GatewayConfig, LONGEST_VALIDITY};
pub use spec::{
    ConnectionFactory, ConnectionFactorySpec, Destination, DestinationType, FlowControl,
    HttpOptions, MAX_REDIS_COMMAND, OneWayMode, OneWaySend, Per, Protocol, RedisOptions,
};
pub use status::{ConnectionFactoryStatus, Size};
pub use thresholds::{Measure, Threshold, Thresholds};
