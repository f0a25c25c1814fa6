//! Judging a ledger: how full its three windows are, and the stage that follows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::units::{Amount, div_ceil};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
)]
pub enum Stage {
    #[default]
    NotOverloaded,
    InteractiveDelay,
    InteractiveRejected,
    AllRejected,
}

impl Stage {
    pub const ALL: [Self; 4] =
        [Self::NotOverloaded, Self::InteractiveDelay, Self::InteractiveRejected, Self::AllRejected];

    /// The gravest stage whose window is over, given the windows from short to long.
    pub fn of(over: [bool; 3]) -> Self {
        match over {
            [_, _, true] => Self::AllRejected,
            [_, true, _] => Self::InteractiveRejected,
            [true, _, _] => Self::InteractiveDelay,
            _ => Self::NotOverloaded,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What is owed in some span of time, against what the SKU provides in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub owed: Amount,
    pub provided: Amount,
}

impl Load {
    /// Exactly 100 % is not over.
    pub fn is_over(self) -> bool {
        self.owed > self.provided
    }

    pub fn reaches(self, percent: u32) -> bool {
        self.owed * 100 >= self.provided * Amount::from(percent)
    }

    /// Rounded up, so that it is above 100 exactly when the load is over.
    pub fn whole_percent(self) -> i64 {
        i64::try_from(div_ceil(self.owed * 100, self.provided)).unwrap_or(i64::MAX)
    }

    pub fn percent(self) -> f64 {
        100.0 * self.owed as f64 / self.provided as f64
    }
}
