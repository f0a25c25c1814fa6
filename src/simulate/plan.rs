//! Searches for the cheapest setting that would never have throttled.

use std::iter::successors;

use serde_json::{Value, json};

use super::{Replay, Usage, summarize};
use crate::{
    api::{Capacity, InvalidSpec, capacity::CapacitySpec},
    engine::{Millis, Sku},
    report::{
        figures::rounded,
        simulation::{Setting, SizingPlan, Trial},
    },
};

/// How many sizes are shown below the smallest that needs no autoscale.
const SMALLER_SIZES: usize = 12;

pub struct Search<'a> {
    pub usage: &'a Usage,
    /// Every setting but the sizes. Its `maxSku`, if it has one, is not exceeded by autoscale.
    pub spec: &'a CapacitySpec,
    pub tail: Millis,
    /// What a CU-hour of autoscale costs, in CU-hours of the base. `None` rules autoscale out.
    pub autoscale_price: Option<f64>,
    /// Called before each run.
    pub progress: &'a dyn Fn(Setting),
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Spec(#[from] InvalidSpec),
    #[error("even {0} would throttle this usage; if its values are not in CU, give --scale")]
    BeyondEverySize(Sku),
}

impl Search<'_> {
    pub fn run(&self) -> Result<SizingPlan, PlanError> {
        let enough = self.smallest_without_autoscale()?;
        let fixed = self.trial(Setting::fixed(enough))?;
        let mut trials = vec![fixed.clone()];
        let mut scaling = Vec::new();
        let shown = sizes_below(enough);
        for &units in &shown {
            trials.push(self.trial(Setting::fixed(units))?);
            scaling.extend(self.with_autoscale(Setting::fixed(units))?);
        }
        // Autoscale's steps start from the base, so a larger base may cost more or less. Bases are
        // tried until the base alone costs more than a setting that never throttles.
        let hours = fixed.summary.minutes() / 60.0;
        let bases = successors(Some(1), |units| Some(units + 1 + units / 32));
        for units in bases.take_while(|units| *units < enough).filter(|it| !shown.contains(it)) {
            let base_cost = f64::from(units) * hours;
            if scaling.iter().any(|it| !it.throttles() && it.cost_cu_hours <= base_cost) {
                break;
            }
            scaling.extend(self.with_autoscale(Setting::fixed(units))?);
        }
        let cheapest = self.cheapest(&mut scaling, &fixed)?;
        let next_smaller = cheapest.setting.next_smaller().map(|it| self.trial(it)).transpose()?;

        scaling.retain(|trial| shown.contains(&trial.setting.sku.units()));
        trials.extend(scaling.into_iter().chain([cheapest.clone()]).chain(next_smaller.clone()));
        trials.sort_by_key(|trial| trial.setting);
        trials.dedup_by_key(|trial| trial.setting);
        Ok(SizingPlan { trials, cheapest, cheapest_without_autoscale: fixed, next_smaller })
    }

    /// A larger size can throttle where a smaller does not, because it smooths a burst over less
    /// time. So this counts up rather than halves: by one to F128, and by under 1 % beyond.
    fn smallest_without_autoscale(&self) -> Result<u32, PlanError> {
        let largest = Sku::new(u64::MAX);
        let (mut too_small, mut units) = (0, 1);
        while self.throttles(Setting::fixed(units))? {
            if units == largest.units() {
                return Err(PlanError::BeyondEverySize(largest));
            }
            (too_small, units) = (units, largest.units().min(units + 1 + units / 128));
        }
        self.threshold(too_small, units, Setting::fixed)
    }

    /// Tries `base` with autoscale, up to the `maxSku` of the spec or else without a bound.
    fn with_autoscale(&self, base: Setting) -> Result<Option<Trial>, PlanError> {
        let ceiling = self.spec.autoscale.as_ref().map_or(u32::MAX, |it| it.max_sku.units());
        if self.autoscale_price.is_none() || ceiling <= base.sku.units() {
            return Ok(None);
        }
        // Sizes that autoscale never reached make no difference to the run.
        let mut trial = self.trial(base.up_to(ceiling))?;
        trial.setting = base.up_to(trial.summary.peak.sku.units());
        Ok(Some(trial))
    }

    /// Lowers the `maxSku` of the cheapest as far as it will go. That changes its cost a little,
    /// so another may take its place and be lowered in turn.
    fn cheapest(&self, scaling: &mut [Trial], fixed: &Trial) -> Result<Trial, PlanError> {
        let mut lowered = Vec::new();
        loop {
            let cheaper = scaling
                .iter_mut()
                .filter(|trial| !trial.throttles() && trial.cost_cu_hours < fixed.cost_cu_hours);
            let Some(best) = cheaper.min_by(|a, b| a.cost_cu_hours.total_cmp(&b.cost_cu_hours))
            else {
                return Ok(fixed.clone());
            };
            let Setting { sku, max_sku } = best.setting;
            if lowered.contains(&sku) {
                return Ok(best.clone());
            }
            let setting = |units| Setting::fixed(sku.units()).up_to(units);
            let max = self.threshold(sku.units(), max_sku.unwrap_or(sku).units(), setting)?;
            *best = self.trial(setting(max))?;
            lowered.push(sku);
        }
    }

    /// A size up to `enough` that never throttles, while the one below it does.
    fn threshold(
        &self,
        mut too_small: u32,
        mut enough: u32,
        setting: impl Fn(u32) -> Setting,
    ) -> Result<u32, PlanError> {
        while enough - too_small > 1 {
            let middle = too_small.midpoint(enough);
            if self.throttles(setting(middle))? { too_small = middle } else { enough = middle }
        }
        Ok(enough)
    }

    /// Stops at the first throttled timepoint, which for most sizes comes early.
    fn throttles(&self, setting: Setting) -> Result<bool, PlanError> {
        (self.progress)(setting);
        let policy = setting.applied_to(self.spec).policy()?;
        Ok(Replay::new(self.usage, &policy, self.tail).any(|it| it.throttled_by.is_some()))
    }

    fn trial(&self, setting: Setting) -> Result<Trial, PlanError> {
        (self.progress)(setting);
        let policy = setting.applied_to(self.spec).policy()?;
        let summary = summarize(Replay::new(self.usage, &policy, self.tail), |_| {});
        let billed = summary.billed_cu_hours;
        let cost = billed.base + billed.autoscale * self.autoscale_price.unwrap_or(1.0);
        Ok(Trial { setting, cost_cu_hours: rounded(cost), summary })
    }
}

/// The Capacity at its cheapest setting, without the fields that are at their defaults.
pub fn manifest(
    capacity: &Capacity,
    plan: &SizingPlan,
    usage: &Usage,
) -> Result<Value, serde_json::Error> {
    let mut spec = plan.cheapest.setting.applied_to(&capacity.spec);
    if spec.namespaces.is_empty() && spec.namespace_selector.is_none() {
        spec.namespaces = usage.namespaces();
    }
    let defaults = serde_json::to_value(CapacitySpec::new(spec.sku))?;
    let mut spec = serde_json::to_value(spec)?;
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|name, value| name == "sku" || defaults[name] != *value);
    }
    Ok(json!({
        "apiVersion": <Capacity as kube::Resource>::api_version(&()),
        "kind": "Capacity",
        "metadata": {"name": capacity.metadata.name.as_deref().unwrap_or("planned")},
        "spec": spec,
    }))
}

/// One less, and then down through the round sizes: … 24, 16, 12, 8, 6, 4, 3, 2, 1.
fn sizes_below(enough: u32) -> Vec<u32> {
    let round = (0..30).rev().flat_map(|power| [(3 << power) / 2, 1 << power]);
    let mut sizes: Vec<_> = [enough - 1].into_iter().chain(round).collect();
    sizes.retain(|units| (1..enough).contains(units));
    sizes.dedup();
    sizes.truncate(SMALLER_SIZES);
    sizes
}
