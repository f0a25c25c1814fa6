//! What the benchmarks measure with, and the rows of their one table.

use std::{fmt::Display, fs, time::Duration};

use super::{api::Api, metric};

/// `hack/bench` puts the header above. Anything else goes to standard error.
pub fn row(
    measure: impl Display,
    overdraft: impl Display,
    peer: impl Display,
    target: impl Display,
) {
    println!("| {measure} | {overdraft} | {peer} | {target} |");
}

/// `VmRSS` is what a process has resident now, and `VmHWM` the most that it ever had.
pub fn memory_mib(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// In user and kernel mode, over all its threads, to 10 ms.
pub fn cpu_time(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    Duration::from_millis(
        10 * fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>(),
    )
}

/// By anyone, as the API server has counted them.
pub fn api_writes(api: &Api, resources: &[&str]) -> f64 {
    let (page, mut writes) = (api.metrics(), 0.0);
    for resource in resources {
        for verb in ["POST", "PUT", "PATCH", "APPLY", "DELETE"] {
            let labels = [format!(r#",resource="{resource}""#), format!(r#"verb="{verb}""#)];
            writes += metric(&page, "apiserver_request_total", &[&labels[0], &labels[1]]);
        }
    }
    writes
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

/// Calls `work` with each item, on `threads` threads.
pub fn in_parallel<T: Sync>(threads: usize, items: &[T], work: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for share in items.chunks(items.len().div_ceil(threads).max(1)) {
            scope.spawn(|| share.iter().for_each(&work));
        }
    });
}
