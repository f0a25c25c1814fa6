//! The measures of a backlog, and when they arm flow control.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{api::Quantity, engine::hysteresis};

/// As long as AMQP allows.
pub const MAX_QUEUE_NAME: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Thresholds {
    /// How many messages may wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<Threshold>,
    /// How many bytes may wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Threshold>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "quantity(string(self.low)).compareTo(quantity('1m')) >= 0",
        "fieldPath": ".low",
        "message": "must be above 0, or nothing could fall below it",
    },
    {
        "rule": "quantity(string(self.low)).compareTo(quantity(string(self.high))) <= 0",
        "fieldPath": ".low",
        "message": "must be at most high",
    },
    {
        "rule": "has(self.metric) || !(has(self.matchLabels) || has(self.__namespace__))",
        "fieldPath": ".metric",
        "message": "must be given with matchLabels or namespace",
    },
    {
        "rule": "!(has(self.queue) && has(self.metric))",
        "fieldPath": ".queue",
        "message": "must be absent if metric is given: choose one of the two",
    },
    {
        "rule": "!has(self.ceiling) || quantity(string(self.ceiling)).compareTo(quantity(string(self.high))) > 0",
        "fieldPath": ".ceiling",
        "message": "must be above high",
    },
    {
        "rule": "!(has(self.ceiling) && has(self.metric))",
        "fieldPath": ".ceiling",
        "message": "must be absent if metric is given: a metric comes too late to hold a ceiling",
    },
]))]
pub struct Threshold {
    /// The AMQP queue, or the key of the Redis list, sorted set or stream, whose length the gateway
    /// reads itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_QUEUE_NAME))]
    pub queue: Option<String>,
    /// In place of `queue`, the name of a gauge in Prometheus, whose matching series are summed.
    /// Without it, each replica of an Http gateway measures what it has in flight itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[a-zA-Z_:][a-zA-Z0-9_:]*$"))]
    pub metric: Option<String>,
    /// Labels that the series must have, with exactly these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16, "x-kubernetes-validations" = [
        {
            "rule": "self.all(name, name.matches('^[a-zA-Z][a-zA-Z0-9_]*$'))",
            "message": "keys must be Prometheus label names",
        },
        {"rule": "!('namespace' in self)", "message": "must not name the namespace: use the field namespace"},
    ]))]
    pub match_labels: BTreeMap<String, String>,
    /// The namespace of the series, if it is not the ConnectionFactory's. The operator's Helm value
    /// `sharedMetricsNamespaces` must list it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// It arms above this.
    pub high: Quantity,
    /// It may disarm below this.
    pub low: Quantity,
    /// All producers together are slowed as the measure nears this. It is twice `high` unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<Quantity>,
}

impl Threshold {
    pub fn ceiling(&self) -> f64 {
        self.ceiling.map_or(2.0 * self.high.value(), Quantity::value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Measure {
    Messages,
    Bytes,
}

impl Measure {
    pub const ALL: [Self; 2] = [Self::Messages, Self::Bytes];

    /// The reason of the condition `Armed`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Messages => "Messages",
            Self::Bytes => "Bytes",
        }
    }

    pub fn field(self) -> &'static str {
        match self {
            Self::Messages => "thresholds.messages",
            Self::Bytes => "thresholds.bytes",
        }
    }
}

impl Thresholds {
    pub fn iter(&self) -> impl Iterator<Item = (Measure, &Threshold)> {
        let thresholds = Measure::ALL.into_iter().zip([&self.messages, &self.bytes]);
        thresholds.filter_map(|(measure, threshold)| Some((measure, threshold.as_ref()?)))
    }

    /// The measure that has it armed now, given the one that had. A measure that `read` does not
    /// know neither arms it nor keeps it armed.
    pub fn judge(
        &self,
        armed_by: Option<Measure>,
        read: impl Fn(Measure, &Threshold) -> Option<f64>,
    ) -> Option<Measure> {
        let (mut above_high, mut below_low) = (None, true);
        for (measure, threshold) in self.iter() {
            let Some(value) = read(measure, threshold) else { continue };
            above_high = above_high.or((value > threshold.high.value()).then_some(measure));
            below_low &= value < threshold.low.value();
        }
        let armed = hysteresis(armed_by.is_some(), above_high.is_some(), below_low);
        above_high.or(armed_by).filter(|_| armed)
    }
}

#[cfg(test)]
mod tests {
    use super::{Measure::*, *};

    #[test]
    fn arms_when_either_is_above_high_and_disarms_when_both_are_below_low() {
        let yaml = "{messages: {high: 100, low: 20}, bytes: {high: 2Ki, low: 1Ki}}";
        let thresholds: Thresholds = serde_saphyr::from_str(yaml).unwrap();
        let history = [
            ([Some(100.0), Some(2048.0)], None),
            ([Some(101.0), Some(0.0)], Some(Messages)),
            ([Some(20.0), Some(0.0)], Some(Messages)),
            ([Some(19.0), Some(1024.0)], Some(Messages)),
            ([Some(19.0), Some(1023.0)], None),
            ([None, Some(2049.0)], Some(Bytes)),
            ([None, None], None),
        ];
        let mut armed_by = None;
        for (values, expected) in history {
            armed_by = thresholds.judge(armed_by, |measure, _| values[measure as usize]);
            assert_eq!(armed_by, expected, "{values:?}");
        }
    }
}
