use std::{fs, path::Path, process::Command};

use serde_json::json;

use crate::support::{
    gateway::{Gateway, armed_at, assert_takes_at_least, connect, throttled, web::Web},
    process::{Process, free_port, scratch, stdout},
};

fn curl(gateway: &Gateway, args: &[&str], path: &str) -> String {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--noproxy", "*"]).args(args);
    stdout(curl.arg(format!("http://127.0.0.1:{}{path}", gateway.port)))
}

#[test]
fn h2c_stays_h2c_and_is_paced() {
    let (dir, port) = (scratch("gateway-h2c"), free_port());
    let settings = format!(
        "frontend web\n mode http\n bind 127.0.0.1:{port} proto h2\n option http-buffer-request\n \
         http-request return status 200 content-type text/plain lf-string \"%HV %[req.body]\"\n"
    );
    fs::write(dir.join("haproxy.cfg"), settings).unwrap();
    let _server = Process::start(
        &dir.join("log"),
        Path::new("haproxy"),
        &[Path::new("-f"), &dir.join("haproxy.cfg")],
    );
    connect(port);
    let gateway = Gateway::start("Http", port, armed_at(5));
    assert_takes_at_least(0.9, || {
        for _ in 0..6 {
            assert_eq!(
                curl(&gateway, &["--http2-prior-knowledge", "-d", "order"], "/"),
                "HTTP/2.0 order"
            );
        }
    });
}

#[test]
fn curl_reads_a_refusal_of_a_large_upload_in_either_version() {
    let refusing = throttled("Interactive", "allRejectedUntil", json!({}));
    let gateway = Gateway::start("Http", free_port(), refusing);
    let upload = gateway.file.with_file_name("upload");
    fs::write(&upload, vec![b'x'; 16 << 20]).unwrap();
    for version in ["--http1.1", "--http2-prior-knowledge"] {
        let printed = curl(&gateway, &[version, "--upload-file", upload.to_str().unwrap()], "/");
        assert!(printed.starts_with("CapacityLimitExceeded"), "{printed}");
    }
}

#[test]
fn curl_may_wait_for_100_continue() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    let args = ["-H", "Expect: 100-continue", "--expect100-timeout", "600", "-d", "order"];
    assert_eq!(curl(&gateway, &args, "/"), "order");
}

#[test]
fn wrk_is_held_to_the_limit_on_all_its_connections_without_an_error() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, armed_at(100));
    let script = gateway.file.with_file_name("post.lua");
    fs::write(&script, "wrk.method = 'POST'\nwrk.body = 'order'\n").unwrap();
    let (url, started) = (format!("http://127.0.0.1:{}/", gateway.port), std::time::Instant::now());
    let report = stdout(
        Command::new("wrk")
            .args(["-t1", "-c20", "-d2s", "--timeout=60s", "-s"])
            .arg(script)
            .arg(url),
    );
    let passed = web.requests().len() as f64;
    assert!(!report.contains("errors") && !report.contains("Non-2xx"), "{report}");
    assert!(passed > 20.0 && passed <= 100.0 * started.elapsed().as_secs_f64() + 6.0, "{passed}");
}
