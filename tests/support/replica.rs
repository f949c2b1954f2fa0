//! The real binary, serving.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
};

use firesteel::dev::{Process, free_port};
use nix::sys::signal::Signal;

use super::*;

/// The binary, with nothing of the developer's environment.
pub fn firesteel() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firesteel"));
    command.env_clear();
    command
}

/// Makes `command` run with a clock that is off by `offset`, such as `-5m`.
pub async fn with_clock(mut command: Command, offset: &str) -> Command {
    let library = firesteel::dev::faketime_library().await.unwrap();
    command.env("LD_PRELOAD", library).env("FAKETIME", offset).env("DONT_FAKE_MONOTONIC", "1");
    command
}

pub async fn http_get(address: &str, path: &str) -> String {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let mut connection = tokio::net::TcpStream::connect(address).await.unwrap();
    connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).await.unwrap();
    response
}

pub struct Replica {
    pub process: Process,
    pub address: String,
    pub http_address: String,
    command: Command,
    log: PathBuf,
    service: Service,
}

impl World {
    pub async fn serve(&self, config: &str) -> Replica {
        Replica::start(self.command(config), self).await
    }

    /// The same from the binary of a release, if `FIRESTEEL_RELEASE_BIN` names one.
    pub fn release_command(&self, config: &str) -> Option<Command> {
        let mut command = Command::new(std::env::var_os("FIRESTEEL_RELEASE_BIN")?);
        command.env_clear().env("DATABASE_URL", &self.database_url);
        command.args(self.command(config).get_args()).current_dir(self.folder());
        Some(command)
    }

    /// `firesteel serve`, for a test to add to.
    pub fn command(&self, config: &str) -> Command {
        let mut command = firesteel();
        command.current_dir(self.folder()).args([
            "serve",
            "--log-format",
            "json",
            "--kubeconfig",
            "kubeconfig",
        ]);
        command.env("DATABASE_URL", &self.database_url);
        if !config.is_empty() {
            let name = format!("config-{}.yaml", fastrand::u32(..));
            let folder = self.folder().to_str().unwrap().trim_start_matches('/');
            let config = config.replace("$NS", &self.namespace).replace("$FOLDER", folder);
            command.args(["--config", &self.write(&name, config)]);
        }
        if !config.contains("targets:") {
            command.args(["--namespace", &self.namespace]);
        }
        command
    }
}

impl Replica {
    pub async fn start(command: Command, world: &World) -> Self {
        Self::start_with(command, world, async |command, log| launch(command, log).await.unwrap())
            .await
    }

    /// For a database that may be away just now.
    pub async fn start_patiently(command: Command, world: &World) -> Self {
        let launch = async |command: &mut Command, log: &Path| {
            eventually(async || launch(command, log).await).await
        };
        Self::start_with(command, world, launch).await
    }

    async fn start_with(
        mut command: Command,
        world: &World,
        launch: impl AsyncFnOnce(&mut Command, &Path) -> Process,
    ) -> Self {
        let [address, http_address] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        command.args(["--listen", &address, "--http-listen", &http_address]);
        let log = world.folder().join(format!("{address}.log"));
        let process = launch(&mut command, &log).await;
        Self { service: Service::at(&address, None), process, address, http_address, command, log }
    }

    pub async fn kill(&mut self) {
        self.process.signal(Signal::SIGKILL);
        self.process.ended().await;
    }

    pub async fn terminate(&mut self) {
        self.process.signal(Signal::SIGTERM);
        assert!(self.process.ended().await.success(), "{}", self.log());
    }

    /// Starts again, on the same address.
    pub async fn restart(&mut self) {
        self.process = eventually(async || launch(&mut self.command, &self.log).await).await;
        self.service = Service::at(&self.address, None);
    }

    /// Stops, and starts `command` in its place.
    pub async fn replace_with(&mut self, mut command: Command) {
        self.terminate().await;
        command.args(["--listen", &self.address, "--http-listen", &self.http_address]);
        self.command = command;
        self.restart().await;
    }

    /// The file that `--config` names.
    pub fn config_file(&self) -> PathBuf {
        self.command
            .get_args()
            .skip_while(|argument| *argument != "--config")
            .nth(1)
            .unwrap()
            .into()
    }

    pub fn as_holder_of(&self, token: &str) -> Service {
        Service::at(&self.address, Some(token))
    }

    /// A client whose connection the test can cut.
    pub async fn through_relay(&self) -> (Relay, Service) {
        let relay = Relay::to(self.address.rsplit(':').next().unwrap().parse().unwrap()).await;
        let client = Service::at(&format!("127.0.0.1:{}", relay.port), None);
        (relay, client)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// The whole response to a GET on the HTTP address.
    pub async fn http(&self, path: &str) -> String {
        http_get(&self.http_address, path).await
    }

    /// The proportional set size of the replica and its render workers, in MB.
    pub fn memory(&self) -> f64 {
        usage::memory(self.process.id())
    }
}

async fn launch(command: &mut Command, log: &Path) -> anyhow::Result<Process> {
    let is_ready = || async {
        fs::read_to_string(log).is_ok_and(|log| log.contains(r#""message":"serving""#))
    };
    Process::serve(command, Signal::SIGKILL, log, is_ready).await
}

impl Deref for Replica {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let complaints = log.lines().filter(|line| !line.contains(r#""level":"INFO""#));
            complaints.rev().take(8).for_each(|line| eprintln!("{}: {line}", self.address));
        }
    }
}
