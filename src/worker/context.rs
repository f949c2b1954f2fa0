//! What all workers share.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Supervisor, lease::Crashes, logs::Streams};
use crate::{
    cluster::Clusters,
    model::{Problem, SettingsWatch},
    store::Store,
};

pub struct Context {
    pub store: Store,
    pub clusters: Clusters,
    pub settings: SettingsWatch,
    /// Why the configuration file is not in force, if it is not.
    pub config_problem: watch::Sender<Option<Problem>>,
    pub supervisor: Supervisor,
    pub shutdown: CancellationToken,
    pub installation: Uuid,
    /// This replica's name, in the leases that it holds and the problems that it reports.
    pub replica: String,
    pub log_streams: Arc<Streams>,
    pub crashes: Crashes,
}
