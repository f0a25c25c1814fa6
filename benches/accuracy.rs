//! What short pods are charged, against the kernel's own count. Runs inside `hack/with-node`, with
//! `SCRAPE_INTERVAL` set to `15s` or `60s`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../tests/it/support/mod.rs"]
mod support;

use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};
use support::{
    api::Api,
    bench::row,
    burners::{burner, frugal, kernel_seconds, run_short_pods},
    http_get,
    tenant::Tenant,
};

const PROMETHEUS: &str = "http://10.244.0.1:9090";
const LONGEST_LIFE: u64 = 180;
/// Each starts at another point of the scrape interval, and every second one is frugal.
const PODS_OF_EACH: u64 = 4;

/// As a recording rule every 30 s would add up.
fn integral(function: &str, window: &str, namespace: &str, start: i64) -> f64 {
    let query = format!(
        r#"sum({function}(container_cpu_usage_seconds_total{{namespace="{namespace}",container!=""}}[{window}]))"#
    );
    let end = jiff::Timestamp::now().as_second();
    let params = [
        ("query", query),
        ("start", start.to_string()),
        ("end", end.to_string()),
        ("step", "30".into()),
    ];
    let url = reqwest::Url::parse_with_params(&format!("{PROMETHEUS}/api/v1/query_range"), params)
        .unwrap();
    let answer: Value = serde_json::from_str(&http_get(url.as_str()).unwrap()).unwrap();
    let points = answer["data"]["result"][0]["values"].as_array().cloned().unwrap_or_default();
    points
        .iter()
        .fold(0.0, |sum, point| sum + 30.0 * point[1].as_str().unwrap().parse::<f64>().unwrap())
}

fn main() {
    let (api, start) = (Api::of_node(), jiff::Timestamp::now().as_second());
    let interval = std::env::var("SCRAPE_INTERVAL").expect("SCRAPE_INTERVAL");
    let scrape: u64 = interval.trim_end_matches('s').parse().unwrap();
    let spec = json!({"timepoint": "30s", "meters": [{"name": "cpu", "preset": "CpuUsage"}]});
    let tenant = |name: &str| Tenant::on(&api, name, spec.clone());

    let lives = [3, 6, 12].map(|scrapes| scrapes * scrape).into_iter();
    let long: Vec<(u64, Vec<Tenant>)> = lives
        .filter(|life| *life <= LONGEST_LIFE)
        .map(|life| {
            (life, (0..PODS_OF_EACH).map(|it| tenant(&format!("lives-{life}-{it}"))).collect())
        })
        .collect();
    let (short, crashing) = ([tenant("short")], [tenant("crashing")]);
    crashing[0].create(&burner("burner", "100m", 8, 5)).ok();
    std::thread::scope(|scope| {
        scope.spawn(|| run_short_pods(&api, "short", 50));
        for index in 0..PODS_OF_EACH as usize {
            for (life, tenants) in &long {
                let pods = [burner("burner", "50m", *life, 1), frugal("frugal", *life)];
                tenants[index].create(&pods[index % 2]).ok();
            }
            sleep(Duration::from_secs(scrape / PODS_OF_EACH + 1));
        }
        // Until the longest has ended, and `irate[5m]` has forgotten it.
        sleep(Duration::from_secs(LONGEST_LIFE + 310));
    });

    let report = |what: &str, tenants: &[Tenant], target: &str| {
        let percents = |charged: &dyn Fn(&Tenant) -> f64| {
            let percent =
                |it: &Tenant| 100.0 * charged(it) / kernel_seconds(&api, &it.name).unwrap();
            let [least, most] =
                [f64::min, f64::max].map(|pick| tenants.iter().map(percent).reduce(pick).unwrap());
            if least == most {
                format!("{least:.1} %")
            } else {
                format!("{least:.1} to {most:.1} %")
            }
        };
        let ours =
            percents(&|it| overdraft::engine::cu_seconds(it.checkpoint().account.total_usage()));
        let rate = percents(&|it| integral("rate", "2m", &it.name, start));
        let irate = percents(&|it| integral("irate", "5m", &it.name, start));
        let measure =
            format!("Charge for {what}, against the kernel's count, at {scrape} s scrapes");
        row(measure, ours, format!("`rate[2m]` {rate}; `irate[5m]` {irate}"), target);
    };
    report("fifty pods of 5 to 20 s", &short, "90 to 110 %");
    report("a crash loop of five lives of 8 s", &crashing, "90 to 110 %");
    for (life, tenants) in &long {
        report(&format!("a pod of {life} s"), tenants, "99 to 101 %");
    }
}
