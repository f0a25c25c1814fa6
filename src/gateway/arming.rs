//! Whether flow control is armed: by the operator, by the Capacity, or by what the gateway measures.

use std::{mem, sync::Arc, time::Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};

use super::pacer::{Pacer, Pressure};
use crate::{
    api::connection_factory::{ConnectionFactorySpec, GatewayConfig, Measure, Threshold},
    engine::Verdict,
};

#[derive(Clone, Copy, Default)]
pub struct Snapshot {
    pub by_operator: bool,
    pub by_capacity: bool,
    pub by_measure: Option<Measure>,
    /// For each measure. Wide, because a request may claim any length.
    pub in_flight: [i128; 2],
    /// The queue's, if there is one and it can be read.
    pub length: Option<u64>,
}

pub struct Arming {
    state: Mutex<ArmingState>,
    pacer: Arc<Pacer>,
    below_ceiling: Notify,
}

struct ArmingState {
    config: Arc<GatewayConfig>,
    now: Snapshot,
    pressure: Pressure,
    is_at_ceiling: bool,
}

impl Arming {
    pub fn new(config: Arc<GatewayConfig>, pacer: Arc<Pacer>) -> Self {
        let state = ArmingState {
            config: config.clone(),
            now: Snapshot::default(),
            pressure: Pressure::Disarmed,
            is_at_ceiling: false,
        };
        let arming = Self { state: Mutex::new(state), pacer, below_ceiling: Notify::new() };
        arming.follow(config);
        arming
    }

    /// Takes up the settings in `config`, and lets go of whatever in it has run out.
    pub fn follow(&self, config: Arc<GatewayConfig>) {
        let (mut state, now) = (self.state.lock(), Timestamp::now());
        state.now.by_operator = config.armed_until.is_some_and(|until| now < until);
        state.now.by_capacity = matches!(config.verdict(now), Verdict::Slow(_));
        state.config = config;
        state.judge(&self.below_ceiling);
        self.tell_pacer(&state);
    }

    pub fn add_in_flight(&self, messages: i128, bytes: i128) {
        self.measure(&mut self.state.lock(), |now| now.add_in_flight(messages, bytes));
    }

    /// Adds one message, unless what is in flight is at a ceiling.
    pub fn try_add_in_flight(&self, bytes: i128) -> bool {
        let mut state = self.state.lock();
        let has_room = !state.is_at_ceiling;
        if has_room {
            self.measure(&mut state, |now| now.add_in_flight(1, bytes));
        }
        has_room
    }

    /// Ends when what is in flight next falls below its ceilings.
    pub fn below_ceiling(&self) -> Notified<'_> {
        self.below_ceiling.notified()
    }

    pub fn set_length(&self, length: Option<u64>) {
        self.measure(&mut self.state.lock(), |now| now.length = length);
    }

    pub fn snapshot(&self) -> Snapshot {
        self.state.lock().now
    }

    fn measure(&self, state: &mut ArmingState, change: impl FnOnce(&mut Snapshot)) {
        let before = state.pressure;
        change(&mut state.now);
        state.judge(&self.below_ceiling);
        // Unarmed, each HTTP request may change the pressure, to no effect while there is no limit.
        let is_armed = matches!(state.pressure, Pressure::Armed { .. });
        if state.pressure != before && (is_armed || self.pacer.is_limited()) {
            self.tell_pacer(state);
        }
    }

    fn tell_pacer(&self, state: &ArmingState) {
        self.pacer.set(&state.config.spec.flow_control, state.pressure, Instant::now());
    }
}

impl ArmingState {
    fn judge(&mut self, below_ceiling: &Notify) {
        let was_armed = matches!(self.pressure, Pressure::Armed { .. });
        self.pressure = self.now.judge(&self.config.spec);
        let is_at_ceiling = self.now.is_in_flight_at_ceiling(&self.config.spec);
        if mem::replace(&mut self.is_at_ceiling, is_at_ceiling) && !is_at_ceiling {
            below_ceiling.notify_waiters();
        }
        if was_armed != matches!(self.pressure, Pressure::Armed { .. }) {
            let Snapshot { by_operator, by_capacity, length, .. } = self.now;
            tracing::info!(
                by_operator,
                by_capacity,
                length,
                "{}",
                if was_armed { "disarmed" } else { "armed" }
            );
        }
    }
}

impl Snapshot {
    fn add_in_flight(&mut self, messages: i128, bytes: i128) {
        self.in_flight[Measure::Messages as usize] += messages;
        self.in_flight[Measure::Bytes as usize] += bytes;
    }

    fn judge(&mut self, spec: &ConnectionFactorySpec) -> Pressure {
        let before = *self;
        self.by_measure =
            spec.thresholds.judge(before.by_measure, |measure, it| before.value(measure, it));
        if self.by_operator || self.by_capacity || self.by_measure.is_some() {
            return Pressure::Armed { ceiling_limit: self.ceiling_limit(spec) };
        }
        // A length that cannot be read slows nobody either.
        let mut own = spec.thresholds.iter().filter(|(_, it)| it.metric.is_none()).peekable();
        let is_empty = own.peek().is_some()
            && own.all(|(measure, it)| self.value(measure, it).is_none_or(|value| value <= 0.0));
        if is_empty { Pressure::NoBacklog } else { Pressure::Disarmed }
    }

    /// What the gateway measures itself.
    fn value(&self, measure: Measure, threshold: &Threshold) -> Option<f64> {
        match threshold {
            Threshold { metric: Some(_), .. } => None,
            Threshold { queue: Some(_), .. } => self.length.map(|length| length as f64),
            _ => Some(self.in_flight[measure as usize] as f64),
        }
    }

    /// For HTTP the ceiling is a bound and not a rate, which would starve a fast destination.
    fn is_in_flight_at_ceiling(&self, spec: &ConnectionFactorySpec) -> bool {
        let is_reached = |(measure, threshold): (Measure, &Threshold)| {
            self.value(measure, threshold).is_some_and(|value| value >= threshold.ceiling())
        };
        self.by_measure.is_some()
            && spec.flow_control.enabled
            && spec.thresholds.iter().any(is_reached)
    }

    /// The replicas together may fill the room below the ceiling in a second. That is ten readings,
    /// so the length settles below the ceiling without swinging past it.
    fn ceiling_limit(&self, spec: &ConnectionFactorySpec) -> Option<f64> {
        let threshold = spec.thresholds.messages.as_ref()?;
        let room = threshold.ceiling() - self.length.filter(|_| self.by_measure.is_some())? as f64;
        Some(room.max(0.0) / f64::from(spec.replicas.max(2)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pressures(settings: &str, mut now: Snapshot, lengths: &[Option<u64>]) -> Vec<Pressure> {
        let spec = format!("{{protocol: Redis, destination: {{host: a, port: 1}}, {settings}}}");
        let spec = serde_saphyr::from_str(&spec).unwrap();
        let judge = |length: &Option<u64>| {
            now.length = *length;
            now.judge(&spec)
        };
        lengths.iter().map(judge).collect()
    }

    fn armed(ceiling_limit: impl Into<Option<f64>>) -> Pressure {
        Pressure::Armed { ceiling_limit: ceiling_limit.into() }
    }

    const QUEUE: &str = "thresholds: {messages: {queue: q, high: 100, low: 20}}";

    #[test]
    fn a_queue_arms_it_with_half_of_the_room_below_twice_high_until_it_is_short_or_unreadable() {
        use Pressure::{Disarmed, NoBacklog};
        let lengths =
            [Some(100), Some(101), Some(250), Some(20), Some(19), Some(0), Some(150), None];
        assert_eq!(
            pressures(QUEUE, Snapshot::default(), &lengths),
            [
                Disarmed,
                armed(49.5),
                armed(0.0),
                armed(90.0),
                Disarmed,
                NoBacklog,
                armed(25.0),
                NoBacklog
            ]
        );
    }

    #[test]
    fn more_replicas_share_the_room_below_a_given_ceiling() {
        let settings =
            "replicas: 5, thresholds: {messages: {queue: q, high: 100, low: 20, ceiling: 1k}}";
        assert_eq!(pressures(settings, Snapshot::default(), &[Some(500)]), [armed(100.0)]);
    }

    #[test]
    fn an_empty_queue_does_not_end_the_capacitys_limit_and_no_threshold_is_not_an_empty_queue() {
        let throttled = Snapshot { by_capacity: true, ..Snapshot::default() };
        assert_eq!(pressures(QUEUE, throttled, &[Some(0)]), [armed(None)]);
        assert_eq!(pressures("", Snapshot::default(), &[None]), [Pressure::Disarmed]);
    }
}
