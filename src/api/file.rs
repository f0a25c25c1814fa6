//! Reads a resource from a file that a person wrote.

use serde::de::{DeserializeOwned, Error};

/// In a file, an unknown field in the spec is a mistake. In the cluster it is a newer release's,
/// which is why the types themselves ignore it.
pub fn from_yaml<T: DeserializeOwned>(text: &[u8]) -> Result<T, serde_saphyr::Error> {
    let mut first_unknown = None;
    let note = |path: serde_ignored::Path| {
        // `?` stands for a step into an `Option`.
        let path = path.to_string().replace(".?", "");
        if let Some((parent, field)) = path.rsplit_once('.').filter(|_| path.starts_with("spec.")) {
            // The parser gives its present position to an error of this kind.
            let position = serde_saphyr::Error::unknown_field(field, &[]).location();
            let line = position.map(|it| format!(" at line {}", it.line())).unwrap_or_default();
            first_unknown.get_or_insert(format!("unknown field `{field}` in {parent}{line}"));
        }
    };
    let parsed = serde_saphyr::with_deserializer_from_slice(text, |yaml| {
        serde_ignored::deserialize(yaml, note)
    })?;
    first_unknown.map_or(Ok(parsed), |message| Err(Error::custom(message)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Capacity;

    #[test]
    fn an_unknown_field_is_named_with_its_line_but_only_in_the_spec() {
        let text = "metadata: {name: a, future: 1}
spec:
  sku: F2
  autoscale:
    maxSku: F4
    hold:
      a: 1
      b: 2
  mode: Audit";
        let error = from_yaml::<Capacity>(text.as_bytes()).unwrap_err();
        assert_eq!(
            error.without_snippet().to_string(),
            "unknown field `hold` in spec.autoscale at line 6"
        );
    }
}
