//! Remembers the producers that could not be slowed, so that the status can name them.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::api::connection_factory::{NotSlowed, NotSlowedReason};

const REMEMBER_FOR: Duration = Duration::from_mins(5);
const MAX_ADDRESSES: usize = 5;

/// For each reason, some addresses and when each was last seen.
#[derive(Default)]
pub struct NotSlowedLog(Mutex<BTreeMap<NotSlowedReason, BTreeMap<IpAddr, Instant>>>);

impl NotSlowedLog {
    pub fn record(&self, reason: NotSlowedReason, address: IpAddr, now: Instant) {
        let (mut all, address) = (self.0.lock(), address.to_canonical());
        let seen = all.entry(reason).or_default();
        if seen.len() < MAX_ADDRESSES || seen.contains_key(&address) {
            seen.insert(address, now);
        } else if let Some(last) = seen.values_mut().max() {
            // Replacing an address would change the status each time, so this keeps the reason alone.
            *last = now;
        }
    }

    pub fn recent(&self, now: Instant) -> Vec<NotSlowed> {
        let mut all = self.0.lock();
        all.retain(|_, seen| {
            seen.retain(|_, at| now.duration_since(*at) < REMEMBER_FOR);
            !seen.is_empty()
        });
        all.iter()
            .map(|(reason, seen)| NotSlowed {
                reason: *reason,
                addresses: seen.keys().copied().collect(),
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn names_at_most_five_and_forgets_them_after_five_minutes() {
        let (log, now) = (NotSlowedLog::default(), Instant::now());
        for host in 1..100 {
            let mapped = Ipv4Addr::new(10, 0, 0, host).to_ipv6_mapped();
            log.record(NotSlowedReason::NoConfirms, mapped.into(), now);
        }
        let addresses = (1..=5).map(|host| IpAddr::from([10, 0, 0, host])).collect();
        assert_eq!(log.recent(now), [NotSlowed { reason: NotSlowedReason::NoConfirms, addresses }]);
        assert_eq!(log.recent(now + REMEMBER_FOR), []);
    }
}
