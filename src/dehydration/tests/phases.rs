use jiff::SignedDuration;
use serde_json::json;

use crate::{
    api::dehydration::{
        DehydrationPolicySpec, Mode,
        SleepPhase::{self, *},
        WorkloadStatus,
    },
    cluster::fixtures::*,
    dehydration::{activity::Quiet, block::Blocker, phase::*},
    workload::SizeChange,
};

/// A healthy workload that was last used at second 0. `minIdle` is 60 s, and `wakeTimeout` 120 s.
struct Life {
    record: PhaseRecord,
    spec: DehydrationPolicySpec,
    facts: WorkloadFacts,
}

impl Life {
    fn in_phase(phase: SleepPhase) -> Self {
        let record = PhaseRecord {
            phase,
            reason: "Earlier".into(),
            message: String::new(),
            since: at(0),
            scale_ups: None,
            not_before: None,
            memory: LeaderMemory::default(),
        };
        let facts =
            WorkloadFacts { is_selected: true, is_steady: true, ..WorkloadFacts::default() };
        Self { record, spec: parse(policy(&[])["spec"].take()), facts }
    }

    fn asleep() -> Self {
        Self::in_phase(Asleep).sized(SizeChange::Dehydrated)
    }

    fn sized(mut self, size: SizeChange) -> Self {
        use SizeChange::*;
        (self.facts.size, self.facts.is_at_zero) =
            (size, matches!(size, Dehydrated | NoteLost | ZeroedByUser));
        self
    }

    /// Unless `edit` says otherwise, the workload is chosen, and its waker works and has no connection.
    fn try_step(
        &self,
        second: i64,
        edit: impl FnOnce(&mut Observation),
    ) -> Result<PhaseRecord, Need> {
        let mut seen = Observation {
            spec: &self.spec,
            workload: &self.facts,
            without_waker_since: None,
            quiet: Ok(Quiet { from: at(0).as_millisecond(), until: at(second).as_millisecond() }),
            has_fresh_samples: true,
            recheck_after: SignedDuration::from_secs(60),
            is_chosen: Some(true),
            waker_check: Some(Ok(())),
            has_connection: Some(Ok(false)),
        };
        edit(&mut seen);
        step(&self.record, &seen, at(second))
    }

    fn step_with(
        &mut self,
        second: i64,
        edit: impl FnOnce(&mut Observation),
    ) -> (SleepPhase, &str) {
        self.record = self.try_step(second, edit).unwrap();
        (self.record.phase, &self.record.reason)
    }

    fn step(&mut self, second: i64) -> (SleepPhase, &str) {
        self.step_with(second, |_| {})
    }
}

#[test]
fn a_workload_goes_to_sleep_and_a_connection_brings_it_back() {
    let mut life = Life::in_phase(Active);
    assert_eq!(life.step(59), (Active, "RecentlyUsed"));
    assert_eq!(life.step_with(60, |seen| seen.is_chosen = Some(false)), (Idle, "BelowThreshold"));
    assert_eq!(life.step(61), (HandingOver, "HandingOver"));
    life.facts.is_diverted = true;
    assert_eq!([62, 63, 64].map(|second| life.step(second).0), [HandingOver, HandingOver, Asleep]);
    life = life.sized(SizeChange::Dehydrated);
    assert_eq!((life.step(1000).0, life.record.since), (Asleep, at(64)));
    life = life.sized(SizeChange::ScaledUp);
    assert_eq!(
        life.step_with(1001, |seen| seen.has_connection = Some(Ok(true))),
        (Starting, "Connection")
    );
    life.facts.serves = true;
    assert_eq!(life.step(1010), (Active, "RecentlyUsed"));
    assert_eq!([1069, 1070].map(|second| life.step(second).0), [Active, HandingOver]);
}

#[test]
fn the_queue_and_the_wakers_are_asked_only_when_their_answer_matters() {
    let need = |life: Life, second, is_chosen| {
        life.try_step(second, |seen| {
            (seen.is_chosen, seen.waker_check, seen.has_connection) = (is_chosen, None, None)
        })
        .err()
    };
    assert_eq!(need(Life::in_phase(Active), 59, None), None);
    assert_eq!(need(Life::in_phase(Active), 70, None), Some(Need::Choice { idle_for: 70_000 }));
    assert_eq!(need(Life::in_phase(Idle), 70, Some(false)), None);
    assert_eq!(need(Life::in_phase(Idle), 70, Some(true)), Some(Need::WakerCheck));
    assert_eq!(need(Life::asleep(), 70, None), None);
    assert_eq!(need(Life::asleep().sized(SizeChange::ScaledUp), 70, None), Some(Need::Connection));
}

#[test]
fn sleep_needs_fresh_evidence() {
    let mut life = Life::in_phase(Active);
    assert_eq!(life.step_with(70, |seen| seen.has_fresh_samples = false), (Idle, "BelowThreshold"));
    let absent = Blocker::NoSeries { metric: "in_use".into(), pod: "web-1".into() };
    assert_eq!(life.step_with(71, |seen| seen.quiet = Err(absent)), (Blocked, "NoSeries"));
    assert_eq!(
        life.step_with(72, |seen| seen.without_waker_since = Some(at(71))),
        (Blocked, "WakerNotReady")
    );
}

#[test]
fn mode_never_shows_what_would_sleep_also_between_reads() {
    let mut life = Life::in_phase(Active);
    life.spec.mode = Mode::Never;
    assert_eq!(life.step(70), (Idle, "WouldDehydrate"));
    assert_eq!(life.step_with(71, |seen| seen.has_fresh_samples = false), (Idle, "WouldDehydrate"));
}

#[test]
fn the_idle_time_starts_again_when_a_workload_stops_being_busy() {
    let mut life = Life::in_phase(Idle);
    life.facts.obstacle = Some(Blocker::Busy);
    assert_eq!(life.step(100), (Blocked, "Busy"));
    life.facts.obstacle = None;
    assert_eq!([159, 160].map(|second| life.step(second).0), [Active, HandingOver]);
    assert_eq!(life.record.message, "");
}

#[test]
fn a_failed_check_is_tried_again_later_and_the_same_failure_changes_nothing() {
    let fails =
        |seen: &mut Observation| seen.waker_check = Some(Err(Blocker::WakerUnable("no".into())));
    let mut life = Life::in_phase(Idle);
    assert_eq!(life.step_with(100, fails), (Blocked, "WakerUnable"));
    assert_eq!(life.step(159), (Blocked, "WakerUnable"));
    assert_eq!((life.step_with(160, fails).0, life.record.since), (Blocked, at(100)));
    assert_eq!([219, 220].map(|second| life.step(second).0), [Blocked, HandingOver]);
}

#[test]
fn a_handover_is_called_off_by_an_edit_a_connection_or_a_silent_waker() {
    let diverted = || {
        let mut life = Life::in_phase(HandingOver);
        life.facts.is_diverted = true;
        life.step(1);
        life
    };
    assert_eq!(diverted().sized(SizeChange::ScaledUp).step(3).0, Active);
    assert_eq!(diverted().step_with(3, |seen| seen.has_connection = Some(Ok(true))).0, Active);
    let silence = Some(Err(Blocker::WakerUnreachable("it timed out".into())));
    assert_eq!(
        diverted().step_with(3, |seen| seen.has_connection = silence),
        (Blocked, "WakerUnreachable")
    );
}

#[test]
fn a_sleep_that_the_sweep_cannot_carry_out_is_given_up() {
    let mut life = Life::in_phase(HandingOver);
    assert_eq!(life.step(15).0, HandingOver);
    assert_eq!(life.step(16), (Blocked, "HandoverFailed"));
    let mut life = Life::in_phase(Asleep);
    assert_eq!([20, 21].map(|second| life.step(second).0), [Asleep, Active]);
}

#[test]
fn the_operator_wakes_a_workload_and_says_why() {
    let reason = |edit: fn(&mut Life)| {
        let mut life = Life::asleep();
        edit(&mut life);
        let (phase, reason) = life.step(100);
        (phase == ScalingUp).then(|| reason.to_owned())
    };
    assert_eq!(reason(|it| it.facts.is_selected = false).unwrap(), "Deselected");
    assert_eq!(reason(|it| it.spec.mode = Mode::Never).unwrap(), "ModeNever");
    assert_eq!(reason(|it| it.facts.obstacle = Some(Blocker::Busy)).unwrap(), "Busy");
    assert_eq!(reason(|it| it.facts.wake_at = Some(at(100))).unwrap(), "WakeAt");
    assert_eq!(reason(|it| it.facts.wake_at = Some(at(101))), None);
    assert_eq!(reason(|it| it.facts.wake_at = Some(at(-1))), None);
}

#[test]
fn a_workload_is_woken_once_its_waker_has_been_gone_for_the_wake_timeout() {
    let (mut life, gone) =
        (Life::asleep(), |seen: &mut Observation| seen.without_waker_since = Some(at(10)));
    assert_eq!(life.step_with(130, gone).0, Asleep);
    assert_eq!(life.step_with(131, gone), (ScalingUp, "WakerNotReady"));
}

#[test]
fn a_wake_waits_for_a_lost_note_and_a_users_zero_is_left_alone() {
    let mut life = Life::asleep().sized(SizeChange::NoteLost);
    life.spec.mode = Mode::Never;
    assert_eq!(life.step(100).0, Asleep);
    assert_eq!(Life::asleep().sized(SizeChange::ZeroedByUser).step(1), (Blocked, "ScaledToZero"));
    assert_eq!(
        Life::in_phase(Starting).sized(SizeChange::NoteLost).step(1),
        (Blocked, "ScaledToZero")
    );
}

#[test]
fn a_workload_is_asleep_until_it_has_been_scaled_up_and_never_after() {
    let mut life = Life::in_phase(ScalingUp).sized(SizeChange::Dehydrated);
    assert!(life.step(1).0.is_asleep());
    life = life.sized(SizeChange::ScaledUp);
    assert_eq!((life.step(2).0, life.record.since), (Starting, at(0)));
    life = life.sized(SizeChange::Dehydrated);
    assert!(!life.step(120).0.is_asleep());
    assert_eq!(life.step(121), (Starting, "WakeTimeout"));
}

#[test]
fn a_workload_that_is_put_back_again_and_again_stays_awake_for_longer_each_time() {
    let minutes_awake = |earlier, size, second| {
        let mut life = Life::asleep().sized(size);
        life.record.scale_ups = Some(earlier);
        life.step(second);
        life.record.not_before.map_or(0, |time| time.duration_since(at(second)).as_mins())
    };
    assert_eq!(
        [1, 2, 3, 99].map(|it| minutes_awake(it, SizeChange::ScaledUp, 5)),
        [0, 10, 20, 160]
    );
    assert_eq!(minutes_awake(3, SizeChange::ScaledUp, 3600), 0);
    assert_eq!(minutes_awake(3, SizeChange::WakeRequested, 5), 0);

    let mut life = Life::in_phase(Active);
    life.record.not_before = Some(at(600));
    assert_eq!(life.step(599), (Blocked, "ScaledUpRepeatedly"));
    assert_eq!(life.step(600).0, HandingOver);
}

#[test]
fn each_phase_is_read_back_from_its_status() {
    for phase in [Active, Blocked, Idle, HandingOver, Asleep, ScalingUp, Starting] {
        let replicas = phase.has_saved_size().then_some(3);
        let fields =
            json!({"state": phase.state(), "replicas": replicas, "atZero": phase == ScalingUp});
        assert_eq!(parse::<WorkloadStatus>(merged(sleeping_web(""), fields)).phase(), phase);
    }
}
