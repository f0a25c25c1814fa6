use serde_json::{Value, json};

use crate::support::{assert_contains, process::stdout, sleepers::policy, stack::Stack};

#[test]
fn rejects_an_invalid_policy_naming_the_field() {
    let api = &Stack::shared().api;
    let activity = |signal: Value| json!({"activity": [signal]});
    let percents = |optimal, maximal| json!({"optimalPercent": optimal, "maximalPercent": maximal});
    let cases = [
        (json!({"selector": null}), "spec.selector: Required"),
        (json!({"activity": []}), "spec.activity"),
        (activity(json!({})), "spec.activity[0]: Invalid value: exactly one of"),
        (activity(json!({"counter": "a", "gauge": "b"})), "exactly one of"),
        (activity(json!({"counter": "up{namespace=\"other\"}"})), "spec.activity[0].counter"),
        (activity(json!({"gauge": "up or vector(0)"})), "spec.activity[0].gauge"),
        (activity(json!({"cpuBelow": 0})), "spec.activity[0].cpuBelow"),
        (
            activity(json!({"gauge": "up", "matchLabels": {"namespace": "other"}})),
            "spec.activity[0].matchLabels",
        ),
        (
            json!({"criteria": {"workingSet": {"optimal": "2Gi", "maximal": "1500Mi"}}}),
            "spec.criteria.workingSet.maximal",
        ),
        (
            json!({"criteria": {"requests": {"optimal": "1GB", "maximal": "2Gi"}}}),
            "requests.optimal",
        ),
        (json!({"criteria": {"nodeMemory": percents(90, 101)}}), "nodeMemory.maximalPercent"),
        (json!({"criteria": {"capacityDebt": percents(60, 50)}}), "capacityDebt.maximalPercent"),
        (json!({"ignorePorts": ["Metrics"]}), "spec.ignorePorts[0]"),
        (json!({"mode": "Sometimes"}), "spec.mode"),
        (json!({"minThreshold": "1h"}), "spec.minThreshold"),
        (json!({"maxThreshold": "1d"}), "spec.maxThreshold"),
        (json!({"minIdle": "0"}), "spec.minIdle"),
        (json!({"wakeTimeout": "2h"}), "spec.wakeTimeout"),
        (json!({"waker": {"replicas": 0}}), "spec.waker.replicas"),
    ];
    for (spec, field) in cases {
        let message = api.create("default", &policy("invalid", spec)).error(422);
        assert_contains(&message.replace("\"object\": ", ""), field);
    }
    let long = api.create("default", &policy(&"x".repeat(58), json!({}))).error(422);
    assert_contains(&long, "metadata.name must have no dot, and at most 57 characters");
}

#[test]
fn accepts_the_examples() {
    for example in ["previews", "notebooks"] {
        let file = format!("--filename=examples/dehydration-{example}.yaml");
        let applied =
            stdout(&mut Stack::shared().api.kubectl(&["apply", "--dry-run=server", &file]));
        assert_contains(&applied, &format!("dehydrationpolicy.overdraft.dev/{example} created"));
    }
}

#[test]
fn fills_in_the_defaults() {
    let path = "/apis/overdraft.dev/v1alpha1/namespaces/default/dehydrationpolicies?dryRun=All";
    let created = |spec| Stack::shared().api.post(path, &policy("a", spec)).ok()["spec"].take();
    let expected = json!({
        "criteria": {"nodeMemory": {"optimalPercent": 90, "maximalPercent": 95}},
        "mode": "Adaptive",
        "minThreshold": "1s",
        "maxThreshold": "30m",
        "minIdle": "1m",
        "wakeTimeout": "2m",
        "waker": {"replicas": 2},
    });
    let bare = json!({"criteria": null, "mode": null, "minIdle": null, "waker": null});
    assert_eq!(created(bare), policy("a", expected)["spec"]);
    assert_eq!(created(json!({"criteria": {}}))["criteria"], json!({}));
}
