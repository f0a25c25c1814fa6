//! The commands that use a cluster, against an API server that never answers.

use std::{net::TcpListener, process::Command, time::Instant};

use serde_json::json;

use crate::support::{
    assert_contains,
    process::{overdraft, scratch, stderr},
};

/// What a command, which must exit with `code`, prints to standard error.
fn against_silence(test: &str, args: &[&str], code: i32) -> String {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", silent.local_addr().unwrap());
    let config = json!({
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    });
    let kubeconfig = scratch(test).join("kubeconfig");
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    stderr(
        Command::new(overdraft()).env_clear().args(args).arg("--kubeconfig").arg(kubeconfig),
        code,
    )
}

#[test]
fn release_gives_up_after_its_timeout() {
    let cases = [
        (&["release", "--timeout=2s"][..], "the API server did not answer in time"),
        (&["release", "--timeout=2s", "--only-sleep"], "cannot list what there is to release"),
    ];
    for (args, reason) in cases {
        let started = Instant::now();
        assert_contains(&against_silence("silent-release", args, 1), reason);
        // The client's own timeout is 30 s.
        assert!((2..15).contains(&started.elapsed().as_secs()), "{:?}", started.elapsed());
    }
}

#[test]
fn a_name_that_nothing_can_have_is_refused_without_a_request() {
    let cases = [
        (&["status", ""][..], r#"there is no Capacity """#),
        (&["rejections", "a/b"], r#"there is no Capacity "a/b""#),
        (&["forgive", "..", "--all", "--reason=r"], r#"there is no Capacity "..""#),
        (&["status", "-n", ""], "no namespace can have that name"),
        (&["lift", "a", "-n", "", "--for=1h", "--reason=r"], "no namespace can have that name"),
        (&["wake", "web", "-n", "a b"], "no namespace can have that name"),
        (&["doctor", "--operator-namespace="], "no namespace can have that name"),
    ];
    for (args, reason) in cases {
        assert_contains(&against_silence("silent-names", args, 2), reason);
    }
}
