//! What the meters need to be told about pods.

use super::reserved::Watched;
use crate::engine::{Millis, Smoothing};

/// One life of a container.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub started: Millis,
    pub finished: Option<Millis>,
}

/// Only `smoothing` is needed; the rest makes short pods exact and tells missing data from idleness.
pub trait PodFacts {
    /// `pod` is empty if the series names none.
    fn smoothing(&self, namespace: &str, pod: &str) -> Smoothing;

    /// When the pod finished or was deleted, if it is known to have.
    fn ended(&self, _namespace: &str, _pod: &str) -> Option<Millis> {
        None
    }

    /// `None` if there is only Prometheus' history.
    fn watched(&self) -> Option<Watched<'_>> {
        None
    }

    /// Whether `namespace` does not exist, and would be this Capacity's by its name alone.
    fn owns_vanished(&self, _namespace: &str) -> bool {
        false
    }

    /// Calls `visit` with the pod, the container and each run that is known in `namespace`.
    fn each_run(&self, _namespace: &str, _visit: &mut dyn FnMut(&str, &str, Run)) {}
}
