use super::*;

const ARMED: Pressure = Pressure::Armed { ceiling_limit: None };

fn armed(limit: u32, per: Per, pressure: Pressure) -> (Pacer, Instant) {
    let settings = FlowControl { maximum: limit, minimum: limit, per, ..FlowControl::default() };
    let start = Instant::now();
    let pacer = Pacer::new(&settings, start);
    pacer.set(&settings, pressure, start);
    (pacer, start)
}

/// How many answers each of `count` connections gets in a minute, if each always waits for one.
fn answers_in_a_minute((pacer, start): (Pacer, Instant), count: usize) -> Vec<u32> {
    let mut connections: Vec<_> = (0..count).map(|_| (pacer.newcomer(start), start, 0)).collect();
    loop {
        let (producer, now, answers) = connections.iter_mut().min_by_key(|it| it.1).unwrap();
        if *now >= start + Duration::from_secs(60) {
            return connections.iter().map(|it| it.2).collect();
        }
        let turn = pacer.turn_of_answer(producer, 1, *now);
        assert!(turn.at - *now < Duration::from_secs(1));
        (*now, *answers) = (turn.at, *answers + 1);
    }
}

#[track_caller]
fn assert_each_about(answers: Vec<u32>, expected: u32) {
    assert!(answers.iter().all(|it| it.abs_diff(expected) <= 1 + expected / 100), "{answers:?}");
}

#[test]
fn each_producer_has_the_limit_or_an_even_share_of_a_total() {
    assert_each_about(answers_in_a_minute(armed(50, Per::Producer, ARMED), 5), 3000);
    assert_each_about(answers_in_a_minute(armed(50, Per::Total, ARMED), 5), 600);
}

#[test]
fn the_ceiling_slows_all_producers_together_whatever_the_minimum() {
    let near = Pressure::Armed { ceiling_limit: Some(100.0) };
    assert_each_about(answers_in_a_minute(armed(50, Per::Producer, near), 10), 600);
    assert_each_about(answers_in_a_minute(armed(50, Per::Producer, near), 1), 3000);
}

#[test]
fn no_connection_goes_without_an_answer_for_max_wait() {
    let full = Pressure::Armed { ceiling_limit: Some(0.0) };
    assert_each_about(answers_in_a_minute(armed(50, Per::Producer, full), 3), 64);
    assert_each_about(answers_in_a_minute(armed(50, Per::Total, ARMED), 300), 65);
}

#[test]
fn a_turn_is_early_only_if_the_limit_asked_for_more_than_max_wait() {
    let (pacer, start) = armed(10, Per::Producer, ARMED);
    let turn = |messages| pacer.turn_of_answer(&pacer.newcomer(start), messages, start);
    assert_eq!([9, 10, 11].map(|messages| turn(messages).is_early), [false, false, true]);
}

#[test]
fn no_backlog_ends_the_limit_at_once_and_disarming_does_not() {
    let (settings, start) = (FlowControl::default(), Instant::now());
    let (pacer, later) = (Pacer::new(&settings, start), start + Duration::from_secs(60));
    pacer.set(&settings, ARMED, start);
    pacer.set(&settings, Pressure::Disarmed, later);
    assert_eq!((pacer.is_limited(), pacer.limits(later).step), (true, Some(50.0)));
    pacer.set(&settings, Pressure::NoBacklog, later);
    assert_eq!((pacer.is_limited(), pacer.limits(later)), (false, LimitsInForce::default()));
}

#[test]
fn a_request_that_would_wait_too_long_is_refused_and_takes_no_turn() {
    let (pacer, start) = armed(50, Per::Producer, ARMED);
    let producer = Producer::default();
    let at = |call: u32| start + Duration::from_secs(1) * call / 80;
    let admitted = (0..800).filter(|call| pacer.turn_of_request(&producer, at(*call)).is_ok());
    // Ten seconds' worth, and the one second that may be waiting at the end.
    assert_eq!(admitted.count(), 550);
}

#[test]
fn a_greedy_producer_does_not_crowd_a_modest_one_out_of_a_total() {
    let (pacer, start) = armed(50, Per::Total, ARMED);
    let [greedy, modest] = [(); 2].map(|()| Producer::default());
    let (mut admitted, mut modest_refused) = (0, 0);
    for millisecond in 0..20_000 {
        let now = start + Duration::from_millis(millisecond);
        admitted += u32::from(pacer.turn_of_request(&greedy, now).is_ok());
        if millisecond % 200 == 107 {
            let is_admitted = pacer.turn_of_request(&modest, now).is_ok();
            admitted += u32::from(is_admitted);
            modest_refused += u32::from(!is_admitted);
        }
    }
    assert!(modest_refused <= 3, "{modest_refused}");
    assert!((1000..=1051).contains(&admitted), "{admitted}");
}
