//! What a tenant is told: who throttles, why, and the earliest time to try again.

use jiff::{Timestamp, tz::TimeZone};
use kube::ResourceExt;

use crate::{
    api::{Capacity, Duration, refusal::RefusalOutcome},
    engine::{Cause, Class, Millis, Reason, timestamp},
};

pub(super) struct Explanation<'a> {
    pub capacity: &'a Capacity,
    pub namespace: &'a str,
    pub class: Class,
    pub cause: Cause,
    pub now: Timestamp,
}

impl Explanation<'_> {
    pub fn refusal(&self, outcome: RefusalOutcome, operation: &str) -> String {
        let (why, when) = (self.why_refused(), self.not_before());
        match outcome {
            // Workflow engines take "exceeded quota" to mean that they should retry.
            RefusalOutcome::Refused => format!(
                "CapacityLimitExceeded: exceeded quota: {why}. Try again later, not before {when}. Operation {operation}"
            ),
            RefusalOutcome::Held => format!("{}. Operation {operation}", self.hold()),
            RefusalOutcome::Audited => {
                format!("Admitted, but only because of Audit mode: {why}. Operation {operation}")
            }
        }
    }

    pub fn hold(&self) -> String {
        format!(
            "Held: {}. It starts by itself, not before {}",
            self.why_refused(),
            self.not_before()
        )
    }

    pub fn delay(&self, audit: bool) -> String {
        let throttling = &self.capacity.spec.throttling;
        let percent =
            self.capacity.status.as_ref().map_or(0, |status| status.interactive_delay_percent);
        let why = self.overdrawn(
            percent,
            throttling.interactive_delay_after,
            "delays new interactive work",
        );
        if audit {
            format!("Not delayed, but only because of Audit mode: {why}")
        } else {
            format!("Delayed by {}: {why}", throttling.delay)
        }
    }

    fn why_refused(&self) -> String {
        let (spec, name) = (&self.capacity.spec, self.capacity.name_any());
        let (interactive, background) = self.capacity.status.as_ref().map_or((0, 0), |status| {
            (status.interactive_rejection_percent, status.background_rejection_percent)
        });
        let middle = spec.throttling.interactive_rejection_after;
        let long = spec.throttling.background_rejection_after;
        match (self.cause.reason, self.class) {
            (Reason::CarryForward, Class::Background) => {
                self.overdrawn(background, long, "refuses new background work")
            }
            (Reason::CarryForward, _) => {
                self.overdrawn(interactive, middle, "refuses new interactive work")
            }
            (Reason::SurgeProtection, _) => format!(
                "capacity \"{name}\" has used {interactive} % of its next {}, and its surge protection refuses \
                 new background work until that is below {} %",
                span(middle.millis(), middle),
                spec.surge_protection.as_ref().map_or(0, |surge| surge.recover_below_percent),
            ),
            (Reason::WorkspaceLimit, _) => format!(
                "capacity \"{name}\" refuses new work in namespace \"{}\", which has used more than {} % of its day",
                self.namespace,
                spec.workspace_limit.as_ref().map_or(0, |limit| limit.percent),
            ),
        }
    }

    fn overdrawn(&self, percent: i64, window: Duration, action: &str) -> String {
        let used = span(window.millis().saturating_mul(percent) / 100, window);
        let limit = span(window.millis(), window);
        format!(
            "capacity \"{}\" has used {used} of its future compute, and {action} above {limit}",
            self.capacity.name_any()
        )
    }

    /// Rounded up to the minute, and with its date unless that is today.
    fn not_before(&self) -> String {
        let minute = (self.cause.not_before.as_millisecond() + 59_999) / 60_000;
        let time = TimeZone::UTC.to_datetime(timestamp(minute * 60_000));
        let is_today = time.date() == TimeZone::UTC.to_datetime(self.now).date();
        time.strftime(if is_today { "%H:%M UTC" } else { "%Y-%m-%d %H:%M UTC" }).to_string()
    }
}

/// Rounded up, in the unit that suits `window`.
fn span(length: Millis, window: Duration) -> String {
    let (unit, name) = match window.millis() {
        ..120_000 => (1000, "s"),
        120_000..7_200_000 => (60_000, "min"),
        _ => (3_600_000, "h"),
    };
    format!("{} {name}", (length + unit - 1) / unit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::capacity::{CapacitySpec, CapacityStatus};

    fn message(class: Class, not_before: &str) -> String {
        let mut capacity = Capacity::new("analytics", CapacitySpec::new("F8".parse().unwrap()));
        capacity.status = Some(CapacityStatus {
            interactive_rejection_percent: 123,
            background_rejection_percent: 200,
            ..CapacityStatus::default()
        });
        let cause = Cause { reason: Reason::CarryForward, not_before: not_before.parse().unwrap() };
        let now = "2027-01-02T10:28:00Z".parse().unwrap();
        Explanation { capacity: &capacity, namespace: "reports", class, cause, now }
            .refusal(RefusalOutcome::Refused, "5f3a9c")
    }

    #[test]
    fn a_refusal_says_who_why_and_when() {
        assert_eq!(
            message(Class::Interactive, "2027-01-02T10:41:30Z"),
            "CapacityLimitExceeded: exceeded quota: capacity \"analytics\" has used 74 min of its future \
             compute, and refuses new interactive work above 60 min. Try again later, not before 10:42 UTC. \
             Operation 5f3a9c"
        );
    }

    #[test]
    fn a_time_on_another_day_has_its_date() {
        let message = message(Class::Background, "2027-01-03T10:28:00Z");
        assert!(message.contains("has used 48 h of its future compute"), "{message}");
        assert!(message.contains("background work above 24 h"), "{message}");
        assert!(message.contains("not before 2027-01-03 10:28 UTC"), "{message}");
    }
}
