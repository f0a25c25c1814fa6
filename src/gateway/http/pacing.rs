//! A message waits for its turn, and then for room below the ceiling, or is refused.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hyper::body::Body as _;
use tokio::time::timeout_at;

use super::{
    Connection, Request, answer::Unserved, flight::Flight, producers::Client, refusal::Refusal,
};
use crate::api::connection_factory::{GatewayConfig, Per};

impl Connection {
    /// The message's flight, if nothing is limited.
    pub(super) fn pass_unpaced(&self, request: &Request) -> Option<Arc<Flight>> {
        let (gateway, length) = (&self.gateway, request.body().size_hint().exact());
        (!gateway.pacer.is_limited()).then(|| gateway.http.at_ceiling.pass(gateway, length))?
    }

    /// Both waits together last at most `maxWait`. The end of the drain cuts them short.
    pub(super) async fn pace(
        &self,
        config: &GatewayConfig,
        client: &Client,
        request: &mut Request,
    ) -> Result<Arc<Flight>, Unserved> {
        let (gateway, now) = (&self.gateway, Instant::now());
        let max_wait = Duration::from(config.spec.flow_control.max_wait());
        let turn = gateway.pacer.turn_of_request(&client.producer, now).map_err(|wait| {
            self.refuse(config, &self.describe_limit(config, now), wait.saturating_sub(max_wait))
        })?;
        if turn > now {
            gateway.metrics.paced.inc();
            let wait = || self.ending.run_until_cancelled(gateway.pacer.wait_for(turn));
            self.hold(request, wait).await?;
        }

        let (line, length) = (&gateway.http.at_ceiling, request.body().size_hint().exact());
        if let Some(flight) = line.pass(gateway, length) {
            return Ok(flight);
        }
        if turn <= now {
            gateway.metrics.paced.inc();
        }
        let room = || {
            let room = line.wait(gateway, &client.place, length);
            self.ending.run_until_cancelled(timeout_at((now + max_wait).into(), room))
        };
        match self.hold(request, room).await? {
            Some(Ok(flight)) => Ok(flight),
            Some(Err(_)) => {
                let why = "has as much in flight to its destination as its ceiling allows";
                Err(self.refuse(config, why, Duration::ZERO))
            }
            None => Ok(Flight::begin(gateway, length)),
        }
    }

    fn describe_limit(&self, config: &GatewayConfig, now: Instant) -> String {
        let limit = self.gateway.pacer.limits(now).step.unwrap_or_default();
        let whom = match config.spec.flow_control.per {
            Per::Producer => "each producer",
            Per::Total => "all producers together",
        };
        let cause = if self.gateway.arming.snapshot().by_capacity {
            format!("capacity {:?} is throttled", config.capacity)
        } else {
            "its destination has been backed up".to_owned()
        };
        format!("limits {whom} to {limit:.0} messages a second because {cause}")
    }

    fn refuse(&self, config: &GatewayConfig, why: &str, retry_after: Duration) -> Unserved {
        self.gateway.metrics.pacing_refusals.inc();
        let message = format!(
            "FlowControlLimitExceeded: connection factory {:?} {why}. This request would wait \
             longer than flowControl.maxWait, and was not forwarded. Try again in {} s.",
            config.name,
            Refusal::whole_seconds(retry_after),
        );
        Refusal::too_many_requests(message, retry_after).into()
    }
}
