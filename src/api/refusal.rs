//! A refusal, as it is recorded, told in Events, and listed by `overdraft rejections`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::engine::{Class, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
pub enum RefusalOutcome {
    Refused,
    Held,
    /// It would have been refused or held, but the Capacity only audits.
    Audited,
}

/// One operation. Its retries are equal to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Refusal {
    pub namespace: String,
    pub user: String,
    pub kind: String,
    /// Ends in `-` if the API server was to make up the rest.
    pub name: String,
    pub class: Class,
    pub reason: Reason,
    pub outcome: RefusalOutcome,
    pub operation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
}

impl RefusalOutcome {
    /// Of the Event in the tenant's namespace.
    pub fn event_reason(self) -> &'static str {
        match self {
            Self::Refused => "CapacityLimitExceeded",
            Self::Held => "HeldByCapacity",
            Self::Audited => "CapacityLimitAudited",
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Attempts {
    pub fn add(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.count += other.count;
    }
}
