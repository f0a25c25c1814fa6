//! The settings that `plan` compared.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Summary, text::count};
use crate::{
    api::capacity::{Autoscale, CapacitySpec},
    engine::{Sku, Stage},
    report::{
        Column::{Figure, Text},
        Table,
        figures::{length, number},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    pub sku: Sku,
    /// `None` without autoscale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_sku: Option<Sku>,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub setting: Setting,
    pub cost_cu_hours: f64,
    pub summary: Summary,
}

pub struct SizingPlan {
    /// By size.
    pub trials: Vec<Trial>,
    pub cheapest: Trial,
    pub cheapest_without_autoscale: Trial,
    /// The cheapest with one unit less of `maxSku`, or of `sku` if it does not autoscale.
    pub next_smaller: Option<Trial>,
}

impl Setting {
    pub fn fixed(units: u32) -> Self {
        Self { sku: Sku::new(units.into()), max_sku: None }
    }

    /// Autoscale that has no room to grow is none.
    pub fn up_to(self, units: u32) -> Self {
        Self { max_sku: (units > self.sku.units()).then(|| Sku::new(units.into())), ..self }
    }

    pub fn next_smaller(self) -> Option<Self> {
        match self.max_sku {
            Some(max) => Some(self.up_to(max.units() - 1)),
            None => (self.sku.units() > 1).then(|| Self::fixed(self.sku.units() - 1)),
        }
    }

    pub fn applied_to(self, spec: &CapacitySpec) -> CapacitySpec {
        let autoscale = self.max_sku.map(|max_sku| Autoscale {
            max_sku,
            ..spec.autoscale.clone().unwrap_or(Autoscale::up_to(max_sku))
        });
        CapacitySpec { sku: self.sku, autoscale, ..spec.clone() }
    }
}

impl Trial {
    pub fn throttles(&self) -> bool {
        self.summary.throttled_minutes > 0.0
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.sku)?;
        self.max_sku.map_or(Ok(()), |max| write!(f, " with autoscale to {max}"))
    }
}

impl SizingPlan {
    pub fn to_json(&self, manifest: Value) -> Value {
        let trial = |Trial { setting, cost_cu_hours, summary }: &Trial| {
            json!({
                "sku": setting.sku,
                "maxSku": setting.max_sku,
                "throttledMinutes": summary.throttled_minutes,
                "minutesInStage": summary.minutes_in_stage,
                "operations": summary.operations,
                "resizes": summary.resizes,
                "billedCuHours": summary.billed_cu_hours,
                "costCuHours": cost_cu_hours,
            })
        };
        json!({
            "cheapest": trial(&self.cheapest),
            "cheapestWithoutAutoscale": trial(&self.cheapest_without_autoscale),
            "nextSmaller": self.next_smaller.as_ref().map(trial),
            "settings": self.trials.iter().map(trial).collect::<Vec<_>>(),
            "coverage": self.cheapest.summary.coverage,
            "caveats": self.cheapest.summary.caveats,
            "manifest": manifest,
        })
    }

    fn table(&self) -> Table {
        let row = |Trial { setting, cost_cu_hours, summary }: &Trial| {
            let stages = summary.minutes_in_stage.iter();
            let worst = stages.rev().find(|(_, minutes)| **minutes > 0.0).map(|(stage, _)| *stage);
            vec![
                setting.sku.to_string(),
                setting.max_sku.map_or("-".into(), String::from),
                length(summary.throttled_minutes),
                worst.filter(|it| *it != Stage::NotOverloaded).map_or("-", Stage::name).into(),
                count(summary.resizes),
                number(*cost_cu_hours),
                if *setting == self.cheapest.setting { "cheapest" } else { "" }.into(),
            ]
        };
        let columns = vec![
            Text("SKU"),
            Text("Max SKU"),
            Figure("Throttled"),
            Text("At worst"),
            Figure("Resizes"),
            Figure("Cost in CU-hours"),
            Text(""),
        ];
        Table { columns, rows: self.trials.iter().map(row).collect() }
    }
}

impl fmt::Display for SizingPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let summary = &self.cheapest.summary;
        writeln!(f, "{}: {}\n\n{}\n", summary.period(), summary.usage(), self.table())?;
        let priced =
            |it: &Trial| format!("{}, at {} CU-hours", it.setting, number(it.cost_cu_hours));
        writeln!(f, "The cheapest that never throttles is {}.", priced(&self.cheapest))?;
        if let Some(Trial { setting, summary, .. }) = &self.next_smaller {
            let time = length(summary.throttled_minutes);
            writeln!(f, "The next smaller, {setting}, throttles for {time}.")?;
        }
        if self.cheapest.setting.max_sku.is_some() {
            writeln!(f, "Without autoscale it is {}.", priced(&self.cheapest_without_autoscale))?;
        }
        summary.caveats.iter().try_for_each(|caveat| writeln!(f, "{caveat}"))
    }
}
