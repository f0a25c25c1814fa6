//! Containers, and a store that gets their samples late or never.

use std::{collections::BTreeMap, ops::Range};

use serde_json::{Value, json};

use crate::{
    api::capacity::CapacitySpec,
    capacity::Checkpoint,
    engine::{Amount, Millis, Policy, Smoothing, cu_seconds},
    metering::{Details, Meter, MeterAnomalies, MeterAnswer, PodFacts, Reading, Request, Run},
    prometheus::{Answer, Sample, Series},
};

/// Times are seconds after this, which is in the middle of a month.
const START: Millis = 1_800_000_000_000;
pub const GIB: f64 = (1 << 30) as f64;

pub fn at(seconds: i64) -> Millis {
    START + seconds * 1000
}

#[derive(Clone, Debug, Default)]
pub struct Pods(pub Vec<(String, Run)>);

/// Each run is reported as a kubelet would have by `now`.
struct Reported<'a>(&'a Pods, Millis);

impl PodFacts for Reported<'_> {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Interactive
    }

    fn each_run<'a>(&'a self, _: &str, visit: &mut dyn FnMut(&'a str, &'a str, Run)) {
        for (pod, run) in self.0.0.iter().filter(|(_, run)| run.started <= self.1) {
            visit(pod, "c", Run { finished: run.finished.filter(|end| *end <= self.1), ..*run });
        }
    }
}

/// One series, with the time at which each of its samples reaches the store.
#[derive(Clone, Debug)]
pub struct Scraped {
    pub series: Series,
    pub arrivals: Vec<Millis>,
}

impl Scraped {
    /// The samples from `span` arrive only at its end.
    pub fn stall(&mut self, span: Range<i64>) -> &mut Self {
        let span = at(span.start)..at(span.end);
        self.arrivals.iter_mut().filter(|it| span.contains(it)).for_each(|it| *it = span.end);
        self
    }

    fn visible(&self, span: &Range<Millis>, now: Millis) -> Option<Series> {
        let samples = self.series.samples.iter().zip(&self.arrivals);
        let samples = samples.filter(|(it, arrival)| {
            span.start < it.time && it.time <= span.end && **arrival <= now
        });
        let samples: Vec<Sample> = samples.map(|(sample, _)| *sample).collect();
        (!samples.is_empty()).then(|| Series { samples, ..self.series.clone() })
    }
}

/// A Capacity with one meter, in a cluster whose cAdvisor is scraped.
#[derive(Clone)]
pub struct World {
    pub pods: Pods,
    pub scraped: Vec<Scraped>,
    pub node_size: Option<f64>,
    pub checkpoint: Checkpoint,
    pub anomalies: Vec<MeterAnomalies>,
    pub policy: Policy,
    meter: Meter,
    now: i64,
}

impl World {
    pub fn new(preset: &str) -> Self {
        Self::of(json!({"name": "m", "preset": preset}))
    }

    pub fn of(meter: Value) -> Self {
        let spec: CapacitySpec =
            serde_json::from_value(json!({"sku": "F1", "meters": [meter]})).unwrap();
        let policy = spec.policy().unwrap();
        let mut checkpoint = Checkpoint::new(&policy, START);
        checkpoint.metering.set_members(&BTreeMap::from([("a".into(), 0)]), |_| None, START, START);
        let (pods, scraped, anomalies) = Default::default();
        let meter = Meter::from(&spec.meters[0]);
        Self { pods, scraped, node_size: None, checkpoint, anomalies, policy, meter, now: -10 }
    }

    pub fn starting_at(mut self, seconds: i64) -> Self {
        let metering = self.checkpoint.metering;
        self.checkpoint = Checkpoint::new(&self.policy, at(seconds));
        (self.checkpoint.metering, self.now) = (metering, seconds - 10);
        self
    }

    /// It requests so many cores, and as many GiB.
    pub fn run(&mut self, pod: &str, started: i64, finished: Option<i64>, request: f64) {
        let request = Request { cores: request, bytes: request * GIB };
        self.pods
            .0
            .push((pod.into(), Run { started: at(started), finished: finished.map(at), request }));
    }

    /// Adds a series that has an `id`, and whose samples arrive at once.
    pub fn scrape(
        &mut self,
        pod: &str,
        samples: impl IntoIterator<Item = (i64, f64)>,
    ) -> &mut Scraped {
        let samples: Vec<Sample> =
            samples.into_iter().map(|(time, value)| Sample { time: at(time), value }).collect();
        let arrivals = samples.iter().map(|sample| sample.time).collect();
        let (namespace, pod, container) = ("a".into(), pod.into(), "c".into());
        let identity = self.scraped.len() as u64;
        let series = Series {
            namespace,
            pod,
            container,
            identity,
            has_id: true,
            samples,
            ..Series::default()
        };
        self.scraped.push(Scraped { series, arrivals });
        self.scraped.last_mut().unwrap()
    }

    /// Reads every 30 s, as the operator does, and returns all usage so far.
    pub fn until(&mut self, seconds: i64) -> f64 {
        while self.now + 30 <= seconds {
            self.now += 30;
            self.read(at(self.now));
        }
        cu_seconds(self.checkpoint.account.total_usage())
    }

    fn read(&mut self, now: Millis) {
        let closed_until = self.checkpoint.account.closed_until();
        let window = closed_until - self.meter.lookback()..now;
        let visible = self.scraped.iter().filter_map(|it| it.visible(&window, now));
        let (mut details, containers): (Vec<_>, Vec<_>) =
            visible.partition(|it| it.container.is_empty());
        let past = self.checkpoint.metering.past_to_read("m", self.now as usize / 30);
        let is_asked = |it: &&Scraped| past.pods.iter().any(|[_, pod]| *pod == it.series.pod);
        let asked = self.scraped.iter().filter(is_asked);
        details.extend(asked.filter_map(|it| it.visible(&past.time, now)));
        let samples = self.node_size.map(|value| Sample { time: now, value }).into_iter().collect();
        let details = Details::of(vec![Series { samples, ..Series::default() }], details);
        let answer = MeterAnswer::of(Answer::new(containers), details, now);
        let reading = Reading::new(vec![Ok(answer).into()], closed_until, now, &self.policy);
        let meters = std::slice::from_ref(&self.meter);
        let booked =
            self.checkpoint.book(&self.policy, meters, &reading, Reported(&self.pods, now));
        self.anomalies.extend(booked.anomalies.into_iter().map(|(_, it)| it));
    }

    /// Goes on from the stored checkpoint.
    pub fn fail_over(&mut self) {
        self.checkpoint = Checkpoint::decode(&self.checkpoint.encode("c").unwrap().0).unwrap();
    }

    /// All usage in the totals, and the part of it that was charged by request.
    pub fn billed(&self) -> (Amount, Amount) {
        let parts = || self.checkpoint.unarchived.iter().chain([&self.checkpoint.totals]);
        let usage = parts().flat_map(|it| it.usage.values().flatten()).sum();
        (usage, parts().flat_map(|it| it.by_request.values()).sum())
    }

    pub fn dropped_samples(&self) -> usize {
        self.anomalies.iter().map(|it| it.dropped_samples).sum()
    }
}
