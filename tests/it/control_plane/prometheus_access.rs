//! Reaching Prometheus: every way to authenticate, and answers that must not be believed.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use overdraft::prometheus::{Client, Connection, Query};
use serde_json::{Value, json};

use crate::support::{
    assert_contains, http,
    process::{Process, free_port, scratch, tool},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

/// `ok`, or the reason and the message.
fn ask(client: &Client) -> String {
    overdraft::runtime::install_tls_provider();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let answer =
        runtime.block_on(client.query(Query::Instant { expression: "vector(1)".into(), at: 0 }));
    answer.map_or_else(|error| format!("{}: {error}", error.reason()), |_| "ok".into())
}

/// Stands where a gateway such as Mimir's would, in front of the shared Prometheus. `handle` gets
/// the request's head in lower case, the real answer, and the connection.
fn front(handle: impl Fn(&str, Value, &mut TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, behind) = (
        format!("http://{}/prefix/", listener.local_addr().unwrap()),
        &Stack::shared().prometheus.url,
    );
    std::thread::spawn(move || {
        let client = http().build().unwrap();
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(stream.try_clone().unwrap());
            let lines =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let word_after = |text| head.split_once(text)?.1.split_whitespace().next();
            let Some((path, length)) =
                word_after("post /prefix").zip(word_after("content-length:"))
            else {
                continue;
            };
            let mut form = String::new();
            let _ = reader.take(length.parse().unwrap()).read_to_string(&mut form);
            let request = client
                .post(format!("{behind}{path}"))
                .header("Content-Type", "application/x-www-form-urlencoded");
            handle(&head, request.body(form).send().unwrap().json().unwrap(), &mut stream);
        }
    });
    url
}

fn reply(stream: &mut TcpStream, code: u16, body: &Value) {
    let _ = write!(stream, "HTTP/1.1 {code} -\r\nConnection: close\r\n\r\n{body}");
}

#[test]
fn sends_headers_and_a_token_that_rotates() {
    let url = front(|head, answer, stream| {
        let is_allowed =
            head.contains("authorization: bearer new") && head.contains("x-scope-orgid: platform");
        reply(stream, if is_allowed { 200 } else { 401 }, &answer);
    });
    let (token, headers) =
        (scratch("token").join("token"), vec![("X-Scope-OrgID".into(), "platform".into())]);
    let client = Client::new(
        &url,
        Connection { token_file: Some(token.clone()), headers, ..Connection::default() },
    )
    .unwrap();
    assert_contains(&ask(&client), "InvalidSettings: cannot read ");
    fs::write(&token, "old").unwrap();
    assert_contains(&ask(&client), "Unauthorized: ");
    fs::write(&token, "new\r\n").unwrap();
    assert_eq!(ask(&client), "ok");
}

#[test]
fn uses_basic_auth_a_ca_and_a_client_certificate_that_rotates() {
    let dir = scratch("prometheus-tls");
    let write =
        |name: &str, text: &str| (fs::write(dir.join(name), text).unwrap(), Some(dir.join(name))).1;
    let issue = |name: &str| {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        (
            write(&format!("{name}.crt"), &issued.cert.pem()),
            write(&format!("{name}.key"), &issued.signing_key.serialize_pem()),
        )
    };
    let ((ca_file, key), (trusted, _), (cert_file, key_file)) =
        (issue("server"), issue("trusted"), issue("client"));
    let web = json!({
        "tls_server_config": {"cert_file": ca_file, "key_file": key, "client_ca_file": trusted, "client_auth_type": "RequireAndVerifyClientCert"},
        // bcrypt of "open sesame".
        "basic_auth_users": {"overdraft": "$2b$04$vTggbk5bci3p6D4z/5WhTev427zGJ0.brvWsmrghKV.Q7TGDui1GK"},
    });
    let address = format!("127.0.0.1:{}", free_port());
    let _prometheus = Process::start(
        &dir.join("log"),
        &tool("prometheus"),
        &[
            format!("--config.file={}", write("config", "{}").unwrap().display()),
            format!("--web.config.file={}", write("web", &web.to_string()).unwrap().display()),
            format!("--storage.tsdb.path={}", dir.join("data").display()),
            format!("--web.listen-address={address}"),
        ],
    );
    wait_until("Prometheus", || {
        fs::read_to_string(dir.join("log")).unwrap().contains("Server is ready")
    });

    let url = format!("https://{address}");
    assert_contains(
        &ask(&Client::new(&url, Connection::default()).unwrap()),
        "invalid peer certificate",
    );
    let (username, password_file) = (Some("overdraft".into()), write("password", "wrong"));
    let client = Client::new(
        &url,
        Connection {
            username,
            password_file,
            ca_file,
            cert_file,
            key_file,
            ..Connection::default()
        },
    )
    .unwrap();
    assert_contains(&ask(&client), "Unreachable: ");
    for extension in ["crt", "key"] {
        fs::copy(
            dir.join("trusted").with_extension(extension),
            dir.join("client").with_extension(extension),
        )
        .unwrap();
    }
    assert_contains(&ask(&client), "Unauthorized: ");
    write("password", "open sesame\n");
    assert_eq!(ask(&client), "ok");
}

#[test]
fn names_a_wrong_path_and_shows_no_password() {
    let url = Stack::shared().prometheus.url.replace("//", "//user:hunter2@") + "/wrong";
    let message = ask(&Client::new(&url, Connection::default()).unwrap());
    assert_contains(&message, "/wrong answered 404 Not Found, and not as Prometheus does");
    assert!(!message.contains("hunter2"));
}

#[test]
fn rejects_an_answer_that_never_ends() {
    let url = front(|_, _, stream| {
        // Nothing that must be scanned, which a busy machine might not finish before the timeout.
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n{\"data\":{\"result\":[");
        let megabyte = vec![b'x'; 1 << 20];
        while stream.write_all(&megabyte).is_ok() {}
    });
    assert_contains(
        &ask(&Client::new(&url, Connection::default()).unwrap()),
        "AnswerTooLarge: the answer is larger than 256 MiB",
    );
}

#[test]
fn a_partial_answer_is_charged_once_in_full_and_capacities_share_a_query() {
    let (is_partial, queries) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let url = front({
        let (is_partial, queries) = (is_partial.clone(), queries.clone());
        move |_, mut answer, stream| {
            queries.fetch_add(1, Ordering::Relaxed);
            if is_partial.load(Ordering::Relaxed) {
                answer["data"]["result"].as_array_mut().unwrap().truncate(1);
                answer["warnings"] = json!(["a store is down"]);
            }
            reply(stream, 200, &answer);
        }
    });
    let (stack, shared) =
        (Stack::start("partial", &[&format!("--prometheus={url}")]), Stack::shared());
    let spec = json!({"meters": [{"name": "m", "counter": "halves_total"}]});
    let tenants =
        ["halves", "b", "c", "d", "e", "f"].map(|name| Tenant::on(&stack.api, name, spec.clone()));
    let tenant = &tenants[0];
    let series =
        ["1", "2"].map(|half| format!(r#"halves_total{{namespace="halves",half="{half}"}}"#));
    series.iter().for_each(|series| shared.start_counter(series));

    let (before, started) = (queries.load(Ordering::Relaxed), std::time::Instant::now());
    tenant.wait_for_timepoints(6);
    let per_second =
        (queries.load(Ordering::Relaxed) - before) as f64 / started.elapsed().as_secs_f64();
    assert!(per_second < 3.0, "six Capacities asked {per_second} times a timepoint");

    is_partial.store(true, Ordering::Relaxed);
    wait_eq(|| tenant.condition("MetricsAvailable"), "False/PartialAnswer");
    series.iter().for_each(|series| shared.exporter.set(series, 100.0));
    wait_eq(|| shared.prometheus.value("sum(halves_total offset 3s)"), Some(200.0));
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 0);
    is_partial.store(false, Ordering::Relaxed);
    wait_eq(|| tenant.status()["totalUsageCuSeconds"].take(), 200);
    tenant.wait_for_timepoints(3);
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 200);
}
