//! The requests that `overdraft lift` and `overdraft forgive` leave in a Capacity's annotations.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::api::names;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiftRequest {
    pub until: Timestamp,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ForgiveRequest {
    /// Each id is carried out once.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cu_hours: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Override {
    Lift { namespace: Option<String>, request: LiftRequest },
    Forgive(ForgiveRequest),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidOverride {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the reason is empty")]
    NoReason,
    #[error("give either cuHours above 0 or \"all\": true")]
    Amount,
    #[error("the id must have 1 to 64 characters")]
    Id,
}

impl Override {
    /// `None` if the annotation is not an override.
    pub fn parse(key: &str, value: &str) -> Option<Result<Self, InvalidOverride>> {
        let lift = |namespace: Option<&str>| {
            let request = with_reason(value, |request: &LiftRequest| &request.reason)?;
            Ok(Self::Lift { namespace: namespace.map(str::to_owned), request })
        };
        match key {
            names::FORGIVE => Some(forgive(value).map(Self::Forgive)),
            names::LIFT => Some(lift(None)),
            _ => key.strip_prefix(names::LIFT_NAMESPACE).map(|namespace| lift(Some(namespace))),
        }
    }
}

fn forgive(value: &str) -> Result<ForgiveRequest, InvalidOverride> {
    let request = with_reason(value, |request: &ForgiveRequest| &request.reason)?;
    if !(1..=64).contains(&request.id.len()) {
        return Err(InvalidOverride::Id);
    }
    match (request.cu_hours, request.all) {
        (Some(hours), false) if hours > 0.0 => Ok(request),
        (None, true) => Ok(request),
        _ => Err(InvalidOverride::Amount),
    }
}

fn with_reason<T: DeserializeOwned>(
    value: &str,
    reason: fn(&T) -> &String,
) -> Result<T, InvalidOverride> {
    let request = serde_json::from_str(value)?;
    if reason(&request).trim().is_empty() { Err(InvalidOverride::NoReason) } else { Ok(request) }
}
