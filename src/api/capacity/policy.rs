//! From a spec to the engine's policy.

use std::collections::BTreeSet;

use super::spec::{CapacitySpec, Mode};
use crate::{
    api::{Duration, InvalidSpec, invalid_spec::require},
    engine::{Amount, AutoscalePolicy, MAX_WINDOW, Policy, SurgePolicy, WorkspaceLimit, amount_of},
};

impl CapacitySpec {
    pub fn policy(&self) -> Result<Policy, InvalidSpec> {
        self.validate()?;
        let (smoothing, throttling) = (&self.smoothing, &self.throttling);
        Ok(Policy {
            sku: self.sku,
            timepoint: self.timepoint.millis(),
            audit: self.mode == Mode::Audit,
            interactive_min: self.window(smoothing.interactive_min, "smoothing.interactiveMin")?,
            interactive_max: self.window(smoothing.interactive_max, "smoothing.interactiveMax")?,
            background: self.window(smoothing.background, "smoothing.background")?,
            windows: [
                self.window(
                    throttling.interactive_delay_after,
                    "throttling.interactiveDelayAfter",
                )?,
                self.window(
                    throttling.interactive_rejection_after,
                    "throttling.interactiveRejectionAfter",
                )?,
                self.window(
                    throttling.background_rejection_after,
                    "throttling.backgroundRejectionAfter",
                )?,
            ],
            delay: throttling.delay.millis(),
            autoscale: self.autoscale.as_ref().map(|autoscale| {
                AutoscalePolicy::new(
                    self.sku,
                    autoscale.max_sku,
                    autoscale.growth_percent,
                    autoscale.hold_for.millis(),
                    autoscale.daily_limit_cu_hours.map(|hours| amount_of(hours * 3600.0)),
                )
            }),
            surge: self.surge_protection.as_ref().map(|surge| SurgePolicy {
                reject_above_percent: surge.reject_above_percent,
                recover_below_percent: surge.recover_below_percent,
            }),
            workspace_limit: self.workspace_limit.as_ref().map(|limit| {
                let day = self.sku.provides(Duration::from_hours(24).millis());
                WorkspaceLimit {
                    per_day: day * Amount::from(limit.percent) / 100,
                    block_for: limit.block_for.millis(),
                }
            }),
        })
    }

    fn window(&self, duration: Duration, field: &'static str) -> Result<usize, InvalidSpec> {
        let timepoint = self.timepoint.millis().unsigned_abs();
        let timepoints = duration.millis().unsigned_abs().div_ceil(timepoint) as usize;
        require((1..=MAX_WINDOW).contains(&timepoints), field, "from 1 to 20160 timepoints")?;
        Ok(timepoints)
    }

    fn validate(&self) -> Result<(), InvalidSpec> {
        let (smoothing, throttling) = (&self.smoothing, &self.throttling);
        let timepoints = Duration::from_secs(1)..=Duration::from_hours(24);
        require(timepoints.contains(&self.timepoint), "timepoint", "from 1s to 24h")?;
        require(
            smoothing.interactive_min <= smoothing.interactive_max,
            "smoothing.interactiveMax",
            "at least interactiveMin",
        )?;
        require(
            throttling.interactive_delay_after <= throttling.interactive_rejection_after,
            "throttling.interactiveRejectionAfter",
            "at least interactiveDelayAfter",
        )?;
        require(
            throttling.interactive_rejection_after <= throttling.background_rejection_after,
            "throttling.backgroundRejectionAfter",
            "at least interactiveRejectionAfter",
        )?;
        require(throttling.delay <= Duration::from_hours(1), "throttling.delay", "at most 1h")?;
        let names: BTreeSet<&str> = self.meters.iter().map(|meter| &*meter.name).collect();
        require(!names.is_empty(), "meters", "given at least one meter")?;
        require(self.meters.len() <= 32, "meters", "given at most 32 meters")?;
        require(names.len() == self.meters.len(), "meters", "given different names")?;
        for meter in &self.meters {
            meter.validate_source()?;
            require(
                (0.0..=1e6).contains(&meter.cu_per_unit),
                "meters.cuPerUnit",
                "from 0 to 1000000",
            )?;
        }
        if let Some(autoscale) = &self.autoscale {
            require(autoscale.max_sku >= self.sku, "autoscale.maxSku", "at least spec.sku")?;
            let growth = (1..=1000).contains(&autoscale.growth_percent);
            require(growth, "autoscale.growthPercent", "from 1 to 1000")?;
            let limit = autoscale.daily_limit_cu_hours.is_none_or(|hours| hours > 0.0);
            require(limit, "autoscale.dailyLimitCuHours", "above 0")?;
        }
        if let Some(surge) = &self.surge_protection {
            require(
                (1..=surge.reject_above_percent).contains(&surge.recover_below_percent),
                "surgeProtection.recoverBelowPercent",
                "from 1 to rejectAbovePercent",
            )?;
        }
        if let Some(limit) = &self.workspace_limit {
            require((1..=100).contains(&limit.percent), "workspaceLimit.percent", "from 1 to 100")?;
        }
        Ok(())
    }
}
