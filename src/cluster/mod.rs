//! Everything that talks to the API server on behalf of more than one controller.

mod cache;
mod client;
mod context;
pub mod driver;
mod events;
#[cfg(test)]
pub mod fixtures;
pub mod kueue;
pub mod lease;
pub mod network;
pub mod owned;
mod pod_client;
pub mod records;
mod resources;
pub mod restraint;
mod side_task;
mod state;
pub mod status;
pub mod watch;

pub use cache::{Bookmark, Cache};
pub use client::{Cluster, describe, has_code};
pub use context::Context;
pub use events::{Events, Severity};
pub use pod_client::pod_client;
pub use records::{Record, RecordError};
pub use resources::Resources;
pub use side_task::SideTask;
pub use state::{ClusterView, Namespace};
