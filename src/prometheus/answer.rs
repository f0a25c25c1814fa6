//! Reads Prometheus' JSON, keeping only the labels that Overdraft needs.

use serde::{Deserialize, Deserializer, de};

use super::{
    Error,
    labels::{LabelNames, SeriesLabels},
    scraped_twice::{ScrapedTwice, Scrapes},
};
use crate::engine::Millis;

/// Sorted by namespace. A series that was scraped twice is here once, with the samples of both.
#[derive(Debug, Default)]
pub struct Answer {
    series: Vec<Series>,
    /// Looked for only if the caller gave the names of the labels.
    pub scraped_twice: Vec<ScrapedTwice>,
}

/// A label that is missing is empty.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub namespace: Box<str>,
    pub pod: Box<str>,
    pub container: Box<str>,
    pub node: Box<str>,
    pub user: Box<str>,
    /// The same for every scrape of one series. Checkpoints store it, so it must never change.
    pub identity: u64,
    /// cAdvisor's `id` is new for each run of a container. Some scrape configurations drop it.
    pub has_id: bool,
    /// From the kubelet's `/metrics/resource`, which repeats cAdvisor's CPU with fewer labels.
    pub is_second_source: bool,
    /// Its scrape has replaced the `namespace` that it came with by the exporter's.
    pub has_exporters_namespace: bool,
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
        Self { series, scraped_twice: Vec::new() }
    }

    pub fn series(&self) -> &[Series] {
        &self.series
    }

    pub fn in_namespace(&self, namespace: &str) -> &[Series] {
        let from =
            &self.series[self.series.partition_point(|series| *series.namespace < *namespace)..];
        &from[..from.partition_point(|series| *series.namespace == *namespace)]
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    status: String,
    #[serde(borrow)]
    data: Option<Data<'a>>,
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
struct Data<'a> {
    #[serde(borrow)]
    result: Option<Vec<Entry<'a>>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    metric: SeriesLabels<'a>,
    #[serde(default)]
    values: Vec<Sample>,
    value: Option<Sample>,
}

/// The series that have been read.
#[derive(Default)]
struct Collected {
    series: Vec<Series>,
    names: Option<LabelNames>,
    scrapes: Scrapes,
}

impl Collected {
    fn add(&mut self, Entry { metric, values: mut samples, value }: Entry) {
        samples.extend(value);
        samples.shrink_to_fit();
        let series = Series { samples, ..metric.to_series(self.names.as_ref()) };
        if self.names.is_some() {
            self.scrapes.add(&metric, &series);
        }
        self.series.push(series);
    }
}

/// Reads a body as it arrives. Its series are taken out one by one, so that only they are kept, and
/// what is left to parse at the end is the envelope around an empty list.
#[derive(Default)]
pub(super) struct Parser {
    collected: Collected,
    /// The envelope so far, and from `list_start` on, whatever has not been taken out.
    text: Vec<u8>,
    list_start: Option<usize>,
    /// A series that came in part is not tried again until this much is waiting.
    retry_at: usize,
}

impl Parser {
    pub fn new(names: Option<LabelNames>) -> Self {
        Self { collected: Collected { names, ..Collected::default() }, ..Self::default() }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        self.text.extend_from_slice(chunk);
        if self.text.len() >= self.retry_at {
            self.take_series();
            self.retry_at = 2 * self.text.len();
        }
    }

    pub fn series_so_far(&self) -> usize {
        self.collected.series.len()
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
            let Some(Ok(entry)) = entries.next() else { break };
            self.collected.add(entry);
            end = from + entries.byte_offset();
        }
        self.text.drain(start..end);
    }

    /// `None` if the body is not in Prometheus' format at all.
    pub fn finish(mut self) -> Option<Result<Answer, Error>> {
        self.take_series();
        conclude(std::str::from_utf8(&self.text).ok()?, self.collected)
    }
}

fn conclude(text: &str, mut collected: Collected) -> Option<Result<Answer, Error>> {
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
            envelope.data?.result.into_iter().flatten().for_each(|entry| collected.add(entry));
            Ok(Answer { scraped_twice: collected.scrapes.twice(), ..Answer::new(collected.series) })
        }
        ("error", _) if envelope.error_type == "bad_data" => Err(Error::BadQuery(envelope.error)),
        ("error", _) => Err(Error::Failed(envelope.error)),
        _ => return None,
    })
}

impl<'de> Deserialize<'de> for Sample {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (seconds, value) = <(f64, &str)>::deserialize(deserializer)?;
        let value = value.parse().map_err(de::Error::custom)?;
        Ok(Self { time: (seconds * 1000.0).round() as Millis, value })
    }
}
