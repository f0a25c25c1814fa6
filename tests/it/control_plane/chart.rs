//! What the chart renders, beyond what every other test installs.

use std::{fs, process::Command};

use overdraft::{engine::Stage, workload::Engine};
use serde_json::{Value, json};

use super::connection_factory::reports;
use crate::support::{
    assert_contains,
    objects::pod,
    process::{ROOT, scratch, stderr, stdout, tool},
    prometheus::{Prometheus, query},
    stack::Stack,
    tenant::Tenant,
    wait_until,
};

fn template(values: &[&str]) -> Command {
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "overdraft", "charts/overdraft", "-n", "overdraft"])
        .args(values.iter().map(|value| format!("--set={value}")));
    helm
}

const EVERYTHING: &[&str] = &[
    "prometheus.url=https://mimir.metrics.svc:8443/prometheus",
    "prometheus.labels.cluster=eu-1",
    "prometheus.headers.X-Scope-OrgID=platform",
    "prometheus.bearerToken.secretName=token",
    "prometheus.tls.caSecretName=ca",
    "prometheus.tls.clientCertSecretName=client",
    "certManager.enabled=true",
    "engines[0].name=farm",
    "engines[0].runLabels={example.com/scene,take}",
    "webhook.hostNetwork=true",
    "webhook.port=10260",
    "adminPort=10261",
    "serviceMonitor.enabled=true",
    "prometheusRule.enabled=true",
    "grafanaDashboard.enabled=true",
];

#[test]
fn renders_the_same_bytes_each_time_and_flags_that_the_operator_takes() {
    let rendered = stdout(&mut template(EVERYTHING));
    assert_eq!(rendered, stdout(&mut template(EVERYTHING)));
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    let of_kind = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(of_kind("Certificate")["spec"]["dnsNames"], json!(["overdraft.overdraft.svc"]));
    assert_eq!(of_kind("PrometheusRule")["spec"]["groups"][0]["name"], "overdraft");
    assert_eq!(
        of_kind("ServiceMonitor")["spec"]["selector"]["matchLabels"],
        of_kind("Service")["spec"]["selector"]
    );

    let scrapers = &of_kind("NetworkPolicy")["spec"]["ingress"][1]["from"][0]["namespaceSelector"];
    assert_eq!(
        scrapers["matchExpressions"][0]["values"],
        json!(["monitoring", "overdraft", "metrics"])
    );

    let api = &Stack::shared().api;
    let mut deployment = of_kind("Deployment").clone();
    deployment["metadata"]["name"] = "rendered".into();
    api.post(
        "/apis/apps/v1/namespaces/overdraft/deployments?dryRun=All&fieldValidation=Strict",
        &deployment,
    )
    .ok();
    let args: Vec<String> = serde_json::from_value(
        deployment["spec"]["template"]["spec"]["containers"][0]["args"].take(),
    )
    .unwrap();
    // It gets as far as looking for the cluster.
    assert_contains(&stderr(api.overdraft(&[]).args(args).arg("--context=absent"), 2), "absent");
}

#[test]
fn rejects_values_that_cannot_work() {
    let url = "prometheus.url=http://p";
    let cases = [
        (&[][..], "url"),
        (&["prometheus.url=prometheus:9090"], "url"),
        (&[url, "prometheus.setle=1m"], "setle"),
        (&[url, "prometheus.basicAuth.username=a"], "needs both username and secretName"),
        (&[url, "webhook.hostNetwork=true"], "port 10250 is the kubelet's"),
        (&[url, "webhook.port=8080"], "webhook.port and adminPort must differ"),
        (&[url, "webhook.port=443"], "port"),
    ];
    for (values, cause) in cases {
        assert_contains(&stderr(&mut template(values), 1), cause);
    }
}

#[test]
fn the_schema_takes_every_built_in_engine_and_refuses_a_malformed_row() {
    let with_rows = |rows: Value| {
        let mut helm = template(&["prometheus.url=http://p"]);
        helm.arg(format!("--set-json=engines={rows}"));
        helm
    };
    let table = fs::read_to_string(format!("{ROOT}/src/workload/engines.yaml")).unwrap();
    let rendered = stdout(&mut with_rows(serde_saphyr::from_str(&table).unwrap()));
    let flags = rendered.lines().filter(|line| line.contains("--engine="));
    let args = flags.flat_map(|line| serde_saphyr::from_str::<Vec<String>>(line.trim()).unwrap());
    let rows: Vec<Engine> = args.map(|arg| arg["--engine=".len()..].parse().unwrap()).collect();
    assert_eq!(rows, serde_saphyr::from_str::<Vec<Engine>>(&table).unwrap());

    let cases = [
        (json!({"runLabels": ["run"]}), "name"),
        (json!({"name": "a", "runLabel": ["run"]}), "runLabel"),
        (json!({"name": "a", "runLabels": "run"}), "runLabels"),
        (json!({"name": "a", "batchLabels": ["run=1"]}), "batchLabels"),
        (json!({"name": "a", "startsRuns": ["scaledjobs.keda.sh"]}), "startsRuns"),
        (json!({"name": "a", "scalers": ["*:controller"]}), "scalers"),
        (json!({"name": "a", "controllers": ["controller"]}), "controllers"),
        (json!({"name": "a", "namedAfter": {"Check": "Rollout"}}), "namedAfter"),
        (json!({"name": "a", "revisions": {"revision": "service"}}), "revision"),
    ];
    for (row, field) in cases {
        let error = stderr(&mut with_rows(json!([row])), 1);
        assert_contains(&error, "schema");
        assert_contains(&error, field);
    }
}

#[test]
fn every_query_of_the_dashboard_and_the_alerts_finds_the_operators_series() {
    let (stack, tenant) = (Stack::shared(), Tenant::new("dashboard", json!({})));
    let targets =
        stack.replicas.each_ref().map(|replica| ([127, 0, 0, 1], replica.admin_port).into());
    let prometheus = Prometheus::start(&scratch("dashboard"), &targets, "1s");
    reports::running("dashboard-factory", json!({}));
    // The condition `Recorded` appears only with a fault, such as totals with nothing in them.
    let labels = json!({"overdraft.dev/record": "totals", "overdraft.dev/capacity": "dashboard"});
    let damaged = json!({"kind": "ConfigMap", "metadata": {"name": "damaged", "labels": labels}});
    stack.api.create("overdraft", &damaged).ok();
    tenant.overdraw(Stage::AllRejected);

    let read =
        |name: &str| fs::read_to_string(format!("{ROOT}/charts/overdraft/files/{name}")).unwrap();
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let panels = targets.map(|target| {
        target["expr"]
            .as_str()
            .unwrap()
            .replace("$capacity", "dashboard")
            .replace("$__rate_interval", "1m")
    });
    let alerts = read("alerts.yaml");
    let alerts = alerts
        .split(['(', ')', ' '])
        .filter(|part| part.starts_with("overdraft_"))
        .map(String::from);
    for expression in panels.chain(alerts) {
        wait_until(&expression, || {
            tenant.create(&pod("a")).refused();
            !query(&prometheus.url, &expression)["data"]["result"][0].is_null()
        });
    }
}
