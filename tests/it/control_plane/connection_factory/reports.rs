//! What the operator makes of its gateway pods' reports. No pod runs here, so servers stand in.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{
    api::path,
    assert_contains,
    gateway::factory::Factory,
    objects::With,
    process::{free_port, stdout},
    stack::Stack,
    wait_eq, wait_until,
};

/// Serves an admin port, on a loopback address of its own.
#[derive(Clone, Default)]
pub struct Replica(Arc<Mutex<State>>);

/// Gives a status and a body, for the number of the question.
type Answer = Box<dyn Fn(u64) -> (u16, Value) + Send>;

#[derive(Default)]
struct State {
    /// Without it, connections are closed unanswered.
    answer: Option<Answer>,
    questions: u64,
}

impl Replica {
    fn standing_in_for(pod: &Value) -> Self {
        let [high, low] = free_port().to_be_bytes();
        let (address, replica) = (Ipv4Addr::new(127, 77, high, low), Self::default());
        let (listener, state) = (TcpListener::bind((address, 7071)).unwrap(), replica.0.clone());
        replica.reports(json!({"length": 0}));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let mut state = state.lock();
                state.questions += 1;
                if let Some((code, body)) = state.answer.as_ref().map(|it| it(state.questions)) {
                    let _ = write!(stream, "HTTP/1.0 {code} Answer\r\n\r\n{body}");
                }
            }
        });
        let [namespace, name] =
            ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap());
        let running = json!({"phase": "Running", "podIP": address, "podIPs": [{"ip": address}]});
        let status = path("Pod", namespace, name) + "/status";
        Stack::shared().api.patch(&status, json!({"status": running})).ok();
        replica
    }

    fn reports(&self, report: Value) {
        self.answers(move |_| (200, report.clone()));
    }

    fn answers(&self, answer: impl Fn(u64) -> (u16, Value) + Send + 'static) {
        self.0.lock().answer = Some(Box::new(answer));
    }

    fn wait_for_questions(&self, count: u64) {
        let before = self.0.lock().questions;
        wait_until("the operator to ask", || self.0.lock().questions >= before + count);
    }
}

/// Its pods run, but are not ready.
pub fn running(namespace: &str, spec: Value) -> (Factory, [Replica; 2]) {
    let api = &Stack::shared().api;
    api.create_namespace(namespace, json!({}));
    let threshold = json!({"queue": "tasks", "high": 100, "low": 20});
    let spec = json!({"protocol": "Redis", "thresholds": {"messages": threshold}}).with(spec);
    let factory = Factory::create(api, namespace, "orders", spec);
    factory.wait("Armed", "False/Unobserved");
    factory.wait("MetricsAvailable", "Unknown/Unobserved");
    wait_eq(|| factory.pods().len(), 2);
    let pods = factory.pods();
    (factory, [&pods[0], &pods[1]].map(Replica::standing_in_for))
}

/// The line of `overdraft doctor` that is about `subject`.
fn finding(subject: &str) -> String {
    let printed = Stack::shared().api.overdraft(&["doctor"]).output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    printed.lines().find(|line| line.contains(subject)).expect(&printed).to_owned()
}

#[test]
fn a_length_that_wobbles_is_not_written_and_arming_shows_the_length_and_the_limit() {
    let (factory, [first, second]) = running("factory-figures", json!({}));
    first.answers(|question| (200, json!({"length": 10 + question})));
    factory.wait("MetricsAvailable", "True/Fresh");
    assert_eq!(factory.condition("Armed"), "False/NoBacklog");
    let version = || factory.get("ConnectionFactory")["metadata"]["resourceVersion"].take();
    let before = version();
    first.wait_for_questions(2);
    assert_eq!(version(), before);

    first
        .reports(json!({"armedBy": "Messages", "length": 150, "limit": 397.2, "ceilingLimit": 25}));
    factory.wait("Armed", "True/Messages");
    assert_eq!(factory.config()["armedUntil"], Value::Null, "a gateway arms itself");
    let get = ["get", "connectionfactories", "-n", "factory-figures", "--no-headers"];
    let row = stdout(&mut Stack::shared().api.kubectl(&get));
    assert_eq!(Vec::from_iter(row.split_whitespace())[3..7], ["True", "Messages", "150", "25"]);

    let problem = json!({"reason": "WrongType", "message": "the key is a hash"});
    second.reports(json!({"lengthProblem": problem}));
    assert_eq!(factory.wait("MetricsAvailable", "False/WrongType"), "the key is a hash");
    second.reports(json!({"length": 0, "missesQueue": true}));
    assert_contains(&factory.wait("MetricsAvailable", "False/QueueNotUsed"), "redis.database");
}

#[test]
fn growth_past_the_ceiling_shows_in_the_status_in_doctor_and_in_the_metrics() {
    let stack = Stack::shared();
    let (factory, [first, _]) = running("factory-bounded", json!({}));
    let not_slowed = json!([{"reason": "NoReplies", "addresses": ["192.0.2.7"]}]);
    let report = json!({"armedBy": "Messages", "notSlowed": not_slowed});
    first.answers(move |question| {
        let sent = 1000 * question;
        (200, report.clone().with(json!({"length": sent, "messages": sent})))
    });
    assert_contains(&factory.wait("ProducersSlowed", "False/NoReplies"), "replies off");
    assert_eq!(factory.get("ConnectionFactory")["status"]["notSlowed"], not_slowed);
    factory.wait("Bounded", "False/ProducersNotSlowed");
    assert_contains(&finding("factory-bounded/orders: Bounded is false"), "FAILED");
    let series = || {
        let page = stack.leader().metrics();
        let of_factory = page.lines().filter(|line| line.contains("\"factory-bounded\""));
        Vec::from_iter(of_factory.filter(|line| line.contains("Bounded")).map(str::to_owned))
    };
    let labels = r#"condition="Bounded",connection_factory="orders",workspace="factory-bounded""#;
    assert_eq!(series(), [format!("overdraft_connection_factory_condition{{{labels}}} 0")]);

    first.reports(json!({"length": 200}));
    factory.wait("Bounded", "True/NotGrowing");
    stack.api.delete(&factory.path("ConnectionFactory")).ok();
    wait_until("its series to go", || series().is_empty());
}

#[test]
fn a_pod_that_gives_no_report_is_never_passed_over_in_silence() {
    let (factory, [first, _]) = running("factory-silent", json!({"destination": {"tls": {}}}));
    factory.make_pods_ready();
    factory.wait("GatewaysReporting", "True/Reporting");
    first.0.lock().answer = None;
    assert_contains(&factory.wait("GatewaysReporting", "False/PodUnreachable"), "NetworkPolicy");
    assert_contains(&finding("factory-silent/orders: GatewaysReporting"), "FAILED");
    assert_eq!(factory.condition("Ready"), "True/Serving");

    // As 0.3.0 answers.
    first.answers(|_| (404, json!("try /healthz, /readyz or /metrics")));
    factory.wait("GatewaysReporting", "False/OutdatedImage");
    assert_contains(&factory.wait("Ready", "False/OutdatedImage"), "in the clear");
}
