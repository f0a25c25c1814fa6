//! What the reconcilers share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{Cache, Cluster, Events, lease::Term};
use crate::prometheus;

/// What one controller's reconcilers work with.
#[derive(Clone)]
pub struct Context {
    pub cluster: Cluster,
    pub cache: Arc<Cache>,
    pub events: Events,
    pub term: Term,
    /// The controller's own, so that its queries never wait behind another controller's.
    pub prometheus: Arc<prometheus::Client>,
    /// Bounds the writes in progress. After a failover all reconcilers write at once, and each
    /// would keep a connection open.
    pub api_turns: Arc<Semaphore>,
}
