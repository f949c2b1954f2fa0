//! `serve`, `migrate`, `uninstall`, `check-config` and `token`.

use std::{env, net::SocketAddr, path::PathBuf, pin::pin, sync::Arc};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Notify,
};

use super::{
    connection::DEFAULT_SERVER,
    output::{self, Format, count, remark, say},
};
use crate::{
    cluster::Cluster,
    config::{Config, Flags},
    model::{TokenDigest, new_secret, text},
    serve::{Options, Replica, Source},
    store::{Route, Store},
    telemetry::{LogFormat, Telemetry},
    uninstall,
};

#[derive(clap::Args)]
struct Database {
    /// The Postgres database [default: DATABASE_URL]
    #[arg(long, env = "FIRESTEEL_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl Database {
    fn url(self) -> Result<String> {
        let url = self.database_url.or(env::var("DATABASE_URL").ok());
        url.context(
            "pass --database-url or set DATABASE_URL; `firesteel dev` brings its own database",
        )
    }
}

/// What `serve` and `dev` have in common.
#[derive(clap::Args)]
pub struct Listening {
    /// The address for gRPC, JSON, the console and uploaded files
    #[arg(long, env = "FIRESTEEL_LISTEN", value_name = "ADDRESS", default_value = DEFAULT_SERVER)]
    pub listen: SocketAddr,
    /// The address for /metrics, /healthz and /readyz
    #[arg(long, env = "FIRESTEEL_HTTP_LISTEN", value_name = "ADDRESS")]
    pub http_listen: Option<SocketAddr>,
    /// An address for uploaded files alone, without TLS, for pods that cannot use the first
    #[arg(long, env = "FIRESTEEL_FILES_LISTEN", value_name = "ADDRESS")]
    pub files_listen: Option<SocketAddr>,
    /// Clusters, targets, TLS and callers
    #[arg(long, env = "FIRESTEEL_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Make a target of this namespace [default: the kubeconfig's]
    #[arg(
        long = "namespace",
        env = "FIRESTEEL_NAMESPACE",
        value_name = "NAMESPACE",
        value_delimiter = ','
    )]
    pub namespaces: Vec<String>,
    #[arg(long, env = "FIRESTEEL_LOG_FORMAT", value_name = "FORMAT", default_value = "human")]
    pub log_format: LogFormat,
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    database: Database,
    /// The cluster [default: KUBECONFIG, ~/.kube/config, or the pod's own account]
    #[arg(long, env = "FIRESTEEL_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    listening: Listening,
    /// An address for running jobs' Spark UIs, which takes the right pods/proxy [default: off]
    #[arg(long, env = "FIRESTEEL_UI_LISTEN", value_name = "ADDRESS")]
    ui_listen: Option<SocketAddr>,
    /// Do not migrate at start, and refuse a database that needs it
    #[arg(long, env = "FIRESTEEL_NO_MIGRATE", value_parser = BoolishValueParser::new())]
    no_migrate: bool,
    /// The database is behind a transaction pooler, such as PgBouncer: poll, and do not LISTEN
    #[arg(long, env = "FIRESTEEL_POOLED", value_parser = BoolishValueParser::new())]
    pooled: bool,
    /// Listen beyond loopback although no `auth` is configured
    #[arg(long, env = "FIRESTEEL_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    allow_anonymous: bool,
    /// Take tokens without `tls` beyond loopback, since a mesh or a proxy encrypts
    #[arg(long, env = "FIRESTEEL_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,
}

#[derive(clap::Args)]
pub struct Migrate {
    #[command(flatten)]
    database: Database,
    /// Pause every target now, as the service does when it finds that its database has been restored
    #[arg(long)]
    restored: bool,
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    database: Database,
    /// The cluster, as for serve
    #[arg(long, env = "FIRESTEEL_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Clusters and targets, as for serve
    #[arg(long, env = "FIRESTEEL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// A target's namespace, as for serve
    #[arg(
        long = "namespace",
        env = "FIRESTEEL_NAMESPACE",
        value_name = "NAMESPACE",
        value_delimiter = ','
    )]
    namespaces: Vec<String>,
}

#[derive(clap::Args)]
pub struct CheckConfig {
    file: PathBuf,
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Print a new token, and on standard error the lines that admit it
    New {
        /// The caller's name
        #[arg(default_value = "caller")]
        name: String,
    },
}

/// Completes at the first SIGTERM or Ctrl-C after this call.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Is notified of each SIGHUP, which would otherwise end the process.
fn hangups() -> Result<Arc<Notify>> {
    let (mut signals, hangups) = (signal(SignalKind::hangup())?, Arc::new(Notify::new()));
    let notified = hangups.clone();
    tokio::spawn(async move {
        while signals.recv().await.is_some() {
            tracing::info!("SIGHUP has asked for the configuration to be read again");
            notified.notify_one();
        }
    });
    Ok(hangups)
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let Listening { listen, http_listen, files_listen, config, namespaces, log_format } =
            self.listening;
        let telemetry = Telemetry::start(log_format, "info", http_listen.is_some())?;
        let options = Options {
            database_url: self.database.url()?,
            listen,
            http_listen,
            files_listen,
            ui_listen: self.ui_listen,
            migrate: !self.no_migrate,
            reload_requests: hangups()?,
            admits: |_| true,
            route: if self.pooled { Route::Pooled } else { Route::Direct },
        };
        let source = Source {
            flags: Flags { file: config, kubeconfig: self.kubeconfig, namespaces },
            adaptation: None,
            allow_anonymous: self.allow_anonymous,
            allow_plaintext: self.allow_plaintext,
        };
        let mut stop = pin!(stop_signal()?);
        let replica = tokio::select! {
            replica = Replica::start(options, source, telemetry) => replica?,
            () = &mut stop => return Ok(()),
        };
        replica.run_until(stop).await
    }
}

impl Migrate {
    pub async fn run(self) -> Result<()> {
        let store = Store::connect(&self.database.url()?, Route::Direct).await?;
        store.migrate().await?;
        say!("The database is up to date")?;
        if self.restored {
            for target in store.pause_after_restore().await? {
                say!(
                    "Paused {target}: cancel its queued jobs that have run since the backup, then `firesteel target resume {target}`"
                )?;
            }
        }
        Ok(())
    }
}

impl Uninstall {
    pub async fn run(self) -> Result<()> {
        let Self { database, kubeconfig, config, namespaces } = self;
        let config = Config::load(&Flags { file: config, kubeconfig, namespaces }).await?;
        let paused = async { uninstall::pause(&database.url()?).await }.await;
        if let Err(error) = &paused {
            output::warn(&[format!(
                "{error:#}; the resources of every installation in these namespaces are released"
            )]);
        }
        // One cluster that is away must not keep the others' resources held.
        let mut failures = Vec::new();
        for (name, credentials) in config.credentials {
            let cluster = Cluster::new(name.clone(), credentials);
            match uninstall::release(&cluster, &config.settings, paused.as_ref().ok()).await {
                Ok(released) => say!("Released {} in cluster {name}", count(released, "resource"))?,
                Err(error) => failures.push(format!("cluster {name}: {error:#}")),
            }
        }
        ensure!(failures.is_empty(), failures.join("\n"));
        Ok(())
    }
}

impl CheckConfig {
    pub async fn run(self) -> Result<()> {
        let config = Config::check(self.file).await?;
        output::warn(&config.warnings);
        self.output.print(&config.summary())
    }
}

impl Token {
    pub fn run(self) -> Result<()> {
        let Self::New { name } = self;
        ensure!(text::is_plain_name(&name), text::PLAIN_NAME);
        let token = format!("fst_{}", new_secret());
        say!("{token}")?;
        let digest = TokenDigest::of(&token);
        remark(format_args!(
            "\n# The token above is not stored anywhere. Add its digest to the configuration:\n\
             auth:\n  tokens:\n    {name}: [\"{digest}\"]\n  grants:\n    - {{who: [\"token:{name}\"], role: submitter}}"
        ));
        Ok(())
    }
}
