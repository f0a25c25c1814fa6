//! Each namespace's usage over the last day, and the blocks that it earns.

use std::{collections::BTreeMap, ops::Range};

use super::{
    policy::WorkspaceLimit,
    rolling_day::{Mark, RollingDay},
    units::{Amount, Millis},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workspaces {
    pub(crate) by_name: BTreeMap<String, Workspace>,
    /// Days move on by the hour, so only a new hour can empty one.
    pruned_hour: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workspace {
    pub(crate) day: RollingDay,
    pub(crate) last_block: Option<LastBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastBlock {
    pub(crate) until: Millis,
    /// Usage before this caused the block, and does not count towards the next.
    pub(crate) caused_by: Mark,
}

impl Workspace {
    fn blocked_until(&self, time: Millis) -> Option<Millis> {
        self.last_block.map(|block| block.until).filter(|until| *until > time)
    }
}

impl Workspaces {
    pub fn new(by_name: BTreeMap<String, Workspace>) -> Self {
        Self { by_name, pruned_hour: 0 }
    }

    pub fn add(&mut self, name: &str, time: Millis, amount: Amount) {
        match self.by_name.get_mut(name) {
            Some(workspace) => workspace.day.add(time, amount),
            None => self.by_name.entry(name.to_owned()).or_default().day.add(time, amount),
        }
    }

    pub fn take_back(&mut self, name: &str, span: Range<Millis>, amount: Amount) {
        if let Some(workspace) = self.by_name.get_mut(name) {
            workspace.day.take_back(span, amount);
        }
    }

    /// Forgets idle workspaces and blocks those that have passed the limit.
    pub fn close(&mut self, limit: Option<WorkspaceLimit>, end: Millis) {
        let hour = (end - 1).div_euclid(3_600_000);
        if std::mem::replace(&mut self.pruned_hour, hour) != hour {
            self.by_name.retain(|_, workspace| {
                workspace.day.add(end - 1, 0);
                workspace.day.total() > 0 || workspace.blocked_until(end).is_some()
            });
        }
        let Some(limit) = limit else { return };
        for workspace in self.by_name.values_mut() {
            let day = &workspace.day;
            if day.total() <= limit.per_day || workspace.blocked_until(end).is_some() {
                continue;
            }
            let since_block = workspace.last_block.map(|block| day.total_since(block.caused_by));
            if since_block.is_none_or(|counted| counted > limit.per_day) {
                let until = end + limit.block_for;
                workspace.last_block = Some(LastBlock { until, caused_by: day.mark() });
            }
        }
    }

    /// In the order of their names.
    pub fn blocked(&self, time: Millis) -> impl Iterator<Item = (&str, Millis)> {
        self.by_name
            .iter()
            .filter_map(move |(name, workspace)| Some((&**name, workspace.blocked_until(time)?)))
    }

    pub fn last_day(&self) -> impl Iterator<Item = (&str, Amount)> {
        self.by_name.iter().map(|(name, workspace)| (&**name, workspace.day.total()))
    }
}
