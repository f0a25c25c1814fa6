//! `simulate --prometheus`, against the running operator and against a Prometheus with a past.

use std::{collections::BTreeMap, fmt::Write, fs, process::Command};

use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    exporter::Exporter,
    objects::{self, With},
    process::{overdraft, scratch, stderr, stdout},
    prometheus::Prometheus,
    stack::Stack,
    tenant::Tenant,
    wait_for, wait_until,
};

fn cpu(namespace: &str, pod: &str) -> String {
    format!(
        r#"container_cpu_usage_seconds_total{{namespace="{namespace}",pod="{pod}",container="main"}}"#
    )
}

/// As kube-state-metrics writes it, for a `pod`, a `replicaset` or a `job`.
fn owner(namespace: &str, object: &str, name: &str, kind: &str, owner: &str) -> String {
    let label = if object == "job" { "job_name" } else { object };
    format!(
        r#"kube_{object}_owner{{namespace="{namespace}",{label}="{name}",owner_kind="{kind}",owner_name="{owner}"}}"#
    )
}

#[test]
fn agrees_with_the_operator_on_every_timepoint() {
    let (stack, name) = (Stack::shared(), "simulate-live");
    let tenant = Tenant::new(
        name,
        json!({
            "sku": "F2000",
            "timepoint": "2s",
            // Large, so that the status' whole numbers are a fine measure.
            "meters": [{"name": "cpu", "preset": "CpuUsage", "cuPerUnit": 1000}],
            "classes": [{"class": "Realtime", "kinds": ["Deployment"]}],
            "smoothing": {"interactiveMin": "4s", "interactiveMax": "8s", "background": "60s"},
            "throttling": {"interactiveDelayAfter": "4s", "interactiveRejectionAfter": "20s", "backgroundRejectionAfter": "60s"},
            "autoscale": {"maxSku": "F4000", "holdFor": "4s"},
        }),
    );
    tenant.create(&objects::pod("notebook")).ok();
    tenant.create(&objects::workload("Deployment", "web")).ok();
    tenant.create(&objects::job("batch")).ok();
    let series = ["notebook", "web", "batch"].map(|app| {
        let pod = wait_for("a pod", || tenant.pods_of(app).pop());
        let above = &pod["metadata"]["ownerReferences"][0];
        let [pod, kind, above] = [&pod["metadata"]["name"], &above["kind"], &above["name"]]
            .map(|text| text.as_str().unwrap_or("<none>"));
        stack.exporter.set(&owner(name, "pod", pod, kind, above), 1.0);
        if kind == "ReplicaSet" {
            stack.exporter.set(&owner(name, "replicaset", above, "Deployment", app), 1.0);
        }
        stack.exporter.set(&cpu(name, pod), 100.0);
        cpu(name, pod)
    });
    // Once the operator knows a series it waits for its samples, so that none is late.
    let count = format!(r#"count(container_cpu_usage_seconds_total{{namespace="{name}"}})"#);
    wait_until("the series", || stack.prometheus.value(&count) == Some(3.0));
    let known_by = format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3));
    wait_until("a timepoint", || tenant.status()["lastClosedTime"].as_str() > Some(&known_by));

    let mut statuses = BTreeMap::new();
    for (rates, until) in [([0.5, 0.3, 1.0], 2), ([4.0, 3.0, 2.0], 6), ([0.0, 0.1, 0.2], 10)] {
        series.iter().zip(rates).for_each(|(series, rate)| stack.exporter.rise(series, rate));
        wait_until("timepoints to close", || {
            let status = tenant.status();
            if status["totalUsageCuSeconds"] != 0 {
                statuses.insert(status["lastClosedTime"].as_str().unwrap().to_owned(), status);
            }
            statuses.len() >= until
        });
    }

    let manifest = stack.dir.join("simulate-live.yaml");
    fs::write(&manifest, stdout(&mut stack.api.kubectl(&["get", "capacity", name, "-o", "yaml"])))
        .unwrap();
    let mut simulate = stack.api.overdraft(&["simulate", "-o", "csv", "--since", "30m"]);
    simulate.args(["--prometheus", &stack.prometheus.url, "--until"]);
    let csv = stdout(simulate.arg(statuses.keys().last().unwrap()).arg("--capacity").arg(manifest));
    series.iter().for_each(|series| stack.exporter.remove(series));

    assert!(statuses.values().any(|status| status["interactiveDelayPercent"].as_i64() > Some(100)));
    assert!(statuses.values().any(|status| status["effectiveSku"] != "F2000"));
    // A status that was not seen is held to account by the total and the carry of the next. The
    // stage follows from the percents; the status' own also follows the clock.
    let mut total = 0.0;
    for row in csv.lines().skip(1) {
        let cells: Vec<&str> = row.split(',').collect();
        let figure = |index: usize| cells[index].parse::<f64>().unwrap();
        total += figure(2);
        let Some(status) = statuses.remove(cells[0]) else { continue };
        let whole = |field: &str| status[field].as_f64().unwrap();
        assert_eq!(status["effectiveSku"], cells[1], "{row}");
        for (field, exact) in [("totalUsageCuSeconds", total), ("carryForwardCuSeconds", figure(4))]
        {
            assert!((whole(field) - exact).abs() <= 0.501, "{field}: {row} {status}");
        }
        let percents = ["interactiveDelay", "interactiveRejection", "backgroundRejection"];
        for (index, field) in percents.map(|name| format!("{name}Percent")).iter().enumerate() {
            let rounded_up_by = whole(field) - figure(5 + index);
            assert!((0.0..=1.0).contains(&rounded_up_by), "{field}: {row} {status}");
        }
    }
    assert_eq!(statuses, BTreeMap::new(), "{csv}");
}

const HOUR: i64 = 3600;

/// Eight hours from `start`, sampled every minute. Prometheus was down in the fourth.
fn prometheus_with_a_past(start: i64) -> Prometheus {
    let mut page = String::new();
    let mut add = |series: String, hours: std::ops::Range<i64>, value: &dyn Fn(i64) -> i64| {
        let seconds = (hours.start * HOUR..=hours.end * HOUR).step_by(60);
        for second in seconds.filter(|second| !(3 * HOUR + 1..4 * HOUR).contains(second)) {
            writeln!(page, "{series} {} {}", value(second), (start + second) * 1000).unwrap();
        }
    };
    add(cpu("etl-a", "nightly-1-x"), 0..8, &|second| 2 * second);
    add(cpu("etl-b", "unowned"), 0..8, &|second| second);
    add(cpu("kube-system", "dns"), 0..8, &|second| 50 * second);
    // It had run for 30 s at its first sample.
    add(cpu("reports", "notebook"), 7..8, &|second| 4 * (second - 7 * HOUR + 30));
    let started =
        r#"container_start_time_seconds{namespace="reports",pod="notebook",container="main"}"#;
    add(started.into(), 7..8, &|_| start + 7 * HOUR - 30);
    add(owner("etl-a", "pod", "nightly-1-x", "Job", "nightly-1"), 0..8, &|_| 1);
    add(owner("reports", "pod", "notebook", "", ""), 7..8, &|_| 1);
    add(owner("etl-a", "job", "nightly-1", "CronJob", "nightly"), 0..8, &|_| 1);

    let exporter = Exporter::with_history(page);
    let prometheus = Prometheus::start(&scratch("simulate"), &[exporter.address], "2s");
    wait_until("the past", || prometheus.value("count_over_time(kube_pod_owner[1d])").is_some());
    prometheus
}

/// Pods of 150 s that use one core, one every 7 min, scraped every minute with no start times.
#[test]
fn reads_all_of_pods_that_have_ended_whatever_the_period() {
    let start = (jiff::Timestamp::now().as_second() / HOUR - 9) * HOUR;
    let mut lines = Vec::new();
    for (namespace, pods) in [("one", 1), ("many", 40)] {
        for pod in 0..pods {
            let born = start + 615 + pod * 423;
            let scrapes = (start..born + 150).step_by(60).filter(|time| *time > born);
            let series = cpu(namespace, &format!("ci-{pod}"));
            lines.extend(
                scrapes.map(|time| (time, format!("{series} {} {time}000\n", time - born))),
            );
        }
    }
    lines.sort();
    let exporter = Exporter::with_history(lines.into_iter().map(|(_, line)| line).collect());
    let prometheus = Prometheus::start(&scratch("simulate-ended"), &[exporter.address], "2s");
    let count = "count(count_over_time(container_cpu_usage_seconds_total[1d]))";
    wait_until("the past", || prometheus.value(count) == Some(41.0));
    let simulate = |namespace: &str, minutes: i64| {
        let until = jiff::Timestamp::from_second(start + 60 * minutes).unwrap().to_string();
        let mut command = Command::new(overdraft());
        command
            .env("NO_PROXY", "*")
            .args(["simulate", "--sku", "F4", "-o", "json", "-n", namespace]);
        command.args(["--prometheus", &prometheus.url, "--since", "10h", "--until", &until]);
        serde_json::from_str::<Value>(&stdout(&mut command)).unwrap()
    };
    let usage = |summary: &Value| summary["workspaces"][0]["usageCuSeconds"].as_f64().unwrap();

    // Its last sample is 45 s before its end, which is taken to be 30 s after that sample.
    for minutes in [13, 15, 19, 24, 31, 60, 400] {
        assert_eq!(usage(&simulate("one", minutes)), 135.0, "until minute {minutes}");
    }
    let many = simulate("many", 400);
    assert!((usage(&many) / (40.0 * 150.0) - 1.0).abs() < 0.02, "{many}");
    assert_contains(&many["caveats"].to_string(), "ended before their second scrape");
}

#[test]
fn reads_hours_with_a_gap_and_says_how_far_they_can_be_trusted() {
    let start = (jiff::Timestamp::now().as_second() / HOUR - 9) * HOUR;
    let prometheus = prometheus_with_a_past(start);
    let until = jiff::Timestamp::from_second(start + 8 * HOUR).unwrap().to_string();
    let command = |arguments: &str| {
        let mut command = Command::new(overdraft());
        command.env("NO_PROXY", "*").args(arguments.split(' '));
        command.args(["--prometheus", &prometheus.url, "--since", "10h"]);
        command.args(["--until", &until]);
        command
    };
    let json = |arguments| serde_json::from_str::<Value>(&stdout(&mut command(arguments))).unwrap();
    let usage_by_workspace = |summary: &Value| {
        let workspaces = summary["workspaces"].as_array().unwrap().iter();
        workspaces.map(|it| format!("{} {}", it["name"], it["usageCuSeconds"])).collect::<Vec<_>>()
    };

    let all = json("simulate --sku F4 -o json");
    assert_eq!(
        usage_by_workspace(&all),
        [r#""etl-a" 57600.0"#, r#""etl-b" 28800.0"#, r#""reports" 14520.0"#]
    );
    assert_eq!(
        all["coverage"],
        json!({"periodWithDataPercent": 80.0, "usageWithoutClassPercent": 28.5375})
    );

    // The gap makes no spike.
    let csv = stdout(&mut command("simulate --sku F4 -o csv -n etl-*"));
    let usage: Vec<_> = csv.lines().skip(1).map(|row| row.split(',').nth(2).unwrap()).collect();
    assert_eq!(usage, ["90"; 960]);

    // Only a pod without an owner is smoothed as Interactive, until a rule says otherwise.
    let peak = |summary: Value| summary["peak"]["interactiveDelayPercent"].as_f64().unwrap();
    assert!(peak(json("simulate --sku F1 -o json -n etl-a")) < 100.0);
    assert!(peak(json("simulate --sku F1 -o json -n reports")) > 100.0);
    let manifest = scratch("simulate-manifest").join("capacity.yaml");
    let rules = json!({"classes": [
        {"class": "Critical", "selector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}},
        {"class": "Realtime", "kinds": ["CronJob"]},
    ]});
    let spec = json!({"sku": "F1", "namespaces": ["etl-a", "typo"]}).with(rules);
    fs::write(&manifest, objects::capacity("etl", spec).to_string()).unwrap();
    let text = stdout(command("simulate").arg("--capacity").arg(manifest));
    assert_contains(&text, "F1 would have throttled");
    assert_contains(&text, "Class rules with a selector were skipped");
    assert_contains(&text, r#"There was no usage in ["typo"]"#);

    let plan = json("plan -o json --no-autoscale -n etl-* -n reports");
    assert_eq!(plan["manifest"]["spec"], json!({"sku": "F5", "namespaces": ["etl-*", "reports"]}));

    assert_contains(
        &stderr(&mut command("plan -n typo"), 2),
        "Prometheus has no usage for the namespaces",
    );
    prometheus.stop();
    assert_contains(&stderr(&mut command("plan"), 1), "cannot reach http://127.0.0.1");
}
