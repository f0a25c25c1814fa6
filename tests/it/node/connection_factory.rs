//! A producer, a gateway pod, a real queue and the Prometheus that watches it.

use std::{
    io::Write,
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::json;

use crate::support::{
    PATIENCE,
    api::Api,
    gateway::{
        factory::Factory,
        redis::{Client, Redis, encode},
    },
    objects::{self, With},
    process::stdout,
    wait_for, wait_until,
};

const NAMESPACE: &str = "pacing";
pub const NODE: &str = "10.244.0.1";
const STEP: i64 = 3000;

/// A broker runs on the node, and pods find it by DNS as `name`.
pub fn name_as_service(api: &Api, namespace: &str, name: &str, port: u16) {
    let service =
        json!({"kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": port}]}});
    let endpoints = json!({
        "kind": "EndpointSlice",
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "addressType": "IPv4",
        "ports": [{"name": "", "port": port}],
        "endpoints": [{"addresses": [NODE]}],
    });
    api.create(namespace, &service).ok();
    api.create(namespace, &endpoints).ok();
}

/// Exports the length of the stream `orders`.
fn exporter(port: u16) -> serde_json::Value {
    let script = format!(
        r#"mkdir /tmp/www; httpd -p 9121 -h /tmp/www; trap exit TERM
        while sleep 1; do
          length=$(printf 'XLEN orders\r\nQUIT\r\n' | nc {NODE} {port} | head -1 | tr -d ':\r')
          echo "orders_waiting $length" >/tmp/page && mv /tmp/page /tmp/www/metrics
        done"#
    );
    objects::pod("exporter").with(json!({
        "metadata": {"annotations": {"prometheus.io/port": "9121"}},
        "spec": {"containers": [objects::container(&script, json!({}))]},
    }))
}

/// Keeps ten messages under way, and returns when each was stored, by Redis's own clock.
fn produce(mut client: Client, stop: &AtomicBool) -> Vec<i64> {
    let (message, mut stored) = (encode("XADD orders * item 1"), Vec::new());
    client.stream().write_all(&message.repeat(10)).unwrap();
    while !stop.load(Relaxed) {
        let id = client.lines(2).remove(1);
        stored.push(id.split_once('-').unwrap().0.parse().unwrap());
        client.stream().write_all(&message).unwrap();
        // A few thousand a second are flood enough.
        thread::sleep(Duration::from_micros(200));
    }
    stored
}

/// The median over all tenths of the middle of a step: a stall of the whole machine
/// spoils only a few of them.
fn rate(stored: &[i64], step_start: i64) -> f64 {
    let middle = step_start + STEP / 10..step_start + STEP * 9 / 10;
    let times: Vec<i64> = stored.iter().copied().filter(|time| middle.contains(time)).collect();
    let stretch = times.len() / 10;
    let mut spans: Vec<i64> = times.windows(stretch + 1).map(|it| it[stretch] - it[0]).collect();
    spans.sort_unstable();
    stretch as f64 * 1000.0 / spans[spans.len() / 2] as f64
}

#[test]
fn a_full_queue_slows_its_producer_step_by_step_and_an_empty_one_lets_it_go() {
    let (api, redis) = (Api::of_node(), Redis::listening_also_on(NODE));
    api.create_namespace(NAMESPACE, json!({}));
    api.create(NAMESPACE, &exporter(redis.port)).ok();
    name_as_service(&api, NAMESPACE, "redis", redis.port);
    let spec = json!({
        "protocol": "Redis",
        "destination": {"host": "redis", "port": redis.port},
        "thresholds": {"messages": {"metric": "orders_waiting", "high": 3000, "low": 2500}},
        "flowControl": {"maximum": 400, "minimum": 50, "interval": "9s", "steps": 3},
        "replicas": 1,
    });
    let factory = Factory::create(&api, NAMESPACE, "orders", spec);
    factory.wait("Ready", "True/Serving");
    factory.wait("MetricsAvailable", "True/Fresh");
    let service =
        format!("{}:{}", factory.get("Service")["spec"]["clusterIP"].as_str().unwrap(), redis.port);
    let stream = wait_for("the Service", || {
        TcpStream::connect_timeout(&service.parse().unwrap(), Duration::from_secs(1)).ok()
    });
    stream.set_nodelay(true).and_then(|()| stream.set_read_timeout(Some(PATIENCE))).unwrap();

    let logged = |word: &str| {
        wait_for(word, || {
            let log =
                stdout(&mut api.kubectl(&["logs", "-n", NAMESPACE, "deployment/orders-gateway"]));
            let line = log.lines().find(|line| line.contains(word))?;
            Some(line.split(' ').next()?.parse::<Timestamp>().unwrap().as_millisecond())
        })
    };
    let wait_past = |time| wait_until("a step", || Timestamp::now().as_millisecond() > time);
    let stop = AtomicBool::new(false);
    let (armed, climb, stored) = thread::scope(|scope| {
        let producer = scope.spawn(|| produce(Client::new(stream), &stop));
        let steering = scope.spawn(|| {
            factory.wait("Armed", "True/Messages");
            let armed = logged(" armed");
            wait_past(armed + 4 * STEP);
            // From here on, a consumer keeps up.
            let consume = || redis.ask("XTRIM orders MAXLEN 0");
            wait_until("it to disarm", || {
                !consume().is_empty() && factory.condition("Armed") == "False/NoBacklog"
            });
            let climb = armed + ((logged(" disarmed") - armed) / STEP + 1) * STEP;
            wait_until("the climb", || {
                !consume().is_empty() && Timestamp::now().as_millisecond() > climb + 3 * STEP
            });
            (armed, climb)
        });
        let steered = steering.join();
        stop.store(true, Relaxed);
        let (armed, climb) = steered.unwrap();
        (armed, climb, producer.join().unwrap())
    });

    let down =
        (0..).zip([400.0, 200.0, 100.0, 50.0]).map(|(step, limit)| (armed + step * STEP, limit));
    let up = (0..).zip([166.667, 283.333]).map(|(step, limit)| (climb + step * STEP, limit));
    for (start, limit) in down.chain(up) {
        let measured = rate(&stored, start);
        println!("{measured:.1} messages a second under a limit of {limit}");
        assert!((measured / limit - 1.0).abs() <= 0.05, "{measured} under a limit of {limit}");
    }
    let unlimited = rate(&stored, climb + 2 * STEP);
    assert!(unlimited > 400.0 * 1.05, "{unlimited} with no limit");
}
