//! Replicas of the operator as local processes, and a stand-in for their Service.

use std::{
    fs, io,
    net::{Shutdown, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::ExitStatus,
    thread,
};

use parking_lot::Mutex;

use super::{
    http_get, metric,
    process::{Process, fetch, free_port, overdraft},
    wait_until,
};

pub struct Replica {
    pub webhook_port: u16,
    pub admin_port: u16,
    pub log: PathBuf,
    args: Vec<String>,
    /// Set once its clock can be stepped.
    environment: Mutex<Vec<String>>,
    process: Mutex<Option<Process>>,
}

impl Replica {
    pub fn new(dir: &Path, name: &str, args: &[String]) -> Self {
        let (webhook_port, admin_port) = (free_port(), free_port());
        let own = [
            "run".to_owned(),
            format!("--replica={name}"),
            format!("--webhook-listen=127.0.0.1:{webhook_port}"),
            format!("--admin-listen=127.0.0.1:{admin_port}"),
        ];
        let (log, args) = (dir.join(format!("{name}.log")), [&own, args].concat());
        Self {
            webhook_port,
            admin_port,
            log,
            args,
            environment: Mutex::default(),
            process: Mutex::default(),
        }
    }

    pub fn start(&self) {
        self.kill();
        let program = vec![overdraft().display().to_string()];
        let args = [self.environment.lock().clone(), program, self.args.clone()].concat();
        *self.process.lock() = Some(Process::start(&self.log, "env".as_ref(), &args));
    }

    /// Sets its wall clock to an offset such as `+2h`. The first call holds from its next start,
    /// and later ones within a second.
    pub fn set_clock(&self, offset: &str) {
        let (file, next) = (self.log.with_extension("clock"), self.log.with_extension("next"));
        fs::write(&next, offset).and_then(|()| fs::rename(&next, &file)).unwrap();
        let library =
            fetch("tools", &["libfaketime=0.9.8"]).join("../lib/faketime/libfaketimeMT.so.1");
        *self.environment.lock() = vec![
            format!("LD_PRELOAD={}", library.display()),
            format!("FAKETIME_TIMESTAMP_FILE={}", file.display()),
            "FAKETIME_CACHE_DURATION=1".into(),
            "DONT_FAKE_MONOTONIC=1".into(),
        ];
    }

    /// Whether its log shows that its clock has been more than an hour ahead.
    pub fn has_been_ahead(&self) -> bool {
        let in_an_hour = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
        let log = fs::read_to_string(&self.log).unwrap();
        let times = log.lines().filter_map(|line| line.split(' ').next()?.parse().ok());
        times.max() > Some(in_an_hour)
    }

    pub fn kill(&self) {
        self.process.lock().take();
    }

    pub fn stop(&self) -> ExitStatus {
        let process = self.process.lock().take();
        process.unwrap().stop()
    }

    pub fn signal(&self, name: &str) {
        self.process.lock().as_ref().unwrap().signal(name);
    }

    pub fn id(&self) -> u32 {
        self.process.lock().as_ref().unwrap().id()
    }

    pub fn wait_until_ready(&self) {
        wait_until("a replica to be ready", || is_ready(self.admin_port));
    }

    pub fn metrics(&self) -> String {
        http_get(&format!("http://127.0.0.1:{}/metrics", self.admin_port)).unwrap_or_default()
    }

    pub fn is_leader(&self) -> bool {
        metric(&self.metrics(), "overdraft_leader", &[]) == 1.0
    }
}

fn is_ready(admin_port: u16) -> bool {
    http_get(&format!("http://127.0.0.1:{admin_port}/readyz")).is_some()
}

/// Joins each connection to the next replica that is ready, and returns its port.
pub fn balance(replicas: &[Replica]) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut ports: Vec<(u16, u16)> =
        replicas.iter().map(|it| (it.admin_port, it.webhook_port)).collect();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            ports.rotate_left(1);
            let mut ready = ports.iter().filter(|(admin, _)| is_ready(*admin));
            let Some(server) =
                ready.find_map(|(_, port)| TcpStream::connect(("127.0.0.1", *port)).ok())
            else {
                continue;
            };
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || {
                    let _ = to.set_nodelay(true);
                    let _ = io::copy(&mut from, &mut to);
                    let _ = to.shutdown(Shutdown::Both);
                });
            }
        }
    });
    port
}
