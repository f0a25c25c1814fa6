use std::thread;

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    objects::{With, marks, workload},
    process::stdout,
    sleepers::Sleepers,
    tenant::Tenant,
};

#[test]
fn switching_dehydration_off_wakes_what_sleeps_and_nothing_else_under_a_throttle() {
    let sleepers = Sleepers::of(Tenant::on(&Api::of_node(), "switched-off", json!({})), json!({}));
    let helm = |args: &[&str]| stdout(sleepers.api.helm(args).args(["-n", "overdraft", "--wait"]));
    sleepers.add_slow_web("web");
    sleepers.create(&workload("Deployment", "forged").with(json!({"spec": {"replicas": 0}}))).ok();
    sleepers.wait_until_asleep("web");
    sleepers.overdraw(Stage::AllRejected);
    let note = json!({"replicas": 50, "generation": 1, "policyUid": "none"}).to_string();
    let annotations = json!({"overdraft.dev/dehydrated": note});
    sleepers.patch("Deployment", "forged", json!({"metadata": {"annotations": annotations}})).ok();

    thread::scope(|scope| {
        scope.spawn(|| sleepers.assert_served_while_waking("web"));
        let off = "--set=dehydration.enabled=false";
        helm(&["upgrade", "overdraft", "charts/overdraft", "--reuse-values", off]);
        assert_eq!(sleepers.get("Deployment", "web")["status"]["readyReplicas"], 1);
    });
    assert_eq!(marks(&sleepers.get("Deployment", "web")), [""; 0]);
    assert_eq!((sleepers.record("web"), sleepers.replicas("forged")), (Value::Null, json!(0)));
    assert_eq!(sleepers.api.get(&path("ClusterRole", "", "overdraft-release")), Value::Null);

    sleepers.api.delete(&sleepers.path("Deployment", "forged")).ok();
    helm(&["rollback", "overdraft"]);
}
