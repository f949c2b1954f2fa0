//! The background work. A worker is an async function that loops over one pass, and returns the
//! first error that it meets. The [`Supervisor`] starts it again.
//!
//! [`start`] and [`start_with_service`] list the workers that every replica runs. `leader` lists those that run once for each
//! cluster, on the replica that holds its lease. The few loops that belong to `service`, `store` and
//! `telemetry` are handed to the same supervisor in `serve/`.

mod accountant;
mod balancer;
mod context;
mod discovery;
mod dispatcher;
mod error;
mod health;
mod leader;
mod lease;
mod logs;
mod marks;
mod mirror;
mod notifier;
mod pods;
mod publisher;
mod read_ahead;
mod scheduler;
mod supervisor;
mod sweeper;

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{model::Settings, service::Service};

pub use context::Context;
pub use error::{Error, Result};
pub use supervisor::{Supervisor, WorkerName};
pub use sweeper::sweep_all;

pub fn start(context: &Arc<Context>) {
    let supervisor = &context.supervisor;
    supervisor.spawn_to_finish(health::run(context.clone()));
    supervisor.spawn(WorkerName::new("balancer"), context.clone(), balancer::run);
    supervisor.spawn(WorkerName::new("record sweeper"), context.clone(), sweeper::records::run);
    supervisor.spawn(WorkerName::new("file sweeper"), context.clone(), sweeper::files::run);
    supervisor.spawn(WorkerName::new("log sweeper"), context.clone(), sweeper::logs::run);
    supervisor.spawn_to_finish(dispatcher::run(context.clone()));
    supervisor.spawn(WorkerName::new("accountant"), context.clone(), accountant::run);
    let context = context.clone();
    supervisor.spawn_to_finish(async move {
        let names = |settings: &Settings| settings.clusters.keys().cloned().collect();
        start_for_each(&context, names, |name, stop| start_for_cluster(&context, name, stop)).await;
    });
}

fn start_for_cluster(context: &Arc<Context>, name: &str, stop: &CancellationToken) -> Option<()> {
    let (supervisor, cluster) = (&context.supervisor, context.clusters.get(name)?);
    let named = |kind| WorkerName::new(kind).at(name);
    let both = (context.clone(), cluster.clone());
    supervisor.spawn_until(stop, named("discovery"), both.clone(), discovery::keep_kinds);
    supervisor.spawn_until(stop, named("settling"), both.clone(), marks::settle);
    supervisor.spawn_until(stop, named("webhook probe"), both, discovery::keep_webhooks);
    supervisor.spawn_to_finish(leader::run(context.clone(), cluster, stop.clone()));
    Some(())
}

/// Starts the workers that act through the service, once that knows its clusters' schemas.
pub fn start_with_service(context: &Arc<Context>, service: &Arc<Service>) {
    let (supervisor, context, service) = (&context.supervisor, context.clone(), service.clone());
    supervisor.spawn(
        WorkerName::new("scheduler"),
        (context.clone(), service.clone()),
        scheduler::run,
    );
    supervisor.spawn_to_finish(async move {
        let names = |settings: &Settings| settings.channels.keys().cloned().collect();
        let start = |name: &str, stop: &CancellationToken| {
            let state = (context.clone(), service.clone(), name.to_owned());
            context.supervisor.spawn_until(
                stop,
                WorkerName::new("notifier").at(name),
                state,
                notifier::run,
            );
            Some(())
        };
        start_for_each(&context, names, start).await;
        notifier::hand_over(&context).await;
    });
}

/// Until the shutdown, calls `start` for each name that comes into the settings, with a token that
/// is cancelled when it leaves them. `start` gives nothing for one that has left already.
async fn start_for_each(
    context: &Context,
    names: fn(&Settings) -> Vec<String>,
    start: impl Fn(&str, &CancellationToken) -> Option<()>,
) {
    let mut running = HashMap::new();
    while !context.shutdown.is_cancelled() {
        let settings = context.settings.current();
        let wanted = names(&settings);
        running.retain(|name, _| wanted.contains(name));
        for name in wanted {
            let stop = context.shutdown.child_token();
            if !running.contains_key(&name) && start(&name, &stop).is_some() {
                running.insert(name, stop.drop_guard());
            }
        }
        context.shutdown.run_until_cancelled(context.settings.replaced(&settings)).await;
    }
}

/// Waits between two passes: for a signal, or at most for `poll`.
async fn wait_for_signal<T>(signal: &mut watch::Receiver<T>, poll: Duration) {
    _ = tokio::time::timeout(poll, signal.changed()).await;
}
