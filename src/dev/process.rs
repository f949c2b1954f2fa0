//! Child processes that cannot outlive this one, however it ends.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use parking_lot::Mutex;

const START_TIME: Duration = Duration::from_secs(90);

/// A program in a process group of its own, which is stopped when this is dropped.
pub struct Process {
    name: String,
    child: Child,
    stop_signal: Signal,
    watchdog: Child,
}

/// Starts a shell that runs `script` once its input closes, as it does even if we are killed.
pub(super) fn watchdog(script: &str, argument: impl AsRef<std::ffi::OsStr>) -> Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("read -r _; {script}")).arg("firesteel-watchdog").arg(argument);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.process_group(0).spawn().context("cannot start /bin/sh")
}

impl Process {
    pub fn spawn(command: &mut Command, stop_signal: Signal) -> Result<Self> {
        let name = Path::new(command.get_program()).display().to_string();
        command.stdin(Stdio::null()).process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let signal = stop_signal.as_str().trim_start_matches("SIG");
        let watchdog = watchdog(&format!(r#"kill -s {signal} -- "-$1""#), child.id().to_string())?;
        Ok(Self { name, child, stop_signal, watchdog })
    }

    /// Starts a server with its output in `log`, and returns once `is_ready` says so.
    pub async fn serve<F: Future<Output = bool>>(
        command: &mut Command,
        stop_signal: Signal,
        log: &Path,
        is_ready: impl Fn() -> F,
    ) -> Result<Self> {
        let output = fs::File::create(log)?;
        let mut process =
            Self::spawn(command.stdout(output.try_clone()?).stderr(output), stop_signal)?;
        let started = Instant::now();
        while !is_ready().await {
            if process.exit_status().is_some() || started.elapsed() > START_TIME {
                let log = fs::read_to_string(log).unwrap_or_default();
                let lines = Vec::from_iter(log.lines());
                let last_lines = lines[lines.len().saturating_sub(10)..].join("\n");
                bail!("{} did not start:\n{last_lines}", process.name);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it has been reaped, its id may be another's.
        if self.exit_status().is_none() {
            _ = killpg(Pid::from_raw(self.child.id().cast_signed()), signal);
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub async fn ended(&mut self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.stop_signal);
        _ = self.child.wait();
        _ = self.watchdog.kill();
        _ = self.watchdog.wait();
    }
}

/// A free port on loopback. It lies below the range from which systems give out ports, so that no
/// connection takes it before its server starts, or while that restarts.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut given = GIVEN.lock();
    loop {
        let port = 10_000 + (uuid::Uuid::new_v4().as_u128() % 22_000) as u16;
        if !given.contains(&port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return *given.push_mut(port);
        }
    }
}
