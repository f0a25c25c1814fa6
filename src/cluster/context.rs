//! What the reconcilers share.

use std::sync::Arc;

use super::{Cache, Cluster, Events, lease::Term};
use crate::prometheus;

/// What every reconciler works with.
#[derive(Clone)]
pub struct Context {
    pub cluster: Cluster,
    pub cache: Arc<Cache>,
    pub events: Events,
    pub prometheus: Arc<prometheus::Client>,
    pub term: Term,
}
