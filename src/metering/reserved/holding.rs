//! What each pod holds, and for how long, as the API server tells it.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    api::{Labels, capacity::Meter},
    engine::Millis,
    workload::{Claims, Device, Inventory, Nodes, Pod, Size},
};

#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// So many of a resource, in cores, bytes or pieces.
    Resource(&'a str, f64),
    Device(&'a Device),
}

#[derive(Debug)]
pub struct Holding<'a> {
    pub pod: &'a str,
    /// `None` if the node's labels are not known.
    pub node: Option<&'a Labels>,
    pub item: Item<'a>,
    pub during: Range<Millis>,
}

/// The parts of the cache that tell what pods hold.
#[derive(Clone, Copy)]
pub struct Watched<'a> {
    pub inventory: &'a Inventory,
    /// `None` until they are listed, as are the claims.
    pub nodes: Option<&'a Nodes>,
    pub claims: Option<&'a Claims>,
    /// Pods that were deleted before this may be missing. `None` while that is being found out.
    pub deletions_seen_since: Option<Millis>,
}

impl<'a> Watched<'a> {
    pub(super) fn each_holding(self, namespace: &str, mut visit: impl FnMut(Holding<'a>)) {
        let mut hold = |name, pod: &Pod, item, during| {
            visit(Holding {
                pod: name,
                node: self.nodes.and_then(|it| it.labels(&pod.node)),
                item,
                during,
            });
        };
        let mut sharers = BTreeMap::<&str, Vec<_>>::new();
        for (name, pod) in self.inventory.get(namespace).all_pods() {
            let Some(bound) = pod.reservation.bound else { continue };
            let (life, requests) =
                (bound..pod.ended.unwrap_or(Millis::MAX), &pod.reservation.requests);
            let sizes = requests.earlier.iter().copied().chain([(requests.size, Millis::MAX)]);
            for (Size { cpu, memory }, during) in parts_of(&life, sizes) {
                hold(name, pod, Item::Resource("cpu", cpu.value()), during.clone());
                hold(name, pod, Item::Resource("memory", memory.value()), during);
            }
            for (resource, count) in &requests.extended {
                hold(name, pod, Item::Resource(resource, count.value()), life.clone());
            }
            for claim in &requests.claims {
                sharers.entry(claim).or_default().push((life.clone(), name, pod));
            }
        }
        for (claim, mut pods) in sharers {
            // A shared claim is charged once, to the pod that has held it longest.
            pods.sort_by_key(|(life, name, _)| (life.start, *name));
            let mut charged_until = Millis::MIN;
            for (life, name, pod) in pods {
                let own = life.start.max(charged_until)..life.end;
                charged_until = charged_until.max(life.end);
                let allocations = self.claims.iter().flat_map(|it| it.get(namespace, claim));
                let allocations =
                    allocations.map(|it| (&it.devices, it.released.unwrap_or(Millis::MAX)));
                for (devices, during) in parts_of(&own, allocations) {
                    devices.iter().for_each(|it| hold(name, pod, Item::Device(it), during.clone()));
                }
            }
        }
    }

    /// A kind that `meter` needs, and that is not listed.
    pub(super) fn lacks(self, meter: &Meter) -> Option<&'static str> {
        let nodes = (meter.needs_nodes() && self.nodes.is_none()).then_some("nodes");
        nodes.or((meter.counts_claims() && self.claims.is_none()).then_some("ResourceClaims"))
    }

    /// From when on the pods of this name are known.
    pub(super) fn first_bound(self, namespace: &str, pod: &str) -> Option<Millis> {
        self.inventory.get(namespace).all_that_had(pod).filter_map(|it| it.reservation.bound).min()
    }
}

/// Splits `whole` among values that follow one another, each of which is given with its end.
fn parts_of<T>(
    whole: &Range<Millis>,
    values: impl Iterator<Item = (T, Millis)>,
) -> impl Iterator<Item = (T, Range<Millis>)> {
    let mut start = whole.start;
    values.map(move |(value, end)| {
        let part = start..end.min(whole.end);
        start = start.max(end);
        (value, part)
    })
}
