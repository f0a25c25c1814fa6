//! ConnectionFactories. No pod runs here, so a local gateway is handed what the ConfigMap holds.

mod arming;
mod capacity;
mod objects;
pub mod reports;
mod schema;
mod secrets;
