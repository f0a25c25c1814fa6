//! More requests than the limit or the ceiling lets through within `maxWait`.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    gateway::{
        Gateway, armed_at, assert_takes_at_least, limit_of, max_wait, throttled,
        web::{Client, Scripted, Web, request},
    },
    objects::With,
    wait_eq, wait_until,
};

fn refusals(gateway: &Gateway) -> f64 {
    gateway.metric("pacing_refusals_total", &[])
}

fn by_team() -> Value {
    json!({"spec": {"http": {"producerHeader": "x-team"}}})
}

#[test]
fn a_request_that_would_wait_too_long_is_told_why_and_is_not_forwarded() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, armed_at(1).with(max_wait("10ms")));
    let (mut client, large) = (Client::new(gateway.port), "x".repeat(16 << 20));
    let mut passed = 0;
    let refusal = loop {
        client.ask("POST /", &[], "");
        match client.ask("POST /large", &[], &large) {
            response if response.subject() == "200" => passed += 1,
            refusal => break refusal,
        }
    };
    assert_eq!((refusal.subject(), refusal.header("retry-after")), ("429", Some("1")));
    assert_eq!(
        refusal.body,
        "FlowControlLimitExceeded: connection factory \"orders\" limits each producer to 1 \
         messages a second because its destination has been backed up. This request would wait \
         longer than flowControl.maxWait, and was not forwarded. Try again in 1 s.\n"
    );
    assert_eq!(web.requests().iter().filter(|it| it.subject() == "/large").count(), passed);
    assert_eq!((refusals(&gateway), gateway.metric("refused_requests_total", &[])), (1.0, 0.0));
    thread::sleep(Duration::from_secs(1));
    assert_eq!(client.post(&[], ""), 200);
}

#[test]
fn the_capacitys_delay_is_not_pacing() {
    let web = Web::start();
    let delayed = throttled("Interactive", "interactiveDelayUntil", json!({}));
    let gateway =
        Gateway::start("Http", web.port, armed_at(1000).with(delayed).with(max_wait("10ms")));
    assert_takes_at_least(0.3, || assert_eq!(Client::new(gateway.port).post(&[], ""), 200));
}

#[test]
fn of_80_calls_a_second_about_50_succeed_in_time_and_the_rest_are_refused_and_not_run() {
    let web = Web::taking(Duration::from_millis(100));
    let gateway = Gateway::start("Http", web.port, armed_at(50));
    let (port, started) = (gateway.port, Instant::now());
    let call = |number: u32| {
        thread::sleep((Duration::from_secs(1) * number / 80).saturating_sub(started.elapsed()));
        thread::spawn(move || {
            let mut client = Client::new(port);
            client.0.get_ref().set_read_timeout(Some(Duration::from_secs(2))).unwrap();
            client.post(&[], &number.to_string())
        })
    };
    let calls: Vec<_> = (0..640).map(call).collect();
    let statuses: Vec<u16> = calls.into_iter().map(|call| call.join().unwrap()).collect();
    let with = |status| (0..640).filter(|number| statuses[*number] == status).collect::<Vec<_>>();

    let mut run: Vec<usize> = web.bodies().iter().map(|body| body.parse().unwrap()).collect();
    run.sort_unstable();
    assert_eq!(run, with(200));
    assert_eq!((run.len() + with(429).len(), refusals(&gateway)), (640, with(429).len() as f64));
    let most = 50.0 * started.elapsed().as_secs_f64() + 4.0;
    assert!((400.0..most).contains(&(run.len() as f64)), "{} of at most {most}", run.len());
}

#[test]
fn a_greedy_producer_does_not_crowd_a_modest_one_out_of_a_total() {
    let web = Web::start();
    let total = json!({"spec": {"flowControl": {"per": "Total", "maxWait": "200ms"}}});
    let gateway = Gateway::start("Http", web.port, armed_at(50).with(total).with(by_team()));
    let is_over = AtomicBool::new(false);
    let statuses = thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| {
                let mut client = Client::new(gateway.port);
                while !is_over.load(Relaxed) {
                    client.post(&["x-team: greedy"], "");
                    thread::sleep(Duration::from_millis(10));
                }
            });
        }
        wait_until("the greedy one to be refused", || refusals(&gateway) > 0.0);
        let mut modest = Client::new(gateway.port);
        let statuses = [(); 15].map(|()| {
            thread::sleep(Duration::from_millis(100));
            modest.post(&["x-team: modest"], "")
        });
        is_over.store(true, Relaxed);
        statuses
    });
    // It takes one refusal for the gateway to learn that the limit is contested.
    assert!(statuses.iter().filter(|status| **status != 200).count() <= 1, "{statuses:?}");
}

/// Three messages of 1,000 bytes reach either ceiling, and the limit is too high to matter.
fn with_ceiling(measure: &str) -> Value {
    let unit = if measure == "bytes" { 1000 } else { 1 };
    let threshold = json!({"high": unit, "low": unit, "ceiling": 3 * unit});
    limit_of(1_000_000).with(json!({"spec": {"thresholds": {measure: threshold}}}))
}

fn send(gateway: &Gateway, path: &str, team: &str) -> Client {
    let mut client = Client::new(gateway.port);
    client.write(&request(
        &format!("POST {path}"),
        &[&format!("x-team: {team}")],
        &"x".repeat(1000),
    ));
    client
}

#[test]
fn at_the_ceiling_a_request_is_refused_after_max_wait_unless_flow_control_is_off() {
    for measure in ["messages", "bytes"] {
        let web = Web::start();
        let config = with_ceiling(measure).with(max_wait("200ms"));
        let gateway = Gateway::start("Http", web.port, config.clone());
        let _held = web.hold();
        let _in_flight = [(); 3].map(|()| send(&gateway, "/", "red"));
        wait_eq(|| web.requests().len(), 3);
        assert_takes_at_least(0.2, || {
            let refusal = send(&gateway, "/", "red").response();
            assert_eq!((refusal.subject(), refusal.header("retry-after")), ("429", Some("1")));
            assert_contains(&refusal.body, "in flight to its destination as its ceiling allows");
        });
        assert_eq!((web.requests().len(), refusals(&gateway)), (3, 1.0));
        assert_eq!(Client::new(gateway.port).ask("GET /", &[], "").subject(), "200");

        gateway.configure(config.with(json!({"spec": {"flowControl": {"enabled": false}}})));
        let _past_the_ceiling = send(&gateway, "/", "red");
        wait_eq(|| web.requests().len(), 5);
    }
}

#[test]
fn room_goes_to_each_producer_in_turn_and_to_its_requests_in_order() {
    let destination = Scripted::start();
    let config = with_ceiling("messages").with(max_wait("5m")).with(by_team());
    let gateway = Gateway::start("Http", destination.port, config);
    let mut in_flight = [(); 3].map(|()| (send(&gateway, "/", "greedy"), destination.accept()));
    let [gone, _waiting @ ..] = [
        ("/gone", "other"),
        ("/1", "greedy"),
        ("/2", "greedy"),
        ("/3", "greedy"),
        ("/a", "modest"),
    ]
    .map(|(path, team)| {
        let before = gateway.paced();
        let client = send(&gateway, path, team);
        wait_until("it to wait", || gateway.paced() > before);
        client
    });
    drop(gone);
    gateway.wait_for_log("whose client left while it was held");

    let server = &mut in_flight[0].1;
    server.response();
    for path in ["/1", "/a", "/2", "/3"] {
        server.write("HTTP/1.1 204 No Content\r\n\r\n");
        *server = destination.accept();
        assert_eq!(server.response().subject(), path);
        wait_eq(|| gateway.metric("in_flight_messages", &[]), 3.0);
    }
}
