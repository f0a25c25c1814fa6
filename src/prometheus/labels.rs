//! What a series' labels say: whose it is, and which series it is.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, de};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Series;

/// Where Prometheus keeps a series' own `namespace`, when its scrape adds another.
pub const EXPORTED_NAMESPACE: &str = "exported_namespace";

/// The labels that name a series' namespace, pod and user.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LabelNames {
    pub namespace: String,
    pub pod: String,
    pub user: Option<String>,
}

pub(super) struct SeriesLabels<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl SeriesLabels<'_> {
    /// Empty if there is no such label.
    pub fn get(&self, wanted: &str) -> &str {
        self.0.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    fn is_container_cpu(&self) -> bool {
        self.get("__name__") == "container_cpu_usage_seconds_total"
    }

    /// The labels that are the same in every scrape of the series.
    pub fn identifying(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_container_cpu = self.is_container_cpu();
        let (job, has_instance) = (self.get("job"), !self.get("instance").is_empty());
        let all = self.0.iter().map(|(name, value)| (&**name, &**value));
        all.filter(move |&(name, value)| match name {
            // Scrape configurations of the kubelet agree on nothing else.
            _ if is_container_cpu => {
                matches!(name, "namespace" | "pod" | "container" | "id" | "cpu")
            }
            "prometheus" | "prometheus_replica" | "__replica__" | "metrics_path" => false,
            // Without an instance, as from a Pushgateway or a sum, the job is what tells series apart.
            "job" => !has_instance,
            "service" => !has_instance || value != job,
            _ => true,
        })
    }

    /// With no samples yet.
    pub fn to_series(&self, names: Option<&LabelNames>) -> Series {
        let hash = |(name, value): (&str, &str)| {
            xxh3_64_with_seed(value.as_bytes(), xxh3_64(name.as_bytes()))
        };
        let exported = self.get(EXPORTED_NAMESPACE);
        Series {
            namespace: self.get(names.map_or("namespace", |it| &it.namespace)).into(),
            pod: self.get(names.map_or("pod", |it| &it.pod)).into(),
            container: self.get("container").into(),
            node: self.get("node").into(),
            user: names.and_then(|it| it.user.as_ref()).map_or("", |name| self.get(name)).into(),
            identity: self.identifying().map(hash).fold(0, u64::wrapping_add),
            has_id: !self.get("id").is_empty(),
            is_second_source: self.is_container_cpu()
                && self.get("cpu").is_empty()
                && self.get("id").is_empty(),
            has_exporters_namespace: !exported.is_empty() && exported != self.get("namespace"),
            samples: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for SeriesLabels<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs;

        impl<'de> de::Visitor<'de> for Pairs {
            type Value = SeriesLabels<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of labels")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut labels = Vec::with_capacity(16);
                while let Some((Text(name), Text(value))) = map.next_entry()? {
                    labels.push((name, value));
                }
                Ok(SeriesLabels(labels))
            }
        }

        deserializer.deserialize_map(Pairs)
    }
}
