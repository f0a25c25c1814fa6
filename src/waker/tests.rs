use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::*;
use crate::{api::names, cluster::fixtures::*};

fn view_of(workloads: &[Value]) -> View {
    let mut view = View::default();
    view.set_policy(parse(policy(workloads)));
    view
}

fn web() -> Value {
    sleeping_web("Dehydrated")
}

fn listening_for_web(now: Instant) -> Listeners {
    let mut listeners = Listeners::default();
    let [listener] = listeners.update(&view_of(&[web()]), now).try_into().ok().unwrap();
    listeners.0.insert(listener.route.waker_port, listener);
    listeners
}

#[test]
fn a_route_works_for_30_seconds_after_it_has_left_the_status() {
    let start = Instant::now();
    let after = |seconds| start + Duration::from_secs(seconds);
    let mut listeners = listening_for_web(start);
    listeners.update(&view_of(&[web()]), after(1));
    listeners.update(&view_of(&[]), after(100));
    listeners.update(&view_of(&[]), after(120));
    assert_eq!([129, 130].map(|it| listeners.get(20000, after(it)).is_some()), [true, false]);
}

#[test]
fn a_port_that_is_given_to_another_workload_leads_there_without_being_opened_again() {
    let now = Instant::now();
    let mut listeners = listening_for_web(now);
    let unopened = listeners.update(&view_of(&[merged(web(), json!({"uid": "api"}))]), now);
    assert_eq!((unopened.len(), &*listeners.get(20000, now).unwrap().uid), (0, "api"));
}

#[test]
fn many_connections_start_one_wake_for_each_sleep() {
    let mut demands = Demands::default();
    assert_eq!([5, 5, 7, 7].map(|sleep| demands.record("web", sleep)), [true, false, true, false]);
    demands.lapse("web", 5);
    assert!(!demands.record("web", 7));
    demands.lapse("web", 7);
    assert_eq!((demands.generation("web"), demands.record("web", 7)), (Some(7), true));
}

#[test]
fn a_connection_is_remembered_until_its_sleep_is_over() {
    let mut demands = Demands::default();
    demands.record("web", 5);
    demands.forget_ended(&view_of(&[sleeping_web("Rehydrating")]));
    assert_eq!(demands.generation("web"), Some(5));
    demands.forget_ended(&view_of(&[merged(web(), json!({"generation": 7}))]));
    assert_eq!(demands.generation("web"), None);
}

#[test]
fn a_new_policy_of_the_same_name_is_not_followed() {
    let mut view = view_of(&[web()]);
    view.set_policy(parse(merged(policy(&[]), json!({"metadata": {"uid": "another"}}))));
    assert_eq!(view.routes().count(), 1);
    view.set_policy(parse(policy(&[])));
    assert_eq!(view.routes().count(), 0);
}

#[test]
fn connections_go_only_to_serving_pods_and_never_back_to_a_waker() {
    let backend = |labels: Value, conditions: Value| {
        let slice = json!({
            "metadata": {"labels": merged(json!({names::SLICE_SERVICE: "web"}), labels)},
            "ports": [{"name": "metrics", "port": 9090}, {"name": "http", "port": 8080}],
            "endpoints": [{"addresses": ["192.0.2.1"], "conditions": conditions}],
        });
        let mut view = view_of(&[web()]);
        view.slices.insert("web-1".into(), parse(object("web-1", slice)));
        view.backend(view.routes().next().unwrap().1).map(|address| address.to_string())
    };
    assert_eq!(backend(json!({}), json!({"ready": true})).as_deref(), Some("192.0.2.1:8080"));
    assert_eq!(backend(json!({}), json!({"ready": true, "serving": false})), None);
    assert_eq!(backend(json!({}), json!({"serving": true, "terminating": true})), None);
    assert_eq!(backend(json!({names::SLICE_MANAGED_BY: names::SLICE_MANAGER}), json!({})), None);
    assert_eq!(backend(json!({names::SLICE_SERVICE: "api"}), json!({})), None);
}
