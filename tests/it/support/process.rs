//! Programs that end with whoever started them.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Kills the program when its standard input closes, which happens even if this process is killed.
const WATCHDOG: &str = r#"exec 3<&0; (read -r _ <&3 || kill -9 $$) & exec "$@" </dev/null 3<&-"#;

pub struct Process(Child);

impl Process {
    /// Appends its output to `log`.
    pub fn start(log: &Path, program: &Path, args: &[impl AsRef<OsStr>]) -> Self {
        let log = File::options().create(true).append(true).open(log).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", WATCHDOG, "sh"]).arg(program).args(args).stdin(Stdio::piped());
        for proxy in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
            command.env_remove(proxy);
        }
        Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, name: &str) {
        stdout(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]));
    }

    /// Sends SIGTERM, and waits for it to end.
    pub fn stop(mut self) -> ExitStatus {
        self.signal("TERM");
        super::wait_for("a program to stop", || self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut watchdog| watchdog.write_all(b"\n"));
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// One of the programs that `hack/tools` pins.
pub fn tool(name: &str) -> PathBuf {
    static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| fetch("tools", &[]));
    TOOLS.join(name)
}

/// Runs a script in `hack` that installs something, and returns the folder that it prints.
pub fn fetch(script: &str, args: &[&str]) -> PathBuf {
    let mut script = Command::new(format!("{ROOT}/hack/{script}"));
    stdout(script.args(args).stderr(Stdio::inherit())).trim().into()
}

/// `target/debug` or `target/release`, whichever this program was built into.
fn profile_dir() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// `OVERDRAFT_BINARY` lets a benchmark that was built quickly drive the binary that is shipped.
pub fn overdraft() -> PathBuf {
    std::env::var_os("OVERDRAFT_BINARY")
        .map_or_else(|| profile_dir().join("overdraft"), PathBuf::from)
}

/// An empty `target/tmp/NAME`. It is left behind, for its logs.
pub fn scratch(name: &str) -> PathBuf {
    let dir = profile_dir().with_file_name("tmp").join(name);
    let _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// Below the range that the kernel hands out, so that it stays free while its program restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || 12_000 + (std::process::id() * 211 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let ports = std::iter::repeat_with(next).map(|port| port as u16);
    ports.into_iter().find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// Runs a command that must exit with `code`.
#[track_caller]
pub fn stderr(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {stderr}");
    stderr
}
