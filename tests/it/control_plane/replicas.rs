//! Two replicas: failover, a leader that wakes up late, and a new certificate.

use overdraft::engine::Stage;
use serde_json::json;

use crate::support::{
    api::path,
    assert_contains, metric,
    objects::{With, creation_review, is_gated, job, marks, pod},
    process::{stderr, stdout},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

#[test]
fn a_replica_that_is_leaving_still_refuses_and_keeps_no_connection() {
    let stack = Stack::start("leaving", &["--shutdown-delay=10m"]);
    let tenant = Tenant::on(&stack.api, "leaving", json!({}));
    tenant.overdraw(Stage::AllRejected);
    let (client, url) = (stack.webhook_client(), stack.webhook_url(0));
    let closes = || {
        let answer = client.post(&url).json(&creation_review("leaving", &pod("a"))).send().unwrap();
        let closes = answer.headers().get("connection").is_some_and(|it| it == "close");
        assert_contains(&answer.text().unwrap(), "CapacityLimitExceeded");
        closes
    };
    assert!(!closes());
    stack.replicas[0].signal("TERM");
    wait_until("the connection to be closed", closes);
    assert!(closes());
}

#[test]
fn a_gate_goes_on_time_when_the_leader_is_killed_meanwhile() {
    let stack = Stack::start("failover", &[]);
    let tenant = Tenant::on(&stack.api, "failover", json!({}));
    tenant.overdraw(Stage::InteractiveDelay);
    assert!(is_gated(&tenant.create(&pod("a")).ok()));
    stack.leader().kill();

    wait_until("the gate to go", || !is_gated(&tenant.get("Pod", "a")));
    let lag = |name: &str| {
        metric(&stack.leader().metrics(), &format!("overdraft_gate_lag_seconds_{name}"), &[])
    };
    wait_eq(|| lag("count"), 1.0);
    assert!((0.0..1.0).contains(&lag("sum")), "{} s late", lag("sum"));
    assert_eq!(
        (&tenant.status()["totalUsageCuSeconds"], tenant.events("StageChanged").len()),
        (&json!(3000), 1)
    );
}

#[test]
fn a_former_leader_that_wakes_up_writes_nothing_and_release_needs_no_operator() {
    let stack = Stack::start("former-leader", &["--lease-duration=3s"]);
    let tenant = Tenant::on(&stack.api, "former", json!({"throttling": {"whenRefused": "Hold"}}));
    let former = stack.leader();
    former.signal("STOP");
    let successor =
        stack.replicas.iter().find(|replica| replica.admin_port != former.admin_port).unwrap();
    wait_until("a successor", || successor.is_leader());
    tenant.use_at_once(40_000);
    wait_until("the label", || marks(&tenant.namespace()).contains(&"throttled".into()));
    // It accepts connections and never answers, so the API server admits after its timeout.
    tenant.answer_from(
        stack.replicas.iter().position(|replica| replica.admin_port == former.admin_port).unwrap(),
    );
    assert!(!is_gated(&tenant.create(&pod("unanswered")).ok()));

    former.signal("CONT");
    tenant.wait_for_timepoints(3);
    assert_eq!(
        (&tenant.status()["totalUsageCuSeconds"], tenant.events("StageChanged").len()),
        (&json!(40_000), 1)
    );
    assert!(is_gated(&tenant.create(&pod("held")).ok()));
    assert_eq!(tenant.create(&job("held")).ok()["spec"]["suspend"], true);

    assert_contains(
        &stderr(&mut stack.api.overdraft(&["release", "--timeout=5s"]), 1),
        "the operator is running",
    );
    assert!(stack.replicas.iter().all(|replica| replica.stop().success()));
    assert!(
        stack.api.get(&path("Lease", "overdraft", "overdraft"))["spec"]["holderIdentity"].is_null()
    );
    let rights = "--resource=capacities,namespaces,pods,jobs,cronjobs,deployments,replicasets,statefulsets,daemonsets,leases,\
        dehydrationpolicies,endpointslices";
    stdout(&mut stack.api.kubectl(&[
        "create",
        "clusterrole",
        "reader",
        "--verb=get,list,watch",
        rights,
    ]));
    stdout(&mut stack.api.kubectl(&[
        "create",
        "clusterrolebinding",
        "reader",
        "--clusterrole=reader",
        "--serviceaccount=former:default",
    ]));
    let reader = stack.control_plane.kubeconfig_of("former", "default");
    let remaining =
        stderr(stack.api.overdraft(&["release", "--timeout=5s", "--kubeconfig"]).arg(reader), 1);
    assert_contains(&remaining, "gates of jobs/held in former: jobs.batch \"held\" is forbidden");
    assert_contains(
        &stdout(&mut stack.api.overdraft(&["release"])),
        "3 changes undone; nothing remains",
    );
    assert_eq!((marks(&tenant.namespace()), is_gated(&tenant.get("Pod", "held"))), (vec![], false));
    assert_eq!(tenant.get("Job", "held")["spec"]["suspend"], false);
}

#[test]
fn the_certificate_and_its_ca_are_replaced_with_no_moment_without_enforcement() {
    let stack = Stack::start("rotation", &["--certificate-lifetime=30s"]);
    let tenant = Tenant::on(&stack.api, "rotation", json!({}));
    tenant.overdraw(Stage::AllRejected);
    let served = || {
        [0, 1].map(|replica| {
            stack.webhook_stream(replica).conn.peer_certificates().unwrap()[0].to_vec()
        })
    };
    let wait_for_new = |old: [Vec<u8>; 2]| {
        wait_until("a new certificate", || served().iter().zip(&old).all(|(new, old)| new != old))
    };

    tenant.assert_refused_throughout(|| {
        wait_for_new(served());
        let old = served();
        stack.api.delete(&path("Secret", "overdraft", "overdraft-webhook-tls")).ok();
        wait_for_new(old);
    });
}

#[test]
fn a_run_with_no_pod_left_is_still_in_flight_after_both_replicas_restart() {
    let stack = Stack::start("recall", &["--lease-duration=3s"]);
    let tenant = Tenant::on(&stack.api, "recall", json!({}));
    let task = |name, run| {
        pod(name).with(json!({"metadata": {"labels": {"dag_id": "etl", "run_id": run}}}))
    };
    tenant.create(&task("extract", "monday")).ok();
    tenant.api.delete(&tenant.path("Pod", "extract")).ok();
    tenant.overdraw(Stage::AllRejected);

    stack.start_operator();
    tenant.create(&task("extract", "tuesday")).refused();
    tenant.create(&task("load", "monday")).ok();
}

#[test]
fn an_external_certificate_is_served_and_left_alone() {
    let stack = Stack::without_operator("external", &["--external-certificate"], "1h");
    stack.replicas[0].start();
    stack.leader();
    assert_eq!(
        crate::support::http_get(&format!(
            "http://127.0.0.1:{}/readyz",
            stack.replicas[0].admin_port
        )),
        None
    );

    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let files =
        json!({"tls.crt": issued.cert.pem(), "tls.key": issued.signing_key.serialize_pem()});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "overdraft-webhook-tls"}, "stringData": files});
    let created = stack.api.create("overdraft", &secret).ok();
    stack.replicas[0].wait_until_ready();
    assert_eq!(
        stack.webhook_stream(0).conn.peer_certificates().unwrap(),
        [issued.cert.der().clone()]
    );
    assert_eq!(stack.api.get(&path("Secret", "overdraft", "overdraft-webhook-tls")), created);
}
