//! What the API server checks of a resource, for a gateway's file that has not been through it.

use super::{
    spec::{ConnectionFactorySpec, MAX_COUNT, MAX_REDIS_COMMAND, OneWayMode, Protocol},
    thresholds::{Measure, Threshold},
};
use crate::{
    api::{Duration, InvalidSpec, invalid_spec::require},
    engine::Class,
};

impl ConnectionFactorySpec {
    pub fn validate(&self) -> Result<(), InvalidSpec> {
        let (flow, is_http) = (&self.flow_control, self.protocol == Protocol::Http);
        require(!self.destination.host.is_empty(), "destination.host", "given")?;
        require(self.destination.port > 0, "destination.port", "from 1 to 65535")?;
        for (field, count) in [
            ("flowControl.maximum", flow.maximum),
            ("flowControl.minimum", flow.minimum),
            ("flowControl.steps", flow.steps),
            ("oneWaySend.windowSize", self.one_way_send.window_size),
        ] {
            require((1..=MAX_COUNT).contains(&count), field, "from 1 to 2147483647")?;
        }
        require(flow.minimum <= flow.maximum, "flowControl.minimum", "at most maximum")?;
        let waits = Duration::from_millis(10)..=Duration::from_mins(5);
        require(waits.contains(&flow.max_wait()), "flowControl.maxWait", "from 10ms to 5m")?;
        require(
            self.protocol == Protocol::Amqp || self.amqp.is_none(),
            "amqp",
            "absent unless protocol is Amqp",
        )?;
        for (measure, threshold) in self.thresholds.iter() {
            validate_threshold(measure, threshold, is_http)?;
        }
        let never_waits = matches!(self.class, None | Some(Class::Stream | Class::Critical));
        require(is_http || never_waits, "class", "Stream or Critical unless protocol is Http")?;
        let two_way = self.one_way_send.mode == OneWayMode::Disabled;
        require(is_http || two_way, "oneWaySend.mode", "Disabled unless protocol is Http")?;
        if let Some(http) = &self.http {
            require(is_http, "http", "absent unless protocol is Http")?;
            require(
                http.producer_header.iter().all(|name| is_word(name)),
                "http.producerHeader",
                "a header's name",
            )?;
            require(
                http.exempt_paths.iter().all(|path| path.starts_with('/')),
                "http.exemptPaths",
                "paths that start with /",
            )?;
        }
        if let Some(redis) = &self.redis {
            require(self.protocol == Protocol::Redis, "redis", "absent unless protocol is Redis")?;
            let is_command = |name: &String| is_word(name) && name.len() <= MAX_REDIS_COMMAND;
            require(redis.commands.iter().all(is_command), "redis.commands", "names of commands")?;
        }
        Ok(())
    }
}

fn validate_threshold(
    measure: Measure,
    threshold: &Threshold,
    is_http: bool,
) -> Result<(), InvalidSpec> {
    let Threshold { queue, metric, high, low, ceiling, .. } = threshold;
    let require =
        |holds, field, rule| require(holds, &format!("{}.{field}", measure.field()), rule);
    require(low.millis() > 0, "low", "above 0")?;
    require(low <= high, "low", "at most high")?;
    require(ceiling.is_none_or(|ceiling| ceiling > *high), "ceiling", "above high")?;
    require(metric.is_none() || ceiling.is_none(), "ceiling", "absent if metric is given")?;
    require(metric.is_none() || queue.is_none(), "queue", "absent if metric is given")?;
    if is_http {
        require(queue.is_none(), "queue", "absent if protocol is Http")
    } else if measure == Measure::Bytes {
        require(metric.is_some(), "metric", "given unless protocol is Http")
    } else {
        require(
            queue.is_some() || metric.is_some(),
            "queue",
            "given, or else metric, unless protocol is Http",
        )
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
