//! Whatever ends a sleep, the workload is left as it was.

use jiff::{SignedDuration, Timestamp};
use overdraft::engine::Stage;
use serde_json::{Value, json};

use super::sleepers;
use crate::support::{
    assert_contains,
    objects::{With, autoscaler, marks, sleeper},
    process::{stderr, stdout},
    sleepers::{POLICY, Sleepers},
    stack::Stack,
    tenant::Tenant,
    timed::{annotated, make_idle, make_ready, timed},
    wait_eq, wait_until,
};

fn put_to_sleep(stack: &Stack, sleepers: &Sleepers, names: &[&str]) {
    for name in names {
        sleepers.create(&timed("Deployment", name, 3)).ok();
        make_idle(stack, sleepers, name, 3);
    }
    names.iter().for_each(|name| sleepers.wait_until_asleep(name));
}

#[track_caller]
fn assert_restored(sleepers: &Sleepers, name: &str) {
    wait_eq(|| sleepers.replicas(name), 3);
    wait_eq(|| marks(&sleepers.get("Deployment", name)), ["wake-at"]);
    let managers = || sleepers.get("Deployment", name)["metadata"]["managedFields"].to_string();
    wait_until("Overdraft to own no field", || !managers().contains("overdraft-sleep"));
}

#[test]
fn a_timer_a_command_a_label_and_the_policys_deletion_each_wake() {
    let selector = json!({"matchExpressions": [{"key": "kept", "operator": "DoesNotExist"}]});
    let sleepers = sleepers("woken", json!({"selector": selector}));
    let wake = |name: &str| sleepers.api.overdraft(&["wake", name, "-n", "woken"]);
    sleepers.create(&autoscaler("command", 1, 5)).ok();
    put_to_sleep(Stack::shared(), &sleepers, &["timer", "command", "label", "gone", "rest"]);
    assert_eq!(sleepers.record("rest")["replicas"], 3);

    let soon = Timestamp::now() + SignedDuration::from_secs(3);
    sleepers.patch("Deployment", "timer", annotated("wake-at", soon.to_string())).ok();
    assert_restored(&sleepers, "timer");
    assert!(Timestamp::now() >= soon);
    assert_eq!(sleepers.state("timer"), "Rehydrating/WakeAt");

    assert_eq!(stdout(&mut wake("deploy/command")), "Deployment command is waking (replicas: 3)\n");
    assert_restored(&sleepers, "command");
    assert_eq!(sleepers.state("command"), "Rehydrating/Requested");
    assert_eq!(sleepers.record("command")["scaleUps"], Value::Null);
    assert_contains(&stdout(&mut wake("command")), "is not asleep");
    assert_contains(
        &stderr(&mut wake("nothing"), 2),
        "no DehydrationPolicy in namespace woken selects",
    );
    assert_contains(&stderr(&mut wake("job/rest"), 2), "only a deployment or a statefulset");

    sleepers.patch("Deployment", "label", json!({"metadata": {"labels": {"kept": ""}}})).ok();
    assert_restored(&sleepers, "label");
    make_ready(&sleepers, "label", 3);
    wait_eq(|| sleepers.record("label"), Value::Null);

    // As `kubectl rollout undo` does.
    sleepers.patch("Deployment", "rest", annotated("dehydrated", Value::Null)).ok();
    wait_eq(|| marks(&sleepers.get("Deployment", "rest")), ["dehydrated", "wake-at"]);
    assert_eq!(sleepers.replicas("rest"), 0);
    sleepers.api.delete(&sleepers.path("Deployment", "gone")).ok();
    sleepers.api.delete(&sleepers.path("DehydrationPolicy", POLICY)).ok();
    assert_eq!(sleepers.policy(), Value::Null);
    assert_restored(&sleepers, "rest");
    wait_eq(|| sleepers.wakers_objects(), [""; 0]);
}

#[test]
fn a_users_zero_stays_even_if_an_old_note_comes_back() {
    let sleepers = sleepers("own-zero", json!({}));
    put_to_sleep(Stack::shared(), &sleepers, &["web"]);
    let note = sleepers.get("Deployment", "web")["metadata"]["annotations"].take();
    sleepers.edit_policy(json!({"mode": "Never"}));
    assert_restored(&sleepers, "web");

    sleepers.patch("Deployment", "web", json!({"spec": {"replicas": 0}})).ok();
    wait_eq(|| sleepers.state("web"), "Blocked/ScaledToZero");
    sleepers.patch("Deployment", "web", json!({"metadata": {"annotations": note}})).ok();
    wait_eq(|| marks(&sleepers.get("Deployment", "web")), ["wake-at"]);
    assert_eq!(sleepers.replicas("web"), 0);
}

#[test]
fn backs_off_when_a_gitops_tool_keeps_putting_the_replicas_back() {
    let (stack, sleepers) = (Stack::shared(), sleepers("gitops", json!({})));
    let sync = || {
        let path = sleepers.path("Deployment", "web") + "?fieldManager=gitops";
        let manifest = timed("Deployment", "web", 2);
        // Without `force`: Overdraft must leave nothing to conflict with.
        wait_until("an apply without a conflict", || {
            let content_type = "application/apply-patch+yaml";
            sleepers.api.send(reqwest::Method::PATCH, &path, content_type, &manifest).code < 300
        });
        make_idle(stack, &sleepers, "web", 2);
    };
    sync();
    for _ in 0..3 {
        sleepers.wait_until_asleep("web");
        sync();
    }
    wait_eq(|| sleepers.state("web"), "Blocked/ScaledUpRepeatedly");
    let not_before: Timestamp =
        sleepers.record("web")["notBefore"].as_str().unwrap().parse().unwrap();
    assert!(not_before > Timestamp::now() + SignedDuration::from_mins(5));
    let events = || sleepers.api.events("gitops", "web", "ScaledUpRepeatedly");
    wait_eq(|| events().len(), 1);
    assert_contains(&events()[0], "if that is a GitOps tool, have it ignore spec.replicas");
}

#[test]
fn sleep_is_no_way_around_a_throttle() {
    let sleepers = Sleepers::of(
        Tenant::new(
            "no-loophole",
            json!({"meters": [
                {"name": "load", "gauge": "vector(0) > 0"}, {"name": "cpu", "preset": "CpuRequests"},
            ]}),
        ),
        json!({}),
    );
    sleepers.create(&timed("Deployment", "forged", 0)).ok();
    put_to_sleep(Stack::shared(), &sleepers, &["web"]);
    sleepers.overdraw(Stage::AllRejected);

    let containers = [sleeper(json!({"requests": {"cpu": "8"}}))];
    let larger = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    sleepers.patch("Deployment", "web", larger).refused();
    let note = json!({"replicas": 50, "generation": 1, "policyUid": "none"}).to_string();
    for name in ["forged", "web"] {
        sleepers.patch("Deployment", name, annotated("dehydrated", note.clone())).ok();
    }
    sleepers.api.delete(&sleepers.path("DehydrationPolicy", POLICY)).ok();
    assert_restored(&sleepers, "web");
    assert_eq!(sleepers.replicas("forged"), 0);
}

#[test]
fn the_size_survives_a_stop_before_the_zero_and_release_restores_it() {
    let stack = Stack::start("stopped-sleep", &["--lease-duration=3s"]);
    let sleepers = Sleepers::new(&stack.api, "stopped", json!({}));
    sleepers.create(&timed("Deployment", "web", 3)).ok();
    let refusal = sleepers.refuse_zero("web");
    make_idle(&stack, &sleepers, "web", 3);
    wait_eq(|| sleepers.state("web"), "Dehydrated/Idle");
    stack.replicas.iter().for_each(|replica| replica.kill());
    assert_eq!(
        (sleepers.replicas("web"), sleepers.record("web")["replicas"].take()),
        (3.into(), 3.into())
    );

    drop(refusal);
    stack.start_operator();
    sleepers.wait_until_asleep("web");
    let in_debt = Tenant::on(&stack.api, "in-debt", json!({}));
    in_debt.overdraw(Stage::AllRejected);
    let note = json!({"replicas": 2, "generation": 1, "policyUid": "gone"}).to_string();
    in_debt.create(&timed("Deployment", "orphan", 0).with(annotated("dehydrated", note))).ok();
    stack.prometheus.stop();
    sleepers.create(&timed("Deployment", "unseen", 1)).ok();
    make_idle(&stack, &sleepers, "unseen", 1);
    wait_eq(|| sleepers.state("unseen"), "Blocked/MetricsUnavailable");
    assert_eq!(sleepers.state("web"), "Dehydrated/Idle");

    assert!(stack.replicas.iter().all(|replica| replica.stop().success()));
    let printed = stdout(&mut stack.api.overdraft(&["release", "--only-sleep"]));
    assert_contains(&printed, "released sleep of deployments/web");
    assert_contains(&printed, "left deployments/orphan in in-debt asleep");
    assert_contains(&stdout(&mut stack.api.overdraft(&["release"])), "; nothing remains");
    assert_eq!(in_debt.get("Deployment", "orphan")["spec"]["replicas"], 2);
    assert_restored(&sleepers, "web");
    assert_eq!(sleepers.record("web"), Value::Null);
}

#[test]
fn disabling_dehydration_drops_the_operators_rights_but_not_the_uninstall_hooks() {
    let rendered = |template: &str| {
        let values = "--set=prometheus.url=http://prometheus,dehydration.enabled=false";
        stdout(
            Stack::shared()
                .api
                .helm(&["template", "charts/overdraft", values])
                .args(template.split_whitespace()),
        )
    };
    assert_contains(&rendered("-s templates/uninstall.yaml"), "deployments/scale");
    let all = rendered("--no-hooks");
    assert!(!all.contains("endpointslices") && !all.contains("rolebindings"));
    assert!(!all.contains("--waker-image"));
}
