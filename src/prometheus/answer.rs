//! Reads Prometheus' JSON, keeping only the labels that Overdraft needs.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, de};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Error;
use crate::engine::Millis;

/// Sorted by namespace. A series that was scraped twice is here once, with the samples of both.
#[derive(Debug, Default)]
pub struct Answer(Vec<Series>);

/// A label that is missing is empty.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub namespace: Box<str>,
    pub pod: Box<str>,
    pub container: Box<str>,
    pub node: Box<str>,
    /// The same for every scrape of one series. Checkpoints store it, so it must never change.
    pub identity: u64,
    /// From the kubelet's `/metrics/resource`, which repeats cAdvisor's CPU with fewer labels.
    pub is_second_source: bool,
    /// In order of time.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub time: Millis,
    pub value: f64,
}

impl Answer {
    pub fn new(mut series: Vec<Series>) -> Self {
        if !series.iter().all(|series| series.is_second_source) {
            series.retain(|series| !series.is_second_source);
        }
        series.sort_unstable_by(|a, b| (&a.namespace, a.identity).cmp(&(&b.namespace, b.identity)));
        series.dedup_by(|twin, kept| {
            let same = twin.identity == kept.identity;
            if same {
                kept.samples.append(&mut twin.samples);
                kept.samples.sort_by(|a, b| a.time.cmp(&b.time).then(b.value.total_cmp(&a.value)));
                kept.samples.dedup_by_key(|sample| sample.time);
            }
            same
        });
        Self(series)
    }

    pub fn series(&self) -> &[Series] {
        &self.0
    }

    pub fn in_namespace(&self, namespace: &str) -> &[Series] {
        let from = &self.0[self.0.partition_point(|series| *series.namespace < *namespace)..];
        &from[..from.partition_point(|series| *series.namespace == *namespace)]
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    status: String,
    data: Option<Data>,
    #[serde(default)]
    error_type: String,
    #[serde(default)]
    error: String,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics' way to say so.
    #[serde(default)]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Option<Vec<Entry>>,
}

struct Entry(Series);

/// Reads a body as it arrives. Its series are taken out one by one, so that only they are kept, and
/// what is left to parse at the end is the envelope around an empty list.
#[derive(Default)]
pub(super) struct Parser {
    series: Vec<Series>,
    /// The envelope so far, and from `list_start` on, whatever has not been taken out.
    text: Vec<u8>,
    list_start: Option<usize>,
    /// A series that came in part is not tried again until this much is waiting.
    retry_at: usize,
}

impl Parser {
    pub fn feed(&mut self, chunk: &[u8]) {
        self.text.extend_from_slice(chunk);
        if self.text.len() >= self.retry_at {
            self.take_series();
            self.retry_at = 2 * self.text.len();
        }
    }

    pub fn series_so_far(&self) -> usize {
        self.series.len()
    }

    fn take_series(&mut self) {
        const LIST: &[u8] = br#""result":["#;
        let find =
            || Some(self.text.windows(LIST.len()).position(|text| text == LIST)? + LIST.len());
        self.list_start = self.list_start.or_else(find);
        let Some(start) = self.list_start else { return };
        let mut end = start;
        loop {
            let from =
                end + self.text[end..].iter().take_while(|byte| b", \r\n".contains(byte)).count();
            let mut entries = serde_json::Deserializer::from_slice(&self.text[from..]).into_iter();
            let Some(Ok(Entry(series))) = entries.next() else { break };
            self.series.push(series);
            end = from + entries.byte_offset();
        }
        self.text.drain(start..end);
    }

    /// `None` if the body is not in Prometheus' format at all.
    pub fn finish(mut self) -> Option<Result<Answer, Error>> {
        self.take_series();
        conclude(std::str::from_utf8(&self.text).ok()?, self.series)
    }
}

fn conclude(text: &str, mut series: Vec<Series>) -> Option<Result<Answer, Error>> {
    let envelope: Envelope = match serde_json::from_str(text) {
        Ok(envelope) => envelope,
        Err(_) if text.contains(r#""resultType":"s"#) => {
            return Some(Err(Error::BadQuery("it gives a scalar or a string, not series".into())));
        }
        Err(_) => return None,
    };
    // Since 2.48, Prometheus also remarks on the style of a query in its warnings.
    let warning = envelope.warnings.into_iter().flatten().find(|text| !text.starts_with("PromQL "));
    Some(match (envelope.status.as_str(), warning) {
        ("success", Some(warning)) => Err(Error::Partial(warning)),
        ("success", None) if envelope.is_partial => Err(Error::Partial("isPartial is set".into())),
        ("success", None) => {
            series.extend(envelope.data?.result.into_iter().flatten().map(|entry| entry.0));
            Ok(Answer::new(series))
        }
        ("error", _) if envelope.error_type == "bad_data" => Err(Error::BadQuery(envelope.error)),
        ("error", _) => Err(Error::Failed(envelope.error)),
        _ => return None,
    })
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Wire {
            metric: Labelled,
            #[serde(default)]
            values: Vec<Sample>,
            value: Option<Sample>,
        }

        let Wire { metric: Labelled(series), values: mut samples, value } =
            Wire::deserialize(deserializer)?;
        samples.extend(value);
        samples.shrink_to_fit();
        Ok(Self(Series { samples, ..series }))
    }
}

impl<'de> Deserialize<'de> for Sample {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (seconds, value) = <(f64, &str)>::deserialize(deserializer)?;
        let value = value.parse().map_err(de::Error::custom)?;
        Ok(Self { time: (seconds * 1000.0).round() as Millis, value })
    }
}

/// A series with its labels read, and no samples yet.
struct Labelled(Series);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Labelled {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Labels;

        impl<'de> de::Visitor<'de> for Labels {
            type Value = Labelled;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of labels")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Labelled, A::Error> {
                let mut labels = Vec::with_capacity(16);
                while let Some((Text(name), Text(value))) = map.next_entry()? {
                    labels.push((name, value));
                }
                Ok(Labelled(series_of(&labels)))
            }
        }

        deserializer.deserialize_map(Labels)
    }
}

fn series_of(labels: &[(Cow<str>, Cow<str>)]) -> Series {
    let get =
        |wanted| labels.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
    let is_container_cpu = get("__name__") == "container_cpu_usage_seconds_total";
    let (job, has_instance) = (get("job"), !get("instance").is_empty());
    let identifies = |name: &str, value: &str| match name {
        // Scrape configurations of the kubelet agree on nothing else.
        _ if is_container_cpu => matches!(name, "namespace" | "pod" | "container" | "id" | "cpu"),
        "prometheus" | "prometheus_replica" | "__replica__" | "metrics_path" => false,
        // Without an instance, as from a Pushgateway or a sum, the job is what tells series apart.
        "job" => !has_instance,
        "service" => !has_instance || value != job,
        _ => true,
    };
    let identity = labels
        .iter()
        .filter(|(name, value)| identifies(name, value))
        .map(|(name, value)| xxh3_64_with_seed(value.as_bytes(), xxh3_64(name.as_bytes())))
        .fold(0, u64::wrapping_add);
    Series {
        namespace: get("namespace").into(),
        pod: get("pod").into(),
        container: get("container").into(),
        node: get("node").into(),
        identity,
        is_second_source: is_container_cpu && get("cpu").is_empty() && get("id").is_empty(),
        samples: Vec::new(),
    }
}
