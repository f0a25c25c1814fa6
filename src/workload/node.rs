//! The labels of each node, also of those that went before their pods were booked.

use std::collections::BTreeMap;

use crate::{api::Labels, engine::Millis};

#[derive(Debug, Default)]
pub struct Nodes(BTreeMap<Box<str>, Node>);

#[derive(Debug)]
struct Node {
    labels: Labels,
    deleted: Option<Millis>,
}

impl Nodes {
    pub fn labels(&self, name: &str) -> Option<&Labels> {
        self.0.get(name).map(|node| &node.labels)
    }

    pub fn put(&mut self, name: &str, labels: Labels) {
        self.0.insert(name.into(), Node { labels, deleted: None });
    }

    pub fn delete_unless(&mut self, exists: impl Fn(&str) -> bool, now: Millis) {
        for (_, node) in self.0.iter_mut().filter(|(name, _)| !exists(name)) {
            node.deleted.get_or_insert(now);
        }
    }

    pub fn forget_before(&mut self, time: Millis) {
        self.0.retain(|_, node| node.deleted.is_none_or(|deleted| deleted > time));
    }
}
