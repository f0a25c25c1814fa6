//! The `overdraft_*` metrics of one process.

use std::collections::HashMap;

use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, TextEncoder, core::Collector,
};

pub use prometheus::Error;

const PREFIX: &str = "overdraft";

#[derive(Clone, Default)]
pub struct Registry(prometheus::Registry);

impl Registry {
    pub fn counter(&self, name: &str, help: &str, labels: &[&str]) -> Result<CounterVec, Error> {
        self.add(CounterVec::new(Opts::new(name, help).namespace(PREFIX), labels)?)
    }

    pub fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec, Error> {
        self.add(GaugeVec::new(Opts::new(name, help).namespace(PREFIX), labels)?)
    }

    pub fn histogram(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        buckets: &[f64],
    ) -> Result<HistogramVec, Error> {
        let options = HistogramOpts::new(name, help).namespace(PREFIX).buckets(buckets.to_vec());
        self.add(HistogramVec::new(options, labels)?)
    }

    pub fn add<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C, Error> {
        self.0.register(Box::new(collector.clone()))?;
        Ok(collector)
    }

    pub fn render(&self) -> Result<String, Error> {
        TextEncoder::new().encode_to_string(&self.0.gather())
    }
}

/// Drops each series whose value of `label` is not one to `keep`.
pub fn retain(counter: &CounterVec, label: &str, keep: impl Fn(&str) -> bool) {
    for series in counter.collect().iter().flat_map(|family| family.get_metric()) {
        let labels: HashMap<&str, &str> =
            series.get_label().iter().map(|pair| (pair.name(), pair.value())).collect();
        if labels.get(label).is_some_and(|value| !keep(value)) {
            // It fails only if the series has gone already.
            let _ = counter.remove(&labels);
        }
    }
}
