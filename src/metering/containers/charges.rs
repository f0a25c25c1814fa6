//! The charges by request of one reading, timepoint by timepoint.

use std::{collections::HashMap, ops::Range};

use super::{Candidate, Unmeasured, unmeasured::Entry};
use crate::{
    engine::{Amount, Millis},
    metering::{Basis, MeterAnomalies, SeriesUsage},
};

#[derive(Default)]
pub(in crate::metering) struct ByRequest {
    pub unmeasured: Unmeasured,
    pub candidates: Vec<Candidate>,
    /// The time of each run that is still to be closed.
    pub lives: Vec<Range<Millis>>,
    /// The sums of this reading.
    time: Millis,
    charged: Amount,
    refunded: Amount,
}

impl ByRequest {
    /// Records the charges and refunds of the timepoint that ends at `end`. `late_by_pod` is what
    /// has been measured in it for the time before `recent`.
    pub fn close<'a>(
        &'a mut self,
        meter: &str,
        recent: Millis,
        end: Millis,
        mut late_by_pod: HashMap<(&'a str, &'a str), Amount>,
        record: &mut dyn FnMut(SeriesUsage),
    ) {
        for candidate in &mut self.candidates {
            let entries = self.unmeasured.close(candidate, end);
            let (namespace, pod) = (&*candidate.id.namespace, &*candidate.id.pod);
            for Entry { span, price, is_refund } in entries {
                let (amount, smoothing) = (price.of(span.clone()), price.smoothing);
                let (amount, late, basis) = if is_refund {
                    let measured = late_by_pod.entry((namespace, pod)).or_default();
                    let confirmed = amount.min(*measured);
                    *measured -= confirmed;
                    self.refunded += amount;
                    (-amount, 0, Basis::Refund { from: span.start, until: span.end, confirmed })
                } else {
                    self.time += span.end - span.start;
                    self.charged += amount;
                    (amount, price.of(span.start..span.end.min(recent)), Basis::Request)
                };
                if amount != 0 {
                    let user = "";
                    record(SeriesUsage {
                        namespace,
                        pod,
                        user,
                        meter,
                        smoothing,
                        amount,
                        late,
                        basis,
                    });
                }
            }
        }
    }

    pub fn anomalies(&self) -> MeterAnomalies {
        let Self { time: unmeasured_time, charged: by_request, refunded, .. } = *self;
        MeterAnomalies { unmeasured_time, by_request, refunded, ..MeterAnomalies::default() }
    }

    pub fn finish(mut self, closed_until: Millis) -> Unmeasured {
        for life in self.lives {
            self.unmeasured.coverage.add_run(life.start..life.end.min(closed_until));
        }
        self.unmeasured.move_on(closed_until);
        self.unmeasured
    }
}
