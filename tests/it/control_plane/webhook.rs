//! The webhook as a server, its record of refusals, and the guard on its label.

use k8s_openapi::api::core::v1::ConfigMap;
use overdraft::{
    admission::{MAX_BODY_BYTES, refusals::Refusals},
    cluster::Record,
    engine::Stage,
};
use serde_json::{Value, json};

use crate::support::{
    api::path,
    assert_contains, metric,
    objects::{With, creation_review, pod},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

fn post(url: &str, body: impl Into<reqwest::blocking::Body>) -> (u16, String) {
    let response = Stack::shared().webhook_client().post(url).body(body).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

#[test]
fn rejects_what_is_no_admission_review() {
    let url = Stack::shared().webhook_url(0);
    let nested = format!(r#"{{"request": {{"uid": {}}}}}"#, "[".repeat(100_000));
    for body in [
        b"".to_vec(),
        b"{}".to_vec(),
        b"\xff\xfe".to_vec(),
        br#"{"request": 1}"#.to_vec(),
        nested.into_bytes(),
    ] {
        let (code, text) = post(&url, body);
        assert_eq!(code, 400);
        assert_contains(&text, "the body is no AdmissionReview");
    }
    let guessed = format!("{}/0", url.rsplit_once('/').unwrap().0);
    assert_eq!(post(&guessed, "{}"), (404, "only the API server calls this webhook".into()));
}

#[test]
fn rejects_a_body_larger_than_the_api_server_sends_without_reading_it() {
    use std::io::{Read, Write};
    let stack = Stack::shared();
    let mut stream = stack.webhook_stream(0);
    let url: reqwest::Url = stack.webhook_url(0).parse().unwrap();
    write!(
        stream,
        "POST {} HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n",
        url.path(),
        MAX_BODY_BYTES + 1
    )
    .unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[test]
fn admits_and_counts_an_object_that_it_cannot_understand() {
    let (stack, tenant) = (Stack::shared(), Tenant::new("odd-object", json!({})));
    tenant.overdraw(Stage::AllRejected);
    let is_allowed = |patch: Value| {
        let (_, text) = post(
            &stack.webhook_url(1),
            creation_review("odd-object", &pod("a").with(patch)).to_string(),
        );
        serde_json::from_str::<Value>(&text).unwrap()["response"]["allowed"].take()
    };
    assert_eq!(is_allowed(json!({"spec": {"aFieldFromTheFuture": [{}]}})), false);
    assert_eq!(is_allowed(json!({"spec": {"containers": "none"}})), true);
    assert_eq!(
        metric(
            &stack.replicas[1].metrics(),
            "overdraft_admission_requests_total",
            &["not_understood"]
        ),
        1.0
    );
}

#[test]
fn a_deleted_capacity_leaves_no_series() {
    let tenant = Tenant::new("no-series-left", json!({}));
    tenant.overdraw(Stage::AllRejected);
    tenant.create(&pod("a")).refused();
    let pages = || Stack::shared().replicas.each_ref().map(|it| it.metrics()).concat();
    assert_eq!(metric(&pages(), "overdraft_refusals_total", &["no-series-left"]), 1.0);
    drop(tenant);
    wait_until("its series to go", || !pages().contains("no-series-left"));
}

#[test]
fn retries_fold_into_one_row_and_a_dry_run_records_nothing() {
    let (stack, tenant) = (Stack::shared(), Tenant::new("recorded", json!({})));
    let user = tenant.admit_user("tenant");
    tenant.overdraw(Stage::AllRejected);
    let operation = |message: String| message.rsplit(' ').next().unwrap().to_owned();
    let id = operation(user.create("recorded", &pod("retried")).refused());
    user.post(&(tenant.path("Pod", "") + "?dryRun=All"), &pod("dry")).refused();
    for replica in [0, 1] {
        let review = creation_review("recorded", &pod("retried"));
        assert_contains(
            &post(&stack.webhook_url(replica), review.to_string()).1,
            &format!("Operation {id}"),
        );
    }

    let rows = || {
        let stored = tenant.api.get(&path("ConfigMap", "overdraft", "refusals.recorded"));
        let stored = serde_json::from_value::<ConfigMap>(stored);
        stored.map_or(Vec::new(), |stored| Refusals::decode(&stored).unwrap().rows)
    };
    wait_eq(|| rows().iter().map(|(_, attempts)| attempts.count).collect::<Vec<_>>(), [3]);
    let expected = json!({
        "namespace": "recorded", "user": "tenant", "kind": "Pod", "name": "retried",
        "class": "Interactive", "reason": "CarryForward", "outcome": "Refused", "operation": id,
    });
    assert_eq!(json!(rows()[0].0), expected);
    wait_until("an Event", || {
        tenant.api.events("recorded", "retried", "CapacityLimitExceeded").concat().contains(&id)
    });
    let counted = stack
        .replicas
        .iter()
        .map(|it| metric(&it.metrics(), "overdraft_refusals_total", &["\"recorded\""]));
    assert_eq!(counted.sum::<f64>(), 3.0);
    assert_contains(
        &std::fs::read_to_string(&stack.replicas[0].log).unwrap(),
        &format!("operation=\"{id}\""),
    );

    let (client, url) = (stack.webhook_client(), stack.webhook_url(0));
    for index in 0..1200 {
        client
            .post(&url)
            .body(creation_review("recorded", &pod(&format!("flood-{index}"))).to_string())
            .send()
            .unwrap();
    }
    wait_eq(|| rows().last().unwrap().0.name.clone(), "flood-1199");
    assert_eq!(rows().len(), 500);
    assert!(tenant.api.list(&tenant.path("Event", "")).len() <= 25);
}

#[test]
fn rejects_a_tenants_change_to_the_marks_on_its_namespace() {
    let tenant = Tenant::new("guarded", json!({}));
    let (user, path) = (tenant.admit_user("tenant"), path("Namespace", "", "guarded"));
    tenant.overdraw(Stage::AllRejected);
    let changes = [
        json!({"labels": {"overdraft.dev/throttled": null}}),
        json!({"annotations": {"overdraft.dev/stage": "NotOverloaded"}}),
        json!({"annotations": {"overdraft.dev/new": "mark"}}),
    ];
    for metadata in changes {
        for subresource in ["", "/status"] {
            let reply = user.patch(&format!("{path}{subresource}"), json!({"metadata": metadata}));
            assert_contains(
                &reply.error(403),
                "only Overdraft, and those who may update Capacities",
            );
        }
        let finalized = tenant.namespace().with(json!({"metadata": metadata}));
        let reply = user.send(
            reqwest::Method::PUT,
            &format!("{path}/finalize"),
            "application/json",
            &finalized,
        );
        assert_contains(&reply.error(403), "only Overdraft, and those who may update Capacities");
    }
    user.patch(&path, json!({"metadata": {"labels": {"team": "a"}}})).ok();

    tenant
        .api
        .patch(&path, json!({"metadata": {"labels": {"overdraft.dev/throttled": null}}}))
        .ok();
    wait_eq(|| tenant.namespace()["metadata"]["labels"]["overdraft.dev/throttled"].take(), "true");
}
