//! What a replica knows of the cluster, and which Capacity each namespace belongs to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use kube::ResourceExt;
use serde::Deserialize;

use super::{Bookmark, cache::OnDemand, kueue::Queues, network::Network};
use crate::{
    api::{
        Capacity, Labels,
        capacity::{Meter, is_namespace, matches_any},
        names::Marks,
    },
    engine::{Class, Millis, Throttle, Verdict, verdict},
    runtime::clock,
    workload::{Claims, Inventory, Nodes},
};

#[derive(Debug, Default)]
pub struct ClusterView {
    pub inventory: Inventory,
    /// Pods that were deleted before this may be missing from the inventory.
    pub deletions_seen_since: Millis,
    /// Whether the API server has been asked for the deletions from before this replica started.
    pub has_recalled: bool,
    /// A recent one, while some meter charges reservations.
    pub bookmark: Option<Bookmark>,
    pub nodes: OnDemand<Nodes>,
    pub claims: OnDemand<Claims>,
    /// By namespace.
    pub networks: BTreeMap<Box<str>, Network>,
    pub queues: Queues,
    /// The names of the Capacities that exist, but that this replica could never read.
    pub unreadable_capacities: BTreeSet<String>,
    capacities: BTreeMap<Arc<str>, Arc<Capacity>>,
    namespaces: BTreeMap<Box<str>, Namespace>,
    /// By Capacity: the namespaces that it claims, whether or not they are its own.
    claimed: BTreeMap<Arc<str>, BTreeSet<Box<str>>>,
    own_namespace: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Namespace {
    pub labels: Labels,
    pub creation_timestamp: Timestamp,
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(rename = "annotations")]
    pub marks: Marks,
    /// The Capacities that claim it, oldest first. It belongs to the first.
    #[serde(skip)]
    pub claims: Vec<Arc<str>>,
    /// When it was last seen to move to another Capacity. The old one is charged until then, and
    /// the new one from then.
    #[serde(skip)]
    pub moved_at: Option<Millis>,
}

impl Namespace {
    fn note_move_from(&mut self, owner: Option<&Arc<str>>) {
        if self.claims.first() != owner && (owner.is_some() || self.moved_at.is_some()) {
            self.moved_at = Some(clock::now().as_millisecond());
        }
    }
}

impl ClusterView {
    pub fn new(own_namespace: &str) -> Self {
        Self { own_namespace: own_namespace.to_owned(), ..Self::default() }
    }

    pub fn capacities(&self) -> &BTreeMap<Arc<str>, Arc<Capacity>> {
        &self.capacities
    }

    pub fn namespaces(&self) -> &BTreeMap<Box<str>, Namespace> {
        &self.namespaces
    }

    pub fn has_meter(&self, is_wanted: fn(&Meter) -> bool) -> bool {
        self.capacities.values().flat_map(|capacity| &capacity.spec.meters).any(is_wanted)
    }

    pub fn network(&self, namespace: &str) -> &Network {
        self.networks.get(namespace).unwrap_or(Network::EMPTY)
    }

    /// The Capacity that `namespace` belongs to.
    pub fn capacity_of(&self, namespace: &str) -> Option<&Arc<Capacity>> {
        self.capacities.get(self.namespaces.get(namespace)?.claims.first()?)
    }

    /// The Capacity that would have `namespace` by its name alone, if that does not exist.
    pub fn capacity_of_vanished(&self, namespace: &str) -> Option<&str> {
        let has_vanished = is_namespace(namespace) && !self.namespaces.contains_key(namespace);
        let all = self.capacities.iter().filter(|_| has_vanished);
        let claims = all.filter(|(_, it)| matches_any(&it.spec.namespaces, namespace));
        claims.min_by_key(|(_, it)| it.creation_timestamp()).map(|(name, _)| &**name)
    }

    /// The Capacity that a namespace will belong to once it has been created.
    pub fn capacity_of_new(&self, namespace: &str, labels: &Labels) -> Option<&Arc<Capacity>> {
        let claimants = self.capacities.values().filter(|it| it.spec.claims(namespace, labels));
        claimants
            .min_by_key(|it| it.creation_timestamp())
            .filter(|_| namespace != self.own_namespace)
    }

    /// The unreadable Capacity that `namespace` was last marked as belonging to.
    pub fn unreadable_capacity_of(&self, namespace: &str) -> Option<&String> {
        let marked = self.namespaces.get(namespace)?.marks.capacity.as_ref()?;
        self.unreadable_capacities.get(marked)
    }

    pub fn throttle_of(&self, namespace: &str) -> Option<&Throttle> {
        self.capacity_of(namespace)?.status.as_ref()?.throttle.as_ref()
    }

    pub fn verdict(&self, namespace: &str, class: Class, now: Timestamp) -> Verdict {
        let throttle = self.throttle_of(namespace);
        throttle.map_or(Verdict::Admit, |throttle| verdict(throttle, namespace, class, now))
    }

    /// Every namespace that `capacity` claims, also those that an older one has.
    pub fn claimed_by(&self, capacity: &str) -> impl Iterator<Item = (&str, &Namespace)> {
        let names = self.claimed.get(capacity).into_iter().flatten();
        names.filter_map(|name| Some((&**name, self.namespaces.get(name)?)))
    }

    pub fn members_of(&self, capacity: &str) -> impl Iterator<Item = (&str, &Namespace)> {
        let is_first =
            move |claims: &[Arc<str>]| claims.first().is_some_and(|first| **first == *capacity);
        self.claimed_by(capacity).filter(move |(_, namespace)| is_first(&namespace.claims))
    }

    pub fn set_capacity(&mut self, name: &str, capacity: Option<Arc<Capacity>>) {
        let identity = |capacity: &Arc<Capacity>| (capacity.uid(), capacity.metadata.generation);
        let same_spec = capacity.as_ref().map(identity) == self.capacities.get(name).map(identity);
        let name: Arc<str> = name.into();
        match capacity {
            Some(capacity) => self.capacities.insert(name.clone(), capacity),
            None => self.capacities.remove(&name),
        };
        if same_spec {
            return;
        }
        let labels = self.capacities.values().flat_map(|capacity| &capacity.spec.operation_labels);
        let labels = labels.cloned().collect::<BTreeSet<_>>().into_iter().collect();
        self.inventory.edit_naming(|naming| naming.operation_labels = labels);
        self.claimed.remove(&name);
        let mut namespaces = std::mem::take(&mut self.namespaces);
        for (namespace_name, namespace) in &mut namespaces {
            let owner = namespace.claims.first().cloned();
            namespace.claims.retain(|claim| *claim != name);
            self.try_claim(&name, namespace_name, namespace);
            namespace.note_move_from(owner.as_ref());
        }
        self.namespaces = namespaces;
    }

    pub fn set_namespace(&mut self, name: &str, namespace: Option<Namespace>) {
        let old = self.namespaces.remove(name).unwrap_or_default();
        for claim in &old.claims {
            self.claimed.entry(claim.clone()).or_default().remove(name);
        }
        let Some(mut namespace) = namespace else { return };
        for capacity in self.capacities.keys().cloned().collect::<Vec<_>>() {
            self.try_claim(&capacity, name, &mut namespace);
        }
        namespace.moved_at = old.moved_at;
        namespace.note_move_from(old.claims.first());
        self.namespaces.insert(name.into(), namespace);
    }

    fn try_claim(&mut self, capacity: &Arc<str>, name: &str, namespace: &mut Namespace) {
        let claims =
            self.capacities.get(capacity).is_some_and(|it| it.spec.claims(name, &namespace.labels));
        if !claims || name == self.own_namespace {
            return;
        }
        self.claimed.entry(capacity.clone()).or_default().insert(name.into());
        namespace.claims.push(capacity.clone());
        namespace.claims.sort_by_key(|claim| {
            (self.capacities.get(claim).and_then(|it| it.creation_timestamp()), claim.clone())
        });
    }
}
