//! Upgrades from the last release to the checkout, and a rollback. `make test-upgrade` runs each
//! test on a real node of its own, where that release is installed.

use std::{path::PathBuf, process::Command, thread, time::Duration};

use jiff::Timestamp;
use k8s_openapi::ByteString;
use overdraft::cluster::owned::ADMIN_PORT;
use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    gateway::factory::Factory,
    http, http_get, metric,
    objects::{With, job, marks, workload},
    process::{overdraft, stdout},
    records::{bill, month, sample, usage_in},
    sleepers::{Sleepers, fetch},
    tenant::Tenant,
    wait_eq, wait_until,
};

const NAME: &str = "upgraded";
const RELEASED_IMAGE: &str = "localhost/overdraft:released";
const NEW_IMAGE: &str = "localhost/overdraft:dev";
/// Enough to stay in AllRejected.
const USAGE: i64 = 40_000;

#[test]
fn an_upgrade_a_rollback_and_another_upgrade_lose_nothing() {
    let mut cluster = Installation::in_use();
    cluster.roll(|api| upgrade(api, &[]), NEW_IMAGE, NEW_IMAGE);
    cluster.use_more();
    let younger = Tenant::on(&cluster.tenant.api, "younger", json!({}));
    younger.use_at_once(3600);
    cluster.factory.edit(json!({"flowControl": {"maxWait": "2s"}}));

    cluster.roll(|api| api.helm(&["rollback", "overdraft"]), RELEASED_IMAGE, RELEASED_IMAGE);
    // As the changelog says, the release knows neither the new field nor the younger ledger.
    let spec = cluster.factory.get("ConnectionFactory")["spec"].take();
    assert_eq!(spec["flowControl"]["maxWait"], Value::Null);
    assert_eq!(younger.status()["carryForwardCuSeconds"], 0);
    cluster.use_more();

    cluster.roll(|api| upgrade(api, &[]), NEW_IMAGE, NEW_IMAGE);
    assert_eq!(usage_in(&bill(&younger.api, overdraft(), &month(0)), "younger"), 1.0);
    cluster.assert_everything_still_works();
}

#[test]
fn gateways_and_wakers_that_are_pinned_to_the_release_run_on() {
    let mut cluster = Installation::in_use();
    let pins =
        ["connectionFactory", "dehydration"].map(|it| format!("{it}.image={RELEASED_IMAGE}"));
    let before = cluster.data_path_pods("/metadata/uid");
    cluster.roll(|api| upgrade(api, &pins), NEW_IMAGE, RELEASED_IMAGE);
    cluster.assert_everything_still_works();
    assert_eq!(cluster.data_path_pods("/metadata/uid"), before, "they were restarted");
}

fn upgrade(api: &Api, values: &[String]) -> Command {
    let mut helm = api.helm(&["upgrade", "overdraft", "charts/overdraft", "--set=image.tag=dev"]);
    helm.arg("--reset-then-reuse-values").args(values.iter().map(|it| format!("--set={it}")));
    helm
}

/// One namespace with a Capacity in debt, a held Job, an armed factory and a sleeping workload.
struct Installation {
    tenant: Sleepers,
    factory: Factory,
    /// All that the Capacity has used, in CU-seconds.
    usage: i64,
    /// How many requests have been refused.
    refused: u64,
    /// When the debt would be paid, as the release saw it.
    paid_at: i64,
    /// As the release printed it.
    last_months_bill: Value,
}

impl Installation {
    fn in_use() -> Self {
        let api = Api::of_node();
        let tenant = Tenant::on(&api, NAME, json!({"throttling": {"whenRefused": "Hold"}}));
        let tenant = Sleepers::of(tenant, json!({"selector": {"matchLabels": {"app": "idle"}}}));
        tenant.add_web("idle", 2, "");
        tenant.patch("Deployment", "idle", json!({"metadata": {"labels": {"app": "idle"}}})).ok();
        tenant.add_web("web", 1, "echo orders_waiting 5000 >metrics");
        let spec = json!({
            "destination": {"host": "web", "port": 80},
            "thresholds": {"messages": {"metric": "orders_waiting", "high": 3000, "low": 2500}},
            "flowControl": {"interval": "0s"},
            "replicas": 1,
        });
        let factory = Factory::create(&api, NAME, "front", spec);
        factory.wait("Ready", "True/Serving");
        factory.wait("Armed", "True/Messages");
        tenant.wait_until_asleep("idle");
        tenant.use_at_once(USAGE as u32);
        // The release does not answer the probe that `Tenant::overdraw` waits for.
        wait_until("a refusal", || {
            let dry_run = tenant.path("StatefulSet", "") + "?dryRun=All";
            api.post(&dry_run, &workload("StatefulSet", "dry")).code == 403
        });
        assert_eq!(tenant.create(&job("held")).ok()["spec"]["suspend"], true);
        api.create("overdraft", &last_months_totals()).ok();

        let released = PathBuf::from(std::env::var("OVERDRAFT_RELEASED").unwrap());
        let mut last_months_bill = bill(&api, released.join("overdraft"), &month(1));
        assert_eq!(last_months_bill[0]["usageCuHours"], 25.0057);
        // The released `bill` lacks this column, and charged nothing by request.
        for row in last_months_bill.as_array_mut().unwrap() {
            row["byRequestCuHours"] = 0.0.into();
        }
        let paid_at = paid_at(&tenant);
        let cluster = Self { tenant, factory, usage: USAGE, refused: 0, paid_at, last_months_bill };
        wait_eq(|| cluster.gateway_limits(), [Some(50.0)]);
        cluster
    }

    /// Runs Helm under a stream of new work and of messages, until every pod has its new image.
    fn roll(&mut self, helm: impl Fn(&Api) -> Command, operator: &str, data_path: &str) {
        let (api, image) = (&self.tenant.api, "/spec/containers/0/image");
        let (mut helm, gateway) = (helm(api), self.tenant.address("front"));
        self.refused += thread::scope(|scope| {
            let rolling = scope.spawn(|| {
                stdout(helm.args(["-n", "overdraft", "--wait"]));
                let operators = "app.kubernetes.io/component=operator";
                wait_eq(|| of_pods(api, "overdraft", operators, image), [operator; 2]);
                wait_eq(|| self.data_path_pods(image), [data_path; 2]);
                self.tenant.wait_for_timepoints(2);
            });
            let (mut refused, producer) = (0, http().pool_max_idle_per_host(0).build().unwrap());
            while !rolling.is_finished() {
                self.tenant.create(&workload("Deployment", "slipped")).refused();
                refused += 1;
                let answer = producer.get(format!("http://{gateway}/index.html")).send().unwrap();
                assert!(answer.text().unwrap().starts_with("web-"));
                assert_eq!(self.factory.condition("Armed"), "True/Messages");
                thread::sleep(Duration::from_millis(25));
            }
            refused
        });
        let handover = path("MutatingWebhookConfiguration", "", "overdraft-handover");
        assert_eq!(
            api.get(&handover),
            Value::Null,
            "the old configuration would go on judging first"
        );
        self.assert_whole();
    }

    /// Adds a meter that gives 1,000 CU-seconds once. It stays in the spec, so whoever reads that
    /// time again finds them again.
    fn use_more(&mut self) {
        let mut meters = self.tenant.capacity()["spec"]["meters"].take();
        let at = Timestamp::now().as_second() + 5;
        let gauge = format!(
            r#"label_replace(vector(1000), "namespace", "{NAME}", "", "") and on () vector(time()) == {at}"#
        );
        meters.as_array_mut().unwrap().push(json!({"name": format!("at-{at}"), "gauge": gauge}));
        self.tenant.edit(json!({"meters": meters}));
        (self.usage, self.paid_at) = (self.usage + 1000, self.paid_at + 1000);
        wait_eq(|| self.tenant.status()["totalUsageCuSeconds"].take(), self.usage);
    }

    fn assert_whole(&self) {
        let (tenant, api) = (&self.tenant, &self.tenant.api);
        assert_eq!(tenant.status()["totalUsageCuSeconds"], self.usage);
        assert_eq!(paid_at(tenant), self.paid_at);
        assert_eq!(tenant.events("StageChanged").len(), 1);
        assert_eq!(tenant.get("Job", "held")["spec"]["suspend"], true);
        assert_eq!(tenant.state("idle"), "Dehydrated/Idle");
        assert_eq!(tenant.replicas("idle"), 0);
        wait_eq(|| self.gateway_limits(), [Some(50.0)]);

        assert_eq!(bill(api, overdraft(), &month(1)), self.last_months_bill);
        let billed = usage_in(&bill(api, overdraft(), &month(0)), NAME);
        assert!((billed * 3600.0 - self.usage as f64).abs() < 0.5, "{billed} CU-hours");

        let attempts = |name: &str| -> u64 {
            let rows = stdout(&mut api.overdraft(&["rejections", NAME, "-o", "json"]));
            let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
            let named = rows.iter().filter(|row| row["name"] == name);
            named.map(|row| row["count"].as_u64().unwrap()).sum()
        };
        wait_eq(|| (attempts("held"), attempts("slipped")), (1, self.refused));
    }

    /// The gateway takes new orders, the waker wakes, and the held Job starts.
    fn assert_everything_still_works(&self) {
        let tenant = &self.tenant;
        self.factory.edit(json!({"flowControl": {"minimum": 70}}));
        wait_eq(|| self.gateway_limits(), [Some(70.0)]);

        tenant.edit_policy(json!({"minIdle": "1h"}));
        assert!(fetch(tenant.address("idle")).starts_with("idle-"));
        assert_eq!(tenant.replicas("idle"), 2);
        wait_until("the Service to be handed back", || tenant.diversions("idle").is_empty());

        tenant.recover();
        wait_eq(|| tenant.get("Job", "held")["spec"]["suspend"].take(), false);
        assert_eq!(marks(&tenant.get("Job", "held")), [""; 0]);
    }

    /// One field of the gateway's pods and the waker's.
    fn data_path_pods(&self, field: &str) -> Vec<Value> {
        of_pods(&self.tenant.api, NAME, "overdraft.dev/component", field)
    }

    fn gateway_limits(&self) -> Vec<Option<f64>> {
        let limit = |pod: &Value| {
            let ip = pod["status"]["podIP"].as_str()?;
            let page = http_get(&format!("http://{ip}:{ADMIN_PORT}/metrics"))?;
            Some(metric(&page, "overdraft_gateway_limit", &[]))
        };
        self.factory.pods().iter().map(limit).collect()
    }
}

fn of_pods(api: &Api, namespace: &str, selector: &str, field: &str) -> Vec<Value> {
    let pods = api.list(&format!("{}?labelSelector={selector}", path("Pod", namespace, "")));
    pods.iter().map(|pod| pod.pointer(field).unwrap().clone()).collect()
}

/// An F1 pays one CU-second a second, so this time stands still while nothing is used or lost.
fn paid_at(tenant: &Tenant) -> i64 {
    tenant.wait_for_timepoints(1);
    let status = tenant.status();
    let closed: Timestamp = status["lastClosedTime"].as_str().unwrap().parse().unwrap();
    closed.as_second() + status["carryForwardCuSeconds"].as_i64().unwrap()
}

/// The totals that the release once wrote, moved to last month, since the clock cannot be.
fn last_months_totals() -> Value {
    let stored = sample("totals-1")["stored"].take();
    let packed: ByteString =
        serde_json::from_value(stored["binaryData"]["totals"].clone()).unwrap();
    let mut bytes = zstd::decode_all(&packed.0[..]).unwrap();
    // The month comes first, after its length.
    bytes[1..8].copy_from_slice(month(1).as_bytes());
    stored.with(json!({
        "metadata": {
            "name": format!("totals-reports-a29795ef-{}-0", month(1)),
            "labels": {"overdraft.dev/month": month(1)},
            "resourceVersion": null,
        },
        "binaryData": {"totals": ByteString(zstd::encode_all(&bytes[..], 0).unwrap())},
    }))
}
