//! What the meters need to be told about pods.

use super::{Resource, reserved::Watched};
use crate::{
    engine::{Millis, Smoothing},
    prometheus::{Sample, Series},
    workload::Pod,
};

/// One life of a container.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub started: Millis,
    pub finished: Option<Millis>,
    pub request: Request,
}

/// Zero where the container has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    pub cores: f64,
    pub bytes: f64,
}

/// When a container started and finished, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ends {
    pub started: Option<Millis>,
    pub finished: Option<Millis>,
}

/// Each run of the pod's containers, with its container's name.
pub fn runs_of(pod: &Pod) -> impl Iterator<Item = (&str, Run)> {
    pod.containers.iter().flat_map(|container| {
        let [cores, bytes] = container.share.map(f64::from);
        container.lives.iter().map(move |life| {
            // Kubernetes cuts off the fraction of a second, which is half of one on average.
            let (started, request) = (life.started + 500, Request { cores, bytes });
            (&*container.name, Run { started, finished: life.finished, request })
        })
    })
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
    fn each_run<'a>(&'a self, _namespace: &str, _visit: &mut dyn FnMut(&'a str, &'a str, Run)) {}

    /// For samples of no known run. They are all that the series has up to `until`.
    fn guess_ends(&self, _: &Series, _: &[Sample], _: Resource, _until: Millis) -> Ends {
        Ends::default()
    }
}
