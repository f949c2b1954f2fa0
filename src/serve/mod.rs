//! Wires the service together.

mod checked;
mod reload;

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Context;
use futures::{
    FutureExt, TryFutureExt,
    future::{OptionFuture, join_all, try_join_all},
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub use checked::Source;

use crate::{
    api,
    cluster::Clusters,
    model::{Settings, SettingsWatch, text},
    service::{self, Service},
    store::{self, MigrateError, Route, Store},
    telemetry::{self, Gauges, JobReporter, Telemetry},
    worker::{self, Supervisor, WorkerName},
};
use checked::Checked;
use reload::{Reloader, contents_of};

/// How long the first calls are held for clusters to tell their schemas.
const DISCOVERY_WAIT: Duration = Duration::from_secs(5);
/// Long enough for a create that is under way, and short of Kubernetes' 30 s before it kills.
const DRAIN_TIME: Duration = Duration::from_secs(15);
/// A client that reads nothing could otherwise keep its connection, and us, alive.
const CONNECTION_DRAIN_TIME: Duration = Duration::from_secs(5);

pub struct Options {
    pub database_url: String,
    pub listen: SocketAddr,
    pub http_listen: Option<SocketAddr>,
    pub files_listen: Option<SocketAddr>,
    pub ui_listen: Option<SocketAddr>,
    pub migrate: bool,
    /// Asks for the configuration to be read again at once. A change of its files needs no asking.
    pub reload_requests: Arc<Notify>,
    /// Whether a connection is served, on any address.
    pub admits: fn(&TcpStream) -> bool,
    pub route: Route,
}

/// A replica that is serving.
pub struct Replica {
    #[cfg_attr(not(feature = "dev"), expect(dead_code))]
    pub address: SocketAddr,
    #[cfg_attr(not(feature = "dev"), expect(dead_code))]
    pub url: String,
    server: JoinHandle<anyhow::Result<()>>,
    supervisor: Supervisor,
    shutdown: CancellationToken,
    telemetry: Telemetry,
}

impl Replica {
    pub async fn start(
        options: Options,
        source: Source,
        telemetry: Telemetry,
    ) -> anyhow::Result<Self> {
        api::install_crypto_provider();
        // The Spark UIs take the same protection as the console that leads to them.
        let addresses = [options.listen].into_iter().chain(options.ui_listen);
        let exposed =
            addresses.min_by_key(|address| address.ip().is_loopback()).unwrap_or(options.listen);
        // Before they are parsed, so that a change in between is not missed.
        let mut contents = contents_of(source.flags.file.clone()).await;
        let Checked { settings, credentials, tls, document, files } = source.read(exposed).await?;
        contents.append(&mut contents_of(files).await);
        let (settings, tls) = (Arc::new(settings), tls.map(|tls| Arc::new(tls.into())));
        let late_service = Arc::new(OnceLock::new());
        let mut http_address = None;
        if let Some(address) = options.http_listen {
            let listener = bind("--http-listen", address).await?;
            http_address = Some(listener.local_addr()?.to_string());
            let (registry, service) = (telemetry.registry.clone(), late_service.clone());
            tokio::spawn(telemetry::serve_http(listener, options.admits, registry, service));
        }
        // Only to find a wrong address before a long wait. Until then, connections are refused.
        drop(bind("--listen", options.listen).await?);
        let store = wait_for_store(&options, &settings).await?;
        let listener = bind("--listen", options.listen).await?;
        let files_listener = options.files_listen.map(|address| bind("--files-listen", address));
        let files_listener = OptionFuture::from(files_listener).await.transpose()?;
        let ui_listener = options.ui_listen.map(|address| bind("--ui-listen", address));
        let ui_listener = OptionFuture::from(ui_listener).await.transpose()?;
        let ui_address = ui_listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let url = url_of(&listener, tls.is_some())?;
        let listening_url = match &files_listener {
            Some(listener) => url_of(listener, false)?,
            None => url.clone(),
        };

        // Each followed log is a connection, and a soft limit can be as low as 1,024 files.
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        _ = setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files);
        let (hostname, shutdown) = (nix::unistd::gethostname()?, CancellationToken::new());
        let settings = watch::Sender::new(settings);
        let clusters = Clusters::new(SettingsWatch(settings.subscribe()));
        clusters.use_credentials(credentials).await;
        let context = Arc::new(worker::Context {
            installation: store.installation().await?,
            store,
            clusters,
            settings: SettingsWatch(settings.subscribe()),
            config_problem: watch::Sender::default(),
            supervisor: Supervisor::new(shutdown.clone()),
            shutdown: shutdown.clone(),
            replica: format!("{}/{}", hostname.to_string_lossy(), std::process::id()),
            log_streams: Arc::default(),
            crashes: Default::default(),
        });
        let service = start_service(&context, listening_url).await?;
        start_workers(&context, &options, &telemetry);

        let discoveries = context.clusters.all().into_iter().map(|cluster| async move {
            cluster.view.subscribe().wait_for(|view| view.is_discovered()).await.is_ok()
        });
        _ = timeout(DISCOVERY_WAIT, join_all(discoveries)).await;

        _ = late_service.set(service.clone());
        worker::start_with_service(&context, &service);
        let reloader = Reloader {
            context: context.clone(),
            source,
            listen: exposed,
            requests: options.reload_requests.clone(),
            settings,
            tls: tls.clone(),
            document,
            contents,
        };
        context.supervisor.spawn(
            WorkerName::new("reloader"),
            Arc::new(tokio::sync::Mutex::new(reloader)),
            |reloader| async move { reloader.lock().await.run().map(Ok).await },
        );
        let address = listener.local_addr()?;
        tracing::info!(%address, http_address, installation = %context.installation, "serving");
        let serve = |routes, listener, tls| {
            api::serve(routes, listener, options.admits, tls, shutdown.clone())
        };
        let routes =
            api::all_routes(&service, ui_address.map(|address| address.port()), &shutdown)?;
        let mut servers = vec![serve(routes, listener, tls.clone())];
        servers.extend(
            ui_listener.map(|listener| serve(api::spark_ui_routes(service.clone()), listener, tls)),
        );
        servers.extend(
            files_listener.map(|listener| serve(api::file_routes(service), listener, None)),
        );
        let server = tokio::spawn(try_join_all(servers).map_ok(drop));
        Ok(Self {
            address,
            url,
            server,
            supervisor: context.supervisor.clone(),
            shutdown,
            telemetry,
        })
    }

    /// Serves until `stop`. Then it answers the calls and records the creates that are under way,
    /// and hands its clusters to another replica.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        tokio::select! {
            () = stop => {}
            ended = &mut self.server => return ended?,
        }
        tracing::info!("stopping");
        self.shutdown.cancel();
        _ = tokio::join!(
            timeout(CONNECTION_DRAIN_TIME, self.server),
            timeout(DRAIN_TIME, self.supervisor.finished())
        );
        self.telemetry.flush().await;
        Ok(())
    }
}

/// A database that is away will be back, and a replica that exits would only be started again.
async fn wait_for_store(options: &Options, settings: &Settings) -> anyhow::Result<Store> {
    use store::Error::{ReadOnly, TimedOut, Unavailable};
    let mut last_told = String::new();
    loop {
        let error = match open_store(options, settings).await {
            Err(MigrateError::Store(error @ (Unavailable(_) | ReadOnly | TimedOut(_)))) => error,
            opened => return Ok(opened?),
        };
        let error = text::with_root_cause(&error);
        if error != last_told {
            tracing::warn!(error, "waiting for the database");
        }
        last_told = error;
        sleep(Duration::from_secs(1)).await;
    }
}

async fn open_store(options: &Options, settings: &Settings) -> Result<Store, MigrateError> {
    let store = Store::connect(&options.database_url, options.route).await?;
    if options.migrate {
        store.migrate().await?;
    } else {
        store.check_format().await?;
    }
    store.register(settings).await?;
    store.resume_after_uninstall().await?;
    let reporter = JobReporter::new();
    Ok(store.observed_by(move |change| reporter.report(change)))
}

/// Makes the service, and starts the two workers that belong to it.
async fn start_service(
    context: &Arc<worker::Context>,
    listening_url: String,
) -> anyhow::Result<Arc<Service>> {
    let sweeper = context.clone();
    let parts = service::Parts {
        store: context.store.clone(),
        clusters: context.clusters.clone(),
        settings: context.settings.clone(),
        installation: context.installation,
        listening_url,
        sweep: Box::new(move || {
            let context = sweeper.clone();
            Box::pin(async move { worker::sweep_all(&context).await })
        }),
        encodings: api::ENCODINGS,
        shutdown: context.shutdown.clone(),
    };
    let service = Arc::new(Service::new(parts).await?);
    context.supervisor.spawn(
        WorkerName::new("feed reader"),
        service.clone(),
        |service| async move { Ok(service.read_feed().await?) },
    );
    // This one outlasts the shutdown, since calls that are under way may still submit.
    let (supervisor, intake) = (context.supervisor.clone(), service.clone());
    tokio::spawn(async move {
        supervisor.keep(WorkerName::new("intake"), || intake.store_submissions().map(Ok)).await;
    });
    Ok(service)
}

fn start_workers(context: &Arc<worker::Context>, options: &Options, telemetry: &Telemetry) {
    let worker::Context { supervisor, store, clusters, settings, config_problem, .. } = &**context;
    worker::start(context);
    if options.route == Route::Direct {
        supervisor.spawn(WorkerName::new("signal relay"), store.clone(), |store| async move {
            store.relay_signals().map(Ok).await
        });
    }
    if telemetry.has_metrics() {
        let gauges = Arc::new(Gauges::register(
            store.clone(),
            clusters.clone(),
            settings.clone(),
            config_problem.subscribe(),
        ));
        supervisor.spawn(WorkerName::new("gauge reader"), gauges, |gauges| async move {
            Ok(gauges.keep_fresh().await?)
        });
    }
}

async fn bind(flag: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
}

fn url_of(listener: &TcpListener, has_tls: bool) -> anyhow::Result<String> {
    let (address, scheme) = (listener.local_addr()?, if has_tls { "https" } else { "http" });
    // Nobody can call the address that stands for all of them.
    if address.ip().is_unspecified() {
        return Ok(format!(
            "{scheme}://{}:{}",
            nix::unistd::gethostname()?.display(),
            address.port()
        ));
    }
    Ok(format!("{scheme}://{address}"))
}
