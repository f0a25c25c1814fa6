//! Under a cap on its memory, floods leave the operator answering, with bounded Events and writes.

use std::{
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Instant,
};

use overdraft::{admission::MAX_BODY_BYTES, engine::Stage};
use serde_json::json;

use crate::support::{
    api::path,
    bench::in_parallel,
    objects::{creation_review, pod},
    process::stdout,
    stack::Stack,
    tenant::Tenant,
    wait_until,
};

#[test]
fn floods_of_large_bodies_and_of_refusals_leave_it_answering() {
    let stack = Stack::start("floods", &[]);
    let tenant = Tenant::on(&stack.api, "flooded", json!({}));
    tenant.overdraw(Stage::AllRejected);
    tenant.answer_from(0);
    // All of the heap and every stack. The large bodies alone come to three times as much.
    stdout(
        Command::new("prlimit")
            .args([format!("--pid={}", stack.replicas[0].id()), format!("--data={}", 96 << 20)]),
    );
    let (client, url) = (stack.webhook_client(), stack.webhook_url(0));

    let (large, sizes) = (
        bytes::Bytes::from(vec![b'x'; MAX_BODY_BYTES + 1]),
        [MAX_BODY_BYTES, MAX_BODY_BYTES + 1].repeat(24),
    );
    let read_whole = AtomicUsize::new(0);
    in_parallel(48, &sizes, |size| {
        // A 408 or a 413 may close the connection before the body has all been sent.
        let Ok(response) = client.post(&url).body(large.slice(..*size)).send() else { return };
        match (response.status().as_u16(), *size > MAX_BODY_BYTES) {
            (400, false) => drop(read_whole.fetch_add(1, Relaxed)),
            (408, false) | (413, true) => {}
            _ => panic!("{size} bytes: {response:?}"),
        }
    });
    // More than are read at a time, so that some had to wait for their turn.
    assert!(read_whole.load(Relaxed) > 2, "only {read_whole:?} large bodies were read");

    let records =
        path("ConfigMap", "overdraft", "") + "?labelSelector=overdraft.dev/record=refusals";
    let before_flood = stack.api.get(&records)["metadata"]["resourceVersion"].take();
    let started = Instant::now();
    let names: Vec<String> = (0..5000).map(|index| format!("flood-{index}")).collect();
    in_parallel(4, &names, |name| {
        let answer =
            client.post(&url).json(&creation_review("flooded", &pod(name))).send().unwrap();
        assert!(answer.text().unwrap().contains("CapacityLimitExceeded"));
    });
    tenant.create(&pod("after")).refused();

    // Count only once the last refusal has been written, and so all that came before it.
    let recorded = || stdout(&mut stack.api.overdraft(&["rejections", "flooded", "-o", "csv"]));
    wait_until("the last refusal to be recorded", || recorded().contains(r#""after""#));
    assert_eq!(recorded().lines().skip(1).count(), 500);
    let events = || tenant.api.list(&tenant.path("Event", "")).len() as u64;
    wait_until("a minute's worth of Events", || events() >= 10);
    let seconds = started.elapsed().as_secs() + 1;
    assert!(events() <= 10 * (seconds / 60 + 2), "{} Events in {seconds} s", events());

    let since = before_flood.as_str().unwrap();
    let replay = format!("{records}&watch=true&timeoutSeconds=1&resourceVersion={since}");
    let writes = stdout(&mut stack.api.kubectl(&["get", "--raw", &replay])).lines().count() as u64;
    assert!((1..=seconds / 2 + 1).contains(&writes), "{writes} writes in {seconds} s");
}
