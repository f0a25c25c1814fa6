//! Connections wake, whatever they speak, and nothing else does.

use std::{
    io::{ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    thread,
    time::Duration,
};

use overdraft::waker::MAX_HELD;
use serde_json::{Value, json};

use crate::support::{
    api::Api,
    assert_contains,
    objects::marks,
    process::stdout,
    sleepers::{POLICY, Sleepers, connect, exchange, fetch, server, service},
    wait_eq, wait_until,
};

/// Echoes on port 7000, and is in use while a connection is open.
const ECHO: &str = "nc -ll -p 7000 -e cat &
    while sleep 1; do echo in_use $(netstat -tn | grep -c ':7000 .*ESTAB') >next; mv next metrics; done &";

/// An HTTP Deployment of three, and a StatefulSet that speaks something else.
pub struct Pair(pub Sleepers);

impl Pair {
    pub fn new(namespace: &str) -> Self {
        let sleepers = Sleepers::new(&Api::of_node(), namespace, json!({}));
        sleepers.add_web("web", 3, "");
        sleepers.create(&server("StatefulSet", "echo", 1, ECHO)).ok();
        sleepers.create(&service("echo", 7000)).ok();
        Self(sleepers)
    }

    pub fn wait_until_asleep(&self) {
        ["web", "echo"].iter().for_each(|name| self.0.wait_until_asleep(name));
    }

    /// 100 connections to each, all at once. The policy must not put them to sleep again meanwhile.
    pub fn assert_one_wake_serves_all(&self) {
        let sleepers = &self.0;
        let (web, echo) = (sleepers.address("web"), sleepers.address("echo"));
        let wakes = sleepers.waker_metric("wakes_total", &[]);
        thread::scope(|scope| {
            for client in 0..100 {
                scope.spawn(move || assert_contains(&fetch(web), "web-"));
                let message = format!("\0\u{1}client {client}");
                scope.spawn(move || assert_eq!(exchange(echo, &message).unwrap(), message));
            }
        });
        assert_eq!(sleepers.waker_metric("wakes_total", &[]) - wakes, 2.0);
        assert_eq!([sleepers.replicas("web"), sleepers.replicas("echo")], [3, 1]);
    }

    pub fn assert_handed_back(&self) {
        for (kind, name) in [("Deployment", "web"), ("StatefulSet", "echo")] {
            wait_eq(|| self.0.diversions(name), [Value::Null; 0]);
            wait_eq(|| marks(&self.0.get(kind, name)), [""; 0]);
        }
    }
}

#[test]
fn a_hundred_connections_of_any_protocol_are_served_by_one_wake() {
    let pair = Pair::new("hundred");
    let sleepers = &pair.0;
    pair.wait_until_asleep();
    sleepers.edit_policy(json!({"minIdle": "1h"}));

    let scraped = SocketAddr::new(sleepers.address("web").ip(), 9090);
    // For a moment, kube-proxy still sends it to the pod that has gone.
    let scrape =
        || TcpStream::connect_timeout(&scraped, Duration::from_secs(1)).unwrap_err().kind();
    wait_eq(scrape, ErrorKind::ConnectionRefused);
    // The kubelet has been probing the waker all along, and this scrapes it.
    assert_eq!(sleepers.waker_metric("connections_total", &[]), 0.0);
    assert_eq!(sleepers.replicas("web"), 0);

    pair.assert_one_wake_serves_all();
    pair.assert_handed_back();
    wait_eq(|| sleepers.api.events("hundred", "web", "Rehydrating"), ["Waking: Connection"]);

    // One long connection, as of a WebSocket, keeps a workload up while its neighbour sleeps.
    let mut stream = connect(sleepers.address("echo")).unwrap();
    let read = ["exec", "-n", "hundred", "echo-0", "--", "cat", "/tmp/metrics"];
    wait_eq(|| stdout(&mut sleepers.api.kubectl(&read)), "in_use 1\n");
    sleepers.edit_policy(json!({"minIdle": "8s"}));
    sleepers.wait_until_asleep("web");
    assert_eq!(sleepers.state("echo"), "Active/RecentlyUsed");
    let mut echoed = [0];
    stream.write_all(b"!").and_then(|()| stream.read_exact(&mut echoed)).unwrap();
    assert_eq!(&echoed, b"!");
}

#[test]
fn deleting_the_policy_loses_no_connection_and_leaves_nothing() {
    let sleepers = Sleepers::new(&Api::of_node(), "deleted-policy", json!({}));
    sleepers.add_slow_web("web");
    sleepers.wait_until_asleep("web");
    // As Argo CD does. It takes a policy's dependents first, whatever finalizers it has.
    let delete = ["delete", "dehydrationpolicy", POLICY, "--cascade=foreground", "--wait=false"];
    stdout(sleepers.api.kubectl(&delete).args(["-n", "deleted-policy"]));

    sleepers.assert_served_while_waking("web");
    wait_eq(|| sleepers.wakers_objects(), [""; 0]);
    wait_eq(|| sleepers.policy(), Value::Null);
}

#[test]
fn by_default_a_connection_wakes_while_a_waker_is_lost() {
    let sleepers = Sleepers::new(&Api::of_node(), "evicted", json!({"waker": null}));
    sleepers.add_web("web", 1, "");
    sleepers.wait_until_asleep("web");
    sleepers.edit_policy(json!({"minIdle": "1h"}));
    let endpoints = || sleepers.diversions("web")[0]["endpoints"].as_array().unwrap().len();
    wait_eq(endpoints, 2);

    // So that the lost one is not replaced.
    let spec = json!({"hard": {"pods": 0}, "scopes": ["NotBestEffort"]});
    sleepers
        .create(&json!({"kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": spec}))
        .ok();
    wait_eq(|| sleepers.get("ResourceQuota", "full")["status"]["used"]["pods"].take(), "2");
    let wakers = sleepers.path("Pod", "") + "?labelSelector=overdraft.dev/component=waker";
    let lost = sleepers.api.list(&wakers)[0]["metadata"]["name"].take();
    sleepers.api.delete(&sleepers.path("Pod", lost.as_str().unwrap())).ok();
    wait_eq(|| sleepers.api.list(&wakers).len(), 1);

    assert_eq!(endpoints(), 1);
    assert_contains(&fetch(sleepers.address("web")), "web-");
}

#[test]
fn a_connection_finishes_a_wake_that_the_operator_only_began() {
    let sleepers = Sleepers::new(&Api::of_node(), "half-woken", json!({}));
    sleepers.add_web("web", 2, "");
    sleepers.wait_until_asleep("web");
    let _refusal = sleepers.refuse_operators_wake("web");
    sleepers.edit_policy(json!({"mode": "Never"}));
    wait_eq(|| sleepers.state("web"), "Rehydrating/ModeNever");
    assert_eq!(sleepers.replicas("web"), 0);

    assert_contains(&fetch(sleepers.address("web")), "web-");
    assert_eq!(sleepers.replicas("web"), 2);
}

#[test]
fn held_connections_are_limited_and_closed_when_the_wake_times_out() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let sleepers = Sleepers::new(&Api::of_node(), "timeout", json!({"wakeTimeout": "10s"}));
    sleepers.add_web("web", 1, "");
    sleepers.create(&server("Deployment", "deaf", 1, "")).ok();
    sleepers.create(&service("deaf", 1234)).ok();
    wait_eq(|| sleepers.state("deaf"), "Blocked/WakerUnable");
    wait_until("the cause", || {
        sleepers.record("deaf")["message"]
            .to_string()
            .contains("cannot connect to a pod of Service deaf")
    });
    sleepers.wait_until_asleep("web");
    let nowhere = json!({"template": {"spec": {"nodeSelector": {"no": "such-node"}}}});
    sleepers.patch("Deployment", "web", json!({"spec": nowhere})).ok();

    let address = sleepers.address("web");
    let clients: Vec<_> = (0..MAX_HELD + 5).map(|_| connect(address).unwrap()).collect();
    for mut client in clients {
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    }
    let closed = |why| sleepers.waker_metric("connections_total", &[why]);
    assert_eq!([closed("over_limit"), closed("timed_out")], [5.0, MAX_HELD as f64]);
    let told = "Not ready within the wakeTimeout of 10s; held connections were closed";
    wait_eq(|| sleepers.api.events("timeout", "web", "WakeTimeout"), [told]);
    assert_eq!(sleepers.replicas("deaf"), 1);
}
