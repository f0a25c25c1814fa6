//! The history of what pods reserved, and how far it can be trusted.

use std::collections::BTreeSet;

use super::History;
use crate::{
    api::capacity::{CapacitySpec, Meter},
    engine::Millis,
    metering::reserved::{Recorded, Unwatched},
    prometheus::Error,
    report::figures::{number, percent_of},
};

/// What the reads of kube-state-metrics have shown so far.
#[derive(Default)]
pub struct Reservations {
    asked: Millis,
    missing: Millis,
    /// The keys of `nodeSelector` that no node has been seen with. `None` before the first read.
    unknown_labels: Option<BTreeSet<String>>,
}

impl Reservations {
    /// Reads the next part of the period, if some meter needs it.
    pub async fn read(
        &mut self,
        history: &History<'_>,
        namespaces: &[String],
        from: Millis,
    ) -> Result<Option<Unwatched>, Error> {
        let History { client, spec, policy, period, .. } = history;
        let meters =
            Vec::from_iter(spec.meters.iter().filter(|it| it.is_of_reservations()).cloned());
        if meters.is_empty() {
            return Ok(None);
        }
        let recorded =
            Recorded::read(client, &meters, namespaces, from..period.end, policy.timepoint).await?;
        self.asked += recorded.period.end - recorded.period.start;
        self.missing += recorded.missing;
        let unknown = self.unknown_labels.get_or_insert_with(|| recorded.unknown_labels.clone());
        unknown.retain(|key| recorded.unknown_labels.contains(key));
        Ok(Some(recorded.into()))
    }

    pub fn are_absent(&self, spec: &CapacitySpec) -> bool {
        self.missing == self.asked && spec.meters.iter().any(Meter::is_of_reservations)
    }

    pub fn caveats(&self) -> Vec<String> {
        let Some(unknown_labels) = &self.unknown_labels else { return Vec::new() };
        let mut caveats = vec![
            "What pods reserved is from kube-state-metrics, which has no ResourceClaims and no \
             pod-level requests. Without its node's labels, a share counts as a whole GPU."
                .to_owned(),
        ];
        if self.missing > 0 {
            let percent = number(percent_of(self.missing as f64, self.asked as f64));
            caveats.push(format!(
                "kube-state-metrics has no series for {percent} % of the period, so no reservation \
                 is charged for that time."
            ));
        }
        if !unknown_labels.is_empty() {
            caveats.push(format!(
                "No nodeSelector on {unknown_labels:?} matched: kube_node_labels has only the labels \
                 in kube-state-metrics' --metric-labels-allowlist."
            ));
        }
        caveats
    }
}
