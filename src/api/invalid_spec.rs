//! The API server refuses a bad spec first. Files for `simulate` and `gateway` have not been through it.

#[derive(Debug, thiserror::Error)]
#[error("spec.{field} must be {rule}")]
pub struct InvalidSpec {
    field: String,
    rule: &'static str,
}

pub(super) fn require(holds: bool, field: &str, rule: &'static str) -> Result<(), InvalidSpec> {
    if holds { Ok(()) } else { Err(InvalidSpec { field: field.to_owned(), rule }) }
}
