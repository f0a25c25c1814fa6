//! One load through each route in turn, round after round, so that noise falls on all alike.

use std::{fs, io::Write, path::Path, process::Command, thread, time::Instant};

use serde_json::json;

use crate::support::{
    bench::{cpu_time, memory_mib, percentile, row},
    gateway::{
        Gateway,
        amqp::{Publisher, Rabbit, publish},
        connect,
        pki::{LOCAL, Pki, for_destination, for_producers},
        redis::Redis,
    },
    objects::With,
    process::{Process, free_port, scratch, stdout},
};

const ROUNDS: usize = 5;
const BODY: usize = 256;
const LARGE_BODY: usize = 256 << 10;

struct Haproxy {
    port: u16,
    process: Process,
}

impl Haproxy {
    fn start(threads: u32, global: &str, mode: &str, bind: &str, action: &str) -> Self {
        let port = free_port();
        let dir = scratch(&format!("haproxy-{port}"));
        let settings = format!(
            "global\n nbthread {threads}\n maxconn 1000\n {global}\n\
             listen bench\n mode {mode}\n timeout connect 10s\n timeout client 2m\n timeout server 2m\n \
             bind 127.0.0.1:{port} {bind}\n {action}\n"
        );
        let file = dir.join("haproxy.cfg");
        fs::write(&file, settings).unwrap();
        let process =
            Process::start(&dir.join("log"), Path::new("haproxy"), &[Path::new("-f"), &file]);
        connect(port);
        Self { port, process }
    }
}

struct Routes {
    protocol: &'static str,
    direct: u16,
    gateway: Gateway,
    /// With one thread, as the gateway has, and with two.
    haproxies: [Haproxy; 2],
}

impl Routes {
    fn to(protocol: &'static str, mode: &str, direct: u16) -> Self {
        let gateway = Gateway::start(protocol, direct, json!({}));
        let server = format!("server destination 127.0.0.1:{direct}");
        let haproxies = [1, 2].map(|threads| Haproxy::start(threads, "", mode, "", &server));
        Self { protocol, direct, gateway, haproxies }
    }

    /// With TLS on both sides, and both proxies verify the destination and show a certificate.
    fn with_tls(pki: &Pki, protocol: &'static str, mode: &str, direct: u16) -> Self {
        let gateway = pki.gateway(protocol, direct, for_producers().with(for_destination()));
        let [own, client] = ["tls", "destination-client-cert"].map(|it| tls_of(pki, it));
        let ca = pki.ca_file();
        let server =
            format!("server destination 127.0.0.1:{direct} {client} verify required ca-file {ca}");
        let haproxies = [1, 2].map(|threads| Haproxy::start(threads, "", mode, &own, &server));
        Self { protocol, direct, gateway, haproxies }
    }

    /// `load` sends to a port, and returns how many messages it sent.
    fn compare(&self, workload: &str, load: impl Fn(u16) -> u64) {
        let [one, two] = self.haproxies.each_ref().map(|it| (it.port, Some(it.process.id())));
        let routes =
            [(self.gateway.port, Some(self.gateway.process.id())), one, two, (self.direct, None)];
        let mut samples = [(); 4].map(|()| (Vec::new(), Vec::new()));
        for round in 0..ROUNDS {
            for index in (0..4).map(|index| (index + round) % 4) {
                let (port, pid) = routes[index];
                let cpu = || pid.map(cpu_time).unwrap_or_default();
                let (cpu_before, started) = (cpu(), Instant::now());
                let messages = load(port) as f64;
                samples[index].0.push(messages / started.elapsed().as_secs_f64());
                samples[index].1.push((cpu() - cpu_before).as_secs_f64() * 1e6 / messages);
            }
        }
        let [gateway, one, two, direct] =
            samples.map(|(rates, costs)| (percentile(rates, 50), percentile(costs, 50)));
        let name = format!("Gateway, {} {workload}", self.protocol);
        row(
            format!("{name}: messages a second"),
            format!("{:.0}", gateway.0),
            format!("HAProxy {:.0} (two threads: {:.0}); direct {:.0}", one.0, two.0, direct.0),
            "HAProxy's or more",
        );
        row(
            format!("{name}: CPU a message"),
            format!("{:.2} µs", gateway.1),
            format!("HAProxy {:.2} µs (two threads: {:.2})", one.1, two.1),
            "",
        );
    }

    fn memory(&self, when: &str) {
        let [gateway, haproxy] = [&self.gateway.process, &self.haproxies[0].process].map(|it| {
            let [all, own] = ["VmRSS", "RssAnon"].map(|field| memory_mib(it.id(), field));
            format!("{all:.1} MiB, of which {own:.1} is not shared code")
        });
        row(
            format!("Gateway, {}: resident memory, {when}", self.protocol),
            gateway,
            format!("HAProxy {haproxy}"),
            "10 MiB or less",
        );
    }
}

/// HAProxy's words for TLS with the certificate in `folder`.
fn tls_of(pki: &Pki, folder: &str) -> String {
    format!("ssl crt {}", pki.path(&format!("{folder}/haproxy.pem")))
}

fn web_server(bind: &str) -> Haproxy {
    let answer = "option http-buffer-request\n http-request return status 200 content-type text/plain string ok";
    let whole_bodies = format!("tune.bufsize {}", 2 * LARGE_BODY);
    Haproxy::start(1, &whole_bodies, "http", bind, answer)
}

fn compare_posts(routes: &Routes, workload: &str, scheme: &str, body: usize) {
    let script = routes.gateway.file.with_file_name("post.lua");
    fs::write(&script, format!("wrk.method = 'POST'\nwrk.body = string.rep('x', {body})\n"))
        .unwrap();
    routes.compare(workload, |port| {
        let mut wrk = Command::new("wrk");
        let report = stdout(
            wrk.args(["-t1", "-c32", "-d2s", "-s"])
                .arg(&script)
                .arg(format!("{scheme}://127.0.0.1:{port}/")),
        );
        assert!(!report.contains("errors") && !report.contains("Non-2xx"), "{report}");
        let total = report.lines().find(|line| line.contains("requests in")).unwrap();
        total.split_whitespace().next().unwrap().parse().unwrap()
    });
}

/// `flags` are for `redis-benchmark`.
fn compare_pushes(routes: &Routes, workload: &str, redis: &Redis, count: u64, flags: &[&str]) {
    routes.compare(workload, |port| {
        let args = format!("-q -p {port} -t lpush -c 32 -d {BODY} -n {count}");
        stdout(Command::new("redis-benchmark").args(args.split(' ')).args(flags));
        assert!(redis.ask("LLEN mylist").parse::<u64>().unwrap() >= count);
        redis.ask("DEL mylist");
        count
    });
}

pub fn http() {
    let destination = web_server("");
    let routes = Routes::to("Http", "http", destination.port);
    routes.memory("idle");
    compare_posts(&routes, "POSTs on 32 connections", "http", BODY);
    routes.memory("idle after the load");
    compare_posts(&routes, "POSTs of 256 KiB", "http", LARGE_BODY);
}

pub fn redis() {
    let redis = Redis::start();
    let routes = Routes::to("Redis", "tcp", redis.port);
    compare_pushes(&routes, "LPUSHes on 32 connections", &redis, 150_000, &[]);
    compare_pushes(&routes, "the same, 16 at a time", &redis, 1_200_000, &["-P", "16"]);
    routes.memory("idle after the load");
}

pub fn tls() {
    let pki = Pki::create();
    let destination = web_server(&tls_of(&pki, "server"));
    let routes = Routes::with_tls(&pki, "Http", "http", destination.port);
    compare_posts(&routes, "POSTs on 32 connections, TLS on both sides", "https", BODY);

    let (redis, port) = pki.redis(LOCAL);
    let routes = Routes::with_tls(&pki, "Redis", "tcp", port);
    let [certificate, key] =
        ["crt", "key"].map(|it| pki.path(&format!("destination-client-cert/tls.{it}")));
    let flags = ["--tls", "--cacert", &pki.ca_file(), "--cert", &certificate, "--key", &key];
    compare_pushes(&routes, "LPUSHes on 32 connections, TLS on both sides", &redis, 75_000, &flags);
}

pub fn amqp() {
    let rabbit = Rabbit::start();
    let routes = Routes::to("Amqp", "tcp", rabbit.port);
    for (workload, depth, count) in [
        ("confirmed publishes on 4 connections", 1, 5000),
        ("the same, 100 at a time", 100, 25_000),
    ] {
        let send = |port, queue: &str| {
            let mut publisher = Publisher::open(port, queue);
            let batch = publish(queue, &[b'x'; BODY]).repeat(depth);
            for sent in (depth..=count).step_by(depth) {
                publisher.stream().write_all(&batch).unwrap();
                publisher.confirm(sent as u64);
            }
        };
        routes.compare(workload, |port| {
            thread::scope(|scope| {
                ["a", "b", "c", "d"].map(|queue| drop(scope.spawn(move || send(port, queue))))
            });
            4 * count as u64
        });
    }
    routes.memory("idle after the load");
}
