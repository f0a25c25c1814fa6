use serde_json::{Value, json};

use crate::{
    node::dehydration::waking::Pair,
    support::{
        api::path,
        objects::marks,
        process::stdout,
        sleepers::{POLICY, Sleepers, fetch},
        wait_eq,
    },
};

#[test]
fn a_running_waker_needs_no_operator() {
    let pair = Pair::new("no-operator");
    let api = &pair.0.api;
    let scale = |replicas: u32| {
        api.patch(
            &path("Deployment", "overdraft", "overdraft/scale"),
            json!({"spec": {"replicas": replicas}}),
        )
        .ok()
    };
    let abandoned = Sleepers::new(api, "no-operator-or-policy", json!({}));
    abandoned.add_web("web", 2, "");
    abandoned.wait_until_asleep("web");
    pair.wait_until_asleep();
    pair.0.edit_policy(json!({"minIdle": "1h"}));
    scale(0);
    let operators =
        path("Pod", "overdraft", "") + "?labelSelector=app.kubernetes.io/component=operator";
    wait_eq(|| api.list(&operators).len(), 0);

    api.delete(&abandoned.path("DehydrationPolicy", POLICY)).ok();
    assert_eq!(abandoned.policy(), Value::Null);
    pair.assert_one_wake_serves_all();
    fetch(abandoned.address("web"));
    assert_eq!(abandoned.replicas("web"), 2);

    scale(2);
    stdout(&mut api.kubectl(&["rollout", "status", "deployment/overdraft", "-n", "overdraft"]));
    pair.assert_handed_back();
    wait_eq(|| abandoned.wakers_objects(), [""; 0]);
    wait_eq(|| marks(&abandoned.get("Deployment", "web")), [""; 0]);
}
