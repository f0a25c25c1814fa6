//! The API server refuses a bad spec first. Files for `simulate` and `gateway` have not been through it.
//!
//! For those, the rules that the engine and the gateway rely on are repeated in Rust. kube's `cel`
//! feature could run the CRDs' own rules, but it checks none of their ranges or patterns, and it would
//! add 1.7 MB to a binary that every gateway and waker runs.

#[derive(Debug, thiserror::Error)]
#[error("spec.{field} must be {rule}")]
pub struct InvalidSpec {
    field: String,
    rule: &'static str,
}

pub(super) fn require(holds: bool, field: &str, rule: &'static str) -> Result<(), InvalidSpec> {
    if holds { Ok(()) } else { Err(InvalidSpec { field: field.to_owned(), rule }) }
}
