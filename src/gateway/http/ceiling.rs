//! The line of messages that wait for room, while what is in flight is at its ceiling.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::flight::Flight;
use crate::gateway::Gateway;

/// Tokio's mutex is first come, first served, so those who wait for it are the line.
#[derive(Default)]
pub struct Line {
    front: Mutex<()>,
    /// Each message in the line holds a clone, which can be counted without a lock.
    ticket: Arc<()>,
}

/// A producer's one place in the line, for which its own messages queue. However many it has
/// waiting, another producer's message is behind only one of them.
#[derive(Default)]
pub struct Place(Mutex<()>);

impl Line {
    pub fn pass(&self, gateway: &Arc<Gateway>, length: Option<u64>) -> Option<Arc<Flight>> {
        let is_empty = Arc::strong_count(&self.ticket) == 1;
        is_empty.then(|| Flight::begin_below_ceiling(gateway, length))?
    }

    pub async fn wait(
        &self,
        gateway: &Arc<Gateway>,
        place: &Place,
        length: Option<u64>,
    ) -> Arc<Flight> {
        let _ticket = self.ticket.clone();
        let _place = place.0.lock().await;
        let _front = self.front.lock().await;
        loop {
            let below_ceiling = gateway.arming.below_ceiling();
            if let Some(flight) = Flight::begin_below_ceiling(gateway, length) {
                return flight;
            }
            below_ceiling.await;
        }
    }
}
