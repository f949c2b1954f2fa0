//! `dev`: the service on the local stack.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{
    output::say,
    server::{Listening, stop_signal},
};
use crate::{
    config::{Config, Flags},
    dev::{self, Stack},
    serve::{Options, Replica, Source},
    store::Route,
    telemetry::Telemetry,
};

#[derive(clap::Args)]
pub struct Dev {
    /// Where the stack keeps its data [default: firesteel, in the user's data folder]
    #[arg(long, env = "FIRESTEEL_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// Start only the stack; the file `env` in its folder has what `firesteel serve` needs
    #[arg(long)]
    no_serve: bool,
    #[command(flatten)]
    listening: Listening,
}

impl Dev {
    pub async fn run(self) -> Result<()> {
        let Listening { listen, http_listen, files_listen, config, namespaces, log_format } =
            self.listening;
        let is_local = [Some(listen), http_listen, files_listen]
            .into_iter()
            .flatten()
            .all(|address| address.ip().is_loopback());
        ensure!(
            is_local,
            "the local stack runs jobs on this machine, so it listens only on loopback"
        );
        let is_unused = self.no_serve
            && (config.is_some()
                || http_listen.or(files_listen).is_some()
                || !namespaces.is_empty());
        ensure!(
            !is_unused,
            "--no-serve starts no service; pass --config, --namespace, --http-listen and --files-listen to `firesteel serve`"
        );
        let telemetry = Telemetry::start(log_format, "info", http_listen.is_some())?;
        let folder = self.data_dir.map_or_else(default_folder, Ok)?;
        let mut stop = pin!(stop_signal()?);
        let stack = tokio::select! {
            stack = Stack::start(&folder) => stack?,
            () = &mut stop => return Ok(()),
        };
        let kubeconfig = stack.kubernetes.kubeconfig();
        let _env = EnvFile::write(&folder, &stack)?;
        if self.no_serve {
            say!(
                "The stack is up. Ctrl-C stops it.\n\n  . {}\n  firesteel serve",
                quoted(&folder.join("env"))?
            )?;
            stop.await;
            return Ok(());
        }

        let flags = Flags { file: config, kubeconfig: Some(kubeconfig.clone()), namespaces };
        let replica = serve(&stack, &flags, listen, http_listen, files_listen, telemetry).await?;
        let (address, console) = (replica.address, &replica.url);
        say!(
            "\nFiresteel listens on {address}, and keeps its data in {}. Ctrl-C stops it.\n\
             A local runner stands in for the operator, and runs each job with spark-submit.\n\
             The console is at {console}\n\n  \
             firesteel --server {address} status\n  \
             grpcurl -plaintext {address} firesteel.v1.JobService/ListJobs\n  \
             kubectl --kubeconfig {} get sparkapplications.sparkoperator.k8s.io,events\n",
            folder.display(),
            quoted(&kubeconfig)?,
        )?;
        replica.run_until(stop).await
    }
}

fn default_folder() -> Result<PathBuf> {
    // As root, Postgres runs as another user, who cannot enter root's home.
    if nix::unistd::Uid::effective().is_root() {
        return Ok("/var/lib/firesteel".into());
    }
    Ok(dirs::data_local_dir().context("pass --data-dir")?.join("firesteel"))
}

/// A path as a shell reads it back.
fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}

/// Exists while the stack is up, and holds its addresses for a shell.
struct EnvFile(PathBuf);

impl EnvFile {
    fn write(folder: &Path, stack: &Stack) -> Result<Self> {
        let (url, kubeconfig) =
            (stack.postgres.url("postgres"), quoted(&stack.kubernetes.kubeconfig())?);
        let file = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&file, format!("export DATABASE_URL={url}\nexport KUBECONFIG={kubeconfig}\n"))?;
        file.persist(folder.join("env"))?;
        Ok(Self(folder.join("env")))
    }
}

impl Drop for EnvFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

pub async fn serve(
    stack: &Stack,
    flags: &Flags,
    listen: SocketAddr,
    http_listen: Option<SocketAddr>,
    files_listen: Option<SocketAddr>,
    telemetry: Telemetry,
) -> Result<Replica> {
    let admin = stack.kubernetes.admin().await?;
    let source = Source {
        flags: flags.clone(),
        adaptation: Some(Arc::new(move |config| Box::pin(adapt(config, admin.clone())))),
        allow_anonymous: false,
        allow_plaintext: false,
    };
    let options = Options {
        database_url: stack.postgres.url("postgres"),
        listen,
        http_listen,
        files_listen,
        ui_listen: None,
        migrate: true,
        reload_requests: Arc::default(),
        admits: dev::is_own_user,
        route: Route::Direct,
    };
    Replica::start(options, source, telemetry).await
}

/// Makes every target work on the local stack.
async fn adapt(mut config: Config, admin: dev::Admin) -> Result<Config> {
    for target in config.settings.targets.values_mut() {
        // The local runner has one Spark, so a job need not choose.
        Arc::make_mut(target).defaults.spark_version.get_or_insert(dev::SPARK_VERSION.to_owned());
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": target.namespace}});
        admin.apply("/api/v1/namespaces", &namespace).await?;
    }
    Ok(config)
}
