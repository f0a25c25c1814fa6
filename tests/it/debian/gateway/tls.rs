//! TLS on either side, for each protocol, and the Secrets that it needs.

use std::{
    fs,
    io::{Read, Write},
    net::SocketAddr,
    path::Path,
    process::Command,
};

use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    gateway::{
        Gateway, connect,
        pki::{LOCAL, Pki, for_destination, for_producers},
        python,
        redis::{Client, ping},
        web::{self, Web},
    },
    objects::With,
    process::{Process, free_port, overdraft, stdout},
    wait_eq, wait_until,
};

/// Whether producers use TLS, and whether the destination does.
const SIDES: [(bool, bool); 3] = [(true, false), (false, true), (true, true)];

fn spec((producers, destination): (bool, bool)) -> Value {
    let sides = [(producers, for_producers()), (destination, for_destination())];
    sides.into_iter().filter(|(has_tls, _)| *has_tls).fold(json!({}), |all, (_, it)| all.with(it))
}

fn address(gateway: &Gateway) -> SocketAddr {
    ([127, 0, 0, 1], gateway.port).into()
}

/// Waits until the report has this problem for `reason`, and returns its message.
#[track_caller]
fn wait_for_problem(gateway: &Gateway, problem: &str, reason: &str) -> String {
    wait_eq(|| gateway.report()[problem]["reason"].take(), reason);
    gateway.report()[problem]["message"].as_str().unwrap_or_default().to_owned()
}

/// `ports` are the broker's plain one and the one with TLS.
fn messages_pass_whole(pki: &Pki, protocol: &str, ports: [u16; 2]) {
    for sides @ (producers, destination) in SIDES {
        let gateway = pki.gateway(protocol, ports[usize::from(destination)], spec(sides));
        let ca = if producers { pki.ca_file() } else { String::new() };
        let args = ["round_trip", LOCAL, &gateway.port.to_string(), &ca, protocol];
        assert_eq!(stdout(&mut python("over_tls.py", &args)), "True\n", "{sides:?}");
        assert_eq!(gateway.metric("messages_total", &[]), 24.0);
    }
}

#[test]
fn redis_works_with_tls_on_either_side() {
    let pki = Pki::create();
    let (redis, tls_port) = pki.redis(LOCAL);
    messages_pass_whole(&pki, "Redis", [redis.port, tls_port]);
}

#[test]
fn amqp_works_with_tls_on_either_side() {
    let pki = Pki::create();
    let (rabbit, tls_port) = pki.rabbit(LOCAL);
    messages_pass_whole(&pki, "Amqp", [rabbit.port, tls_port]);
}

#[test]
fn http_gets_the_version_that_the_destination_speaks_with_tls_on_either_side() {
    let (pki, [http1, h2c, tls_http1, tls_h2]) = (Pki::create(), [(); 4].map(|()| free_port()));
    let tls = format!(
        "ssl crt {} ca-file {} verify required",
        pki.path("server/haproxy.pem"),
        pki.ca_file()
    );
    let settings = format!(
        "frontend web\n mode http\n option http-buffer-request\n option disable-h2-upgrade\n \
         bind {LOCAL}:{http1}\n bind {LOCAL}:{h2c} proto h2\n \
         bind {LOCAL}:{tls_http1} {tls} alpn http/1.1\n bind {LOCAL}:{tls_h2} {tls} alpn h2 proto h2\n \
         http-request return status 200 content-type text/plain lf-string \"%HV %[req.body]\"\n"
    );
    pki.write("haproxy.cfg", &settings);
    let config = ["-f", &pki.path("haproxy.cfg")];
    let _server = Process::start(pki.path("log").as_ref(), Path::new("haproxy"), &config);
    connect(http1);
    for (sides, port, curl_flag, version) in [
        // With --http2, curl offers both versions.
        ((true, false), http1, "--http2", "HTTP/1.1"),
        ((true, false), h2c, "--http2", "HTTP/2.0"),
        ((true, true), tls_http1, "--http2", "HTTP/1.1"),
        ((true, true), tls_h2, "--http2", "HTTP/2.0"),
        ((true, false), http1, "--no-alpn", "HTTP/1.1"),
        ((false, true), tls_http1, "--http1.1", "HTTP/1.1"),
        ((false, true), tls_h2, "--http2-prior-knowledge", "HTTP/2.0"),
    ] {
        let gateway = pki.gateway("Http", port, spec(sides));
        let url = format!("http{}://{}/", if sides.0 { "s" } else { "" }, address(&gateway));
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "--cacert", &pki.ca_file(), curl_flag, "-d", "order"]);
        assert_eq!(stdout(curl.arg(url)), format!("{version} order"), "{sides:?} {curl_flag}");
    }
}

#[test]
fn a_producer_that_exits_without_close_notify_loses_nothing() {
    let pki = Pki::create();
    let (redis, tls_port) = pki.redis(LOCAL);
    let gateway = pki.gateway("Redis", tls_port, spec((true, true)));
    let args = ["write_and_exit", LOCAL, &gateway.port.to_string(), &pki.ca_file(), "10000"];
    stdout(&mut python("over_tls.py", &args));
    wait_eq(|| redis.ask("LLEN celery"), "10000");
}

#[test]
fn a_certificate_rotates_under_an_open_connection_and_a_bad_one_keeps_the_last_good_one() {
    let pki = Pki::create();
    let (redis, _) = pki.redis(LOCAL);
    let gateway = pki.gateway("Redis", redis.port, for_producers());
    let mut open = pki.connect(address(&gateway)).unwrap();
    let second = Some(pki.issue("tls", &[LOCAL]));
    wait_eq(|| pki.certificate_at(address(&gateway)), second.clone());

    let other_key = fs::read_to_string(pki.path("server/tls.key")).unwrap();
    for (file, text, why) in [
        ("tls/tls.key", other_key.as_str(), "does not belong to the first certificate"),
        ("tls/tls.key", "", "tls.key that does not hold an unencrypted private key"),
        ("tls/tls.crt", "hello", "tls.crt that does not hold certificates"),
    ] {
        pki.write(file, text);
        wait_until(why, || {
            wait_for_problem(&gateway, "secretProblem", "SecretInvalid").contains(why)
        });
    }
    fs::remove_dir_all(pki.path("tls")).unwrap();
    wait_for_problem(&gateway, "secretProblem", "SecretMissing");
    assert!(gateway.is_ready());
    assert_eq!(pki.certificate_at(address(&gateway)), second);
    assert_eq!(ping(&mut open), "+PONG");
}

#[test]
fn without_a_secret_that_tls_needs_it_is_not_ready_and_passes_nothing() {
    for (folder, field) in [
        ("tls", "tls.secretName"),
        ("destination-ca", "destination.tls.caSecretName"),
        ("destination-client-cert", "destination.tls.clientCertSecretName"),
    ] {
        let pki = Pki::create();
        let (_redis, tls_port) = pki.redis(LOCAL);
        fs::rename(pki.path(folder), pki.path("away")).unwrap();
        let gateway = pki.gateway("Redis", tls_port, spec((true, true)));
        let message = wait_for_problem(&gateway, "secretProblem", "SecretMissing");
        assert_contains(&message, &format!("{field}: the Secret {folder:?} does not exist"));
        let answer =
            || pki.connect(address(&gateway)).map(|mut it| ping(&mut it)).unwrap_or_default();
        assert_eq!(answer(), "");
        assert_ne!(ping(&mut gateway.connect()), "+PONG");
        assert!(!gateway.is_ready());

        fs::rename(pki.path("away"), pki.path(folder)).unwrap();
        wait_until("it to be ready", || gateway.is_ready());
        assert_eq!(answer(), "+PONG");
    }
}

#[test]
fn a_destination_that_does_not_verify_is_reported_without_traffic_and_gets_none() {
    let (pki, stranger) = (Pki::create(), Pki::create());
    let (_redis, tls_port) = pki.redis(LOCAL);
    let (_foreign, foreign_port) = stranger.redis(LOCAL);
    pki.issue_until("server", &[LOCAL], 2001);
    let (_expired, expired_port) = pki.redis(LOCAL);
    let with = |tls| for_destination().with(json!({"destination": {"tls": tls}}));
    let unverified = "CertificateNotVerified";
    for (port, tls, reason, why) in [
        (foreign_port, json!({}), unverified, "is not signed by a trusted authority"),
        (
            tls_port,
            json!({"caSecretName": null}),
            unverified,
            "is not signed by a trusted authority",
        ),
        (tls_port, json!({"serverName": "other"}), unverified, "is for another name"),
        (expired_port, json!({}), unverified, "has expired"),
        (tls_port, json!({"clientCertSecretName": null}), "TlsFailed", "CertificateRequired"),
    ] {
        let gateway = pki.gateway("Redis", port, with(tls));
        assert_contains(&wait_for_problem(&gateway, "destinationProblem", reason), why);
        assert_eq!(ping(&mut gateway.connect()), "");

        let mended =
            with(json!({"serverName": "broker"})).with(json!({"destination": {"port": tls_port}}));
        gateway.configure(json!({"spec": mended}));
        wait_eq(|| gateway.report()["destinationProblem"].take(), Value::Null);
        assert_eq!(ping(&mut gateway.connect()), "+PONG");
    }
}

#[test]
fn without_an_authority_of_its_own_it_trusts_the_systems() {
    let pki = Pki::create();
    let ((_redis, tls_port), port) = (pki.redis(LOCAL), free_port());
    let destination =
        json!({"host": LOCAL, "port": tls_port, "tls": {"clientCertSecretName": "a"}});
    pki.write(
        "config",
        &json!({"spec": {"protocol": "Redis", "destination": destination}}).to_string(),
    );
    let command = [
        format!("SSL_CERT_FILE={}", pki.ca_file()),
        overdraft().display().to_string(),
        "gateway".into(),
        format!("--config={}", pki.path("config")),
        format!("--secrets={}", pki.path("")),
        format!("--listen={LOCAL}:{port}"),
    ];
    let _gateway = Process::start(pki.path("log").as_ref(), Path::new("env"), &command);
    assert_eq!(ping(&mut connect(port)), "+PONG");
}

#[test]
fn a_plain_producer_is_closed_with_a_clear_line_and_a_silent_one_in_time() {
    let (pki, web) = (Pki::create(), Web::start());
    let gateway = pki.gateway("Http", web.port, for_producers());
    let mut silent = gateway.connect();
    gateway.connect().write_all(web::request("POST /", &[], "order").as_bytes()).unwrap();
    gateway.wait_for_log("this port takes only TLS: it does not speak TLS");
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    gateway.wait_for_log("it did not finish the handshake within 10s");
    assert_eq!(gateway.metric("faults_total", &["ProducerTlsFailed"]), 2.0);
    assert_eq!(web.bodies().iter().filter(|body| *body == "order").count(), 0);
}

#[test]
fn connections_from_before_tls_was_asked_for_end() {
    let (pki, web) = (Pki::create(), Web::start());
    let (redis, _) = pki.redis(LOCAL);
    for asked in [for_producers(), for_destination()] {
        let [to_redis, to_web] = [("Redis", redis.port), ("Http", web.port)]
            .map(|(protocol, port)| pki.gateway(protocol, port, json!({})));
        let mut pushing = Client::new(to_redis.connect());
        pushing.send("PING", 1);
        assert_eq!(pushing.line(), "+PONG");
        let [mut idle, mut streaming, mut upgraded] =
            [(); 3].map(|()| web::Client::new(to_web.port));
        assert_eq!(idle.post(&[], "order"), 200);
        streaming.write(&web::request("GET /events", &[], ""));
        streaming.0.read_exact(&mut [0]).unwrap();
        let upgrade = ["Connection: upgrade", "Upgrade: websocket"];
        assert_eq!(upgraded.ask("GET /", &upgrade, "").subject(), "101");

        for gateway in [&to_redis, &to_web] {
            gateway.configure(json!({"spec": asked}));
        }
        // One that keeps talking is ended too.
        let mut talking = pushing.stream();
        wait_until("the connection to end", || ping(&mut talking).is_empty());
        for mut client in [idle, streaming, upgraded] {
            client.0.read_to_end(&mut Vec::new()).unwrap();
        }
    }
}
