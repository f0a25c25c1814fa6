//! Usage from Prometheus, read by the operator's own meters as if it were catching up.

mod ends;
mod owners;
mod reservations;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use futures::future::try_join_all;

use self::{owners::Owners, reservations::Reservations};
use super::usage::{Names, Usage, UsageFlow};
use crate::{
    api::capacity::{CapacitySpec, ClassRule, is_namespace, matches_any, may_join},
    engine::{Account, Amount, Class, Millis, Policy, Smoothing, cu_seconds},
    metering::{
        Batch, Meter, MeterError, MeterReader, MeterReading, Metering, Reading, SeriesUsage,
    },
    prometheus::{self, Client, Query},
    report::{
        figures::{number, percent_of, rounded},
        simulation::Coverage,
    },
};

/// The operator's default for how long samples may take to arrive.
const SETTLE: Millis = 120_000;
/// Owners and namespaces are asked for this much time at once.
const STRETCH: Millis = 6 * 3_600_000;
/// Owners are read this far around a stretch, because the meters look beyond what they close.
const MARGIN: Millis = 900_000;

pub struct History<'a> {
    pub client: Arc<Client>,
    pub spec: &'a CapacitySpec,
    pub policy: &'a Policy,
    /// `*` stands for any run of characters.
    pub namespaces: &'a [String],
    pub period: Range<Millis>,
    pub now: Millis,
    /// Called with how much of the period has been read.
    pub progress: &'a dyn Fn(Millis),
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error(transparent)]
    Prometheus(#[from] prometheus::Error),
    #[error(transparent)]
    Meter(#[from] MeterError),
    #[error(
        "Prometheus has no usage for the namespaces {0:?} in that period; check their names, and \
         that it keeps the series of the meters (cAdvisor's, by default) for that long"
    )]
    NoUsage(Vec<String>),
    #[error(
        "the history of what pods reserve comes from kube-state-metrics, and Prometheus has none of \
         its series in that period; scrape it, or meter CpuUsage"
    )]
    NoReservations,
}

/// What has been read so far.
#[derive(Default)]
struct Collected {
    flows: Vec<UsageFlow>,
    workspaces: Names,
    /// Of the open timepoint, by workspace and whether it is smoothed as Interactive.
    open: BTreeMap<(u32, bool), Amount>,
    timepoints_with_data: Millis,
    total: Amount,
    without_class: Amount,
    late: Amount,
    dropped_samples: usize,
    reservations: Reservations,
}

impl History<'_> {
    pub async fn read(&self) -> Result<Usage, HistoryError> {
        let meters: Vec<Meter> = self.spec.meters.iter().map(Meter::from).collect();
        let namespaces = self.members(&meters).await?;
        let mut collected = Collected::default();
        if !namespaces.is_empty() {
            let narrowed = meters.into_iter().map(|meter| meter.narrowed_to(&namespaces));
            let meters = narrowed.collect::<Result<Vec<_>, _>>()?;
            self.catch_up(&meters, &namespaces, &mut collected).await?;
        }
        self.usage(collected)
    }

    /// The names that are given in full, and those with series that a pattern matches.
    async fn members(&self, meters: &[Meter]) -> Result<Vec<String>, prometheus::Error> {
        let mut names: BTreeSet<String> = self.namespaces.iter().cloned().collect();
        if names.iter().any(|name| name.contains('*')) {
            for from in self.period.clone().step_by(STRETCH as usize) {
                let to = (from + STRETCH).min(self.period.end);
                // A series answers until it goes stale, so these steps miss only the briefest.
                let step = ((to - from) / 360).max(1000);
                for meter in meters {
                    let expression = meter.count_by_namespace();
                    let answer = self.client.query(Query::Range { expression, from, to, step });
                    let answer = answer.await?;
                    let found = answer.series().iter().map(|series| series.namespace.to_string());
                    names.extend(found.filter(|name| matches_any(self.namespaces, name)));
                }
            }
        }
        Ok(names.into_iter().filter(|name| is_namespace(name) && may_join(name)).collect())
    }

    async fn catch_up(
        &self,
        meters: &[Meter],
        namespaces: &[String],
        collected: &mut Collected,
    ) -> Result<(), HistoryError> {
        let Range { start, end } = self.period;
        let timepoint = self.policy.timepoint;
        // The meters book into an account; what it makes of the usage is for the replay to find.
        let mut account = Account::new(self.policy, start);
        let mut metering = Metering::default();
        let members = namespaces.iter().map(|name| (name.clone(), start)).collect();
        metering.set_members(&members, |_| None, account.closed_until(), start);

        // Having answered at the start, Prometheus is not waited for as if it had just come back.
        let reader =
            |it: &Meter| MeterReader::new(self.client.clone(), it.clone(), timepoint, SETTLE);
        let mut readers: Vec<MeterReader> = meters.iter().map(reader).collect();
        let mut read = async |closed_until, now| {
            let reads = meters.iter().zip(&mut readers).map(async |(meter, reader)| {
                if !meter.asks_prometheus() {
                    return Ok(MeterReading::NotAsked);
                }
                let read = reader.read(namespaces, closed_until, now).await;
                let named = |error| MeterError { meter: meter.name.clone(), error };
                read.map(MeterReading::Answered).map_err(named)
            });
            let answers = try_join_all(reads).await;
            answers.map(|answers| Reading::new(answers, closed_until, now, self.policy))
        };
        read(account.closed_until(), start).await?;

        // Labels are not in Prometheus, and a selector must not match for the lack of them.
        let by_kind = self.spec.classes.iter().filter(|rule| rule.selector.is_none());
        let rules: Vec<ClassRule> = by_kind.cloned().collect();
        let mut owners = Owners::new(&rules, namespaces);
        let mut owners_until = Millis::MIN;
        let now = self.now.min(end + SETTLE);
        while account.closed_until() + timepoint <= end {
            let before = account.closed_until();
            (self.progress)((before - start).max(0));
            if before >= owners_until {
                owners_until = before + STRETCH;
                let to = now.min(owners_until + timepoint + MARGIN);
                owners.load(&self.client, before - MARGIN, to).await?;
            }
            let unwatched = collected.reservations.read(self, namespaces, before).await?;
            let reading = Reading { unwatched, ..read(before, now).await? };
            let mut batch = Batch::new(meters, &reading, &mut metering, &owners);
            while account.closed_until() < owners_until.min(end - timepoint + 1) {
                let record = |usage: SeriesUsage<'_>| {
                    collected.add(usage, self.has_class(usage, &owners));
                };
                let Some(closed) = batch.close_next(&mut account, self.policy, record) else {
                    break;
                };
                collected.close(closed.end - timepoint);
            }
            for (_, anomalies) in batch.finish(account.closed_until()) {
                collected.dropped_samples += anomalies.dropped_samples;
            }
            if account.closed_until() == before {
                // The samples end here, or the next have not arrived yet.
                break;
            }
        }
        Ok(())
    }

    fn has_class(&self, usage: SeriesUsage<'_>, owners: &Owners<'_>) -> bool {
        owners.kind(usage.namespace, usage.pod).is_some()
            || self.spec.meters.iter().any(|it| it.name == usage.meter && it.smooth_as.is_some())
    }

    fn usage(&self, collected: Collected) -> Result<Usage, HistoryError> {
        let (Some(first), Some(last)) = (collected.flows.first(), collected.flows.last()) else {
            if collected.reservations.are_absent(self.spec) {
                return Err(HistoryError::NoReservations);
            }
            return Err(HistoryError::NoUsage(self.namespaces.to_vec()));
        };
        let [start, end] = [self.period.start, self.period.end];
        let asked = self.policy.timepoint_start(end) - self.policy.timepoint_start(start);
        let with_data = collected.timepoints_with_data * self.policy.timepoint;
        let percent = |part, whole| rounded(percent_of(part, whole));
        let coverage = Coverage {
            period_with_data_percent: percent(with_data as f64, asked as f64),
            usage_without_class_percent: percent(
                collected.without_class as f64,
                collected.total as f64,
            ),
        };
        Ok(Usage {
            period: first.start..last.end(),
            judged: false,
            caveats: self.caveats(&collected, coverage),
            coverage: Some(coverage),
            flows: collected.flows,
            workspaces: collected.workspaces.into_list(),
            users: Vec::new(),
        })
    }

    fn caveats(&self, collected: &Collected, coverage: Coverage) -> Vec<String> {
        let mut caveats = vec![format!(
            "{} % of the period had data, and {} % of the usage had no class from kube_pod_owner.",
            number(coverage.period_with_data_percent),
            number(coverage.usage_without_class_percent),
        )];
        if self.spec.meters.iter().any(|it| Meter::from(it).from_cadvisor) {
            caveats.push(
                "Containers that ended before their second scrape are mostly missing: the operator \
                 would charge them by request."
                    .into(),
            );
        }
        let idle = |name: &&String| !name.contains('*') && !collected.workspaces.contains(name);
        let idle: Vec<_> = self.namespaces.iter().filter(idle).collect();
        if !idle.is_empty() {
            caveats.push(format!("There was no usage in {idle:?}."));
        }
        if self.spec.classes.iter().any(|rule| rule.selector.is_some()) {
            caveats
                .push("Class rules with a selector were skipped: pods' labels are unknown.".into());
        }
        caveats.extend(collected.reservations.caveats());
        if collected.late > 0 {
            let hours = number(cu_seconds(collected.late) / 3600.0);
            caveats.push(format!(
                "{hours} CU-hours fell in gaps of single series, and are left out: the operator \
                 would bill them, but make no debt."
            ));
        }
        if collected.dropped_samples > 0 {
            let count = collected.dropped_samples;
            caveats.push(format!("Samples dropped as NaN, negative or impossible: {count}."));
        }
        caveats
    }
}

impl Collected {
    fn add(&mut self, usage: SeriesUsage<'_>, has_class: bool) {
        let amount = usage.amount - usage.late;
        let workspace = self.workspaces.number(usage.namespace);
        let is_interactive = usage.smoothing == Smoothing::Interactive;
        *self.open.entry((workspace, is_interactive)).or_default() += amount;
        self.total += amount;
        self.without_class += if has_class { 0 } else { amount };
        self.late += usage.late;
    }

    fn close(&mut self, start: Millis) {
        self.timepoints_with_data += Millis::from(!self.open.is_empty());
        for ((workspace, is_interactive), amount) in std::mem::take(&mut self.open) {
            self.flows.push(UsageFlow {
                start,
                duration: 0,
                micro_cu_seconds: amount.try_into().unwrap_or(u64::MAX),
                workspace,
                user: 0,
                class: if is_interactive { Class::Interactive } else { Class::Background },
            });
        }
    }
}
