//! Who an HTTP producer is: the value of a header, or else a client address.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use hyper::HeaderMap;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::{ceiling::Place, one_way::Lane};
use crate::{api::connection_factory::ConnectionFactorySpec, gateway::pacer::Producer};

/// Producers beyond these share one limit.
const MAX_PRODUCERS: usize = 10_000;
/// Long after its budget has refilled, so that being forgotten gains a producer nothing.
const FORGET_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Client {
    pub producer: Producer,
    pub place: Place,
    pub lane: Lane,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Address(IpAddr),
    /// A hash, because the value may be long, or a secret.
    Header(u128),
    Overflow,
}

struct Known {
    client: Arc<Client>,
    idle_since: Option<Instant>,
}

/// A tree, because a few comparisons cost less than a hash that clients cannot make collide.
#[derive(Default)]
pub struct Producers(Mutex<BTreeMap<Identity, Known>>);

impl Producers {
    pub fn identify(
        &self,
        spec: &ConnectionFactorySpec,
        headers: &HeaderMap,
        address: IpAddr,
    ) -> Arc<Client> {
        let name = spec.http.as_ref().and_then(|http| http.producer_header.as_ref());
        let mut identity = match name.and_then(|name| headers.get(name)) {
            Some(value) => Identity::Header(xxh3_128(value.as_bytes())),
            None => Identity::Address(address),
        };
        let mut all = self.0.lock();
        if all.len() >= MAX_PRODUCERS && !all.contains_key(&identity) {
            identity = Identity::Overflow;
        }
        let known = all
            .entry(identity)
            .or_insert_with(|| Known { client: Arc::default(), idle_since: None });
        known.idle_since = None;
        known.client.clone()
    }

    /// Returns how many are left.
    pub fn forget_idle(&self, now: Instant) -> usize {
        let mut all = self.0.lock();
        all.retain(|_, known| {
            let busy = Arc::strong_count(&known.client) > 1 || known.client.lane.is_busy();
            busy || now - *known.idle_since.get_or_insert(now) < FORGET_AFTER
        });
        all.len()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn the_table_is_bounded_and_forgets_only_the_idle() {
        let spec =
            serde_saphyr::from_str("{protocol: Http, destination: {host: web, port: 80}}").unwrap();
        let producers = Producers::default();
        let identify = |number| {
            producers.identify(&spec, &HeaderMap::new(), Ipv4Addr::from_bits(number).into())
        };
        let busy = identify(0);
        (1..20_000).for_each(|number| drop(identify(number)));
        assert!(Arc::ptr_eq(&identify(15_000), &identify(15_001)));

        let now = Instant::now();
        assert_eq!(producers.forget_idle(now), MAX_PRODUCERS + 1);
        assert_eq!(producers.forget_idle(now + FORGET_AFTER), 1);
        assert!(Arc::ptr_eq(&identify(0), &busy));
    }
}
