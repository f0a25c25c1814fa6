//! The kinds of work, which decide what a throttle does to it and how its usage is smoothed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
)]
pub enum Class {
    Interactive,
    Realtime,
    Background,
    Stream,
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Smoothing {
    Interactive,
    Background,
}

impl Class {
    pub const ALL: [Self; 5] =
        [Self::Interactive, Self::Realtime, Self::Background, Self::Stream, Self::Critical];

    /// How its usage is smoothed, unless a rule says otherwise.
    pub fn smoothing(self) -> Smoothing {
        match self {
            Self::Interactive | Self::Realtime => Smoothing::Interactive,
            Self::Background | Self::Stream | Self::Critical => Smoothing::Background,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
