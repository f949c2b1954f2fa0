//! What can be done, and by whom. Each use case is a method of [`Service`] that takes its
//! [`Caller`](crate::model::Caller) and the model's types, and begins by authorising.
//!
//! Nothing here knows how a call arrived, so every way in behaves alike.

mod access;
mod admin;
pub mod audit;
mod authenticate;
mod cancel;
mod error;
mod events;
mod feed;
mod files;
mod jobs;
mod large_reads;
mod logs;
mod long_calls;
mod mask;
pub mod memory;
mod notifications;
mod quota;
mod reports;
mod schedules;
mod sessions;
mod spark_ui;
mod status;
mod submit;
mod templates;
mod update;
mod view;
mod wait;

use std::{sync::Arc, time::Duration};

use futures::{future::BoxFuture, stream::BoxStream};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use crate::{oidc::SignIn, store::Page};
pub use authenticate::Credential;
pub use error::{Error, Result};
pub use events::{EventBatch, EventQuery, EventsFrom};
pub use files::{FileView, Upload};
pub use logs::{LogChunk, LogCursor, LogRequest};
pub use notifications::{Notification, Subject, find_channel};
pub use quota::Share;
pub use reports::{JobGroup, SummaryView};
pub use schedules::{ScheduleRequest, ScheduleView};
pub use spark_ui::{UiPage, UiRequest};
pub use status::{ClusterReport, StatusReport, TargetReport};
pub use submit::{
    BulkRerun, BulkRerunRequest, RerunOptions, RerunRequest, SubmitRequest, Submitted,
};
pub use view::JobView;

use crate::{
    cluster::{Cluster, Clusters},
    model::{Format, Settings, SettingsWatch, Swept, Target, schedule::Schedule},
    oidc::Providers,
    render,
    store::{self, Intake, Store},
};
use authenticate::TokenReviews;
use feed::Feed;
use large_reads::LargeReads;
use mask::Masks;
use quota::Quota;
use submit::QueueLengths;

/// A stream that has nothing to say sends an empty message this often.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The `tracing` target of the spans that make up traces. They are kept whatever the log's level.
pub const TRACED: &str = "firesteel::traced";

pub type Stream<T> = BoxStream<'static, Result<T>>;

/// Runs the sweeper now. The workers stand above the service, so they hand it this.
pub type Sweep = Box<dyn Fn() -> BoxFuture<'static, store::Result<Swept>> + Send + Sync>;

/// Specs are stored, and jobs shown, in the API's own messages, which the service does not know. So it is
/// handed these, for when it acts with no caller.
pub struct Encodings {
    /// The request that a schedule's stored spec makes for one time.
    pub scheduled_request: fn(&[u8], &Schedule, Timestamp) -> SubmitRequest,
    pub notification: fn(Notification, Format) -> Vec<u8>,
}

/// What the service is built from.
pub struct Parts {
    pub store: Store,
    pub clusters: Clusters,
    pub settings: SettingsWatch,
    pub installation: Uuid,
    /// Where pods fetch files if the settings name no other URL.
    pub listening_url: String,
    pub sweep: Sweep,
    pub encodings: Encodings,
    pub shutdown: CancellationToken,
}

pub struct Service {
    store: Store,
    clusters: Clusters,
    settings: SettingsWatch,
    installation: Uuid,
    listening_url: String,
    sweep: Sweep,
    encodings: Encodings,
    providers: Providers,
    shutdown: CancellationToken,
    render_workers: render::Pool,
    intake: Intake,
    feed: Arc<Feed>,
    large_reads: LargeReads,
    /// A report reads many rows, so only a few run at once, and the other connections stay free.
    report_turns: Semaphore,
    masks: Masks,
    queue_lengths: QueueLengths,
    token_reviews: TokenReviews,
    /// Streams and waits, which are cheap each but can be opened without end.
    long_calls: Quota,
    memory: Quota,
}

impl Service {
    /// [`store_submissions`](Self::store_submissions) and [`read_feed`](Self::read_feed) must be
    /// kept running beside it.
    pub async fn new(parts: Parts) -> store::Result<Self> {
        let Parts {
            store,
            clusters,
            settings,
            installation,
            listening_url,
            sweep,
            encodings,
            shutdown,
        } = parts;
        Ok(Self {
            render_workers: render::Pool::default(),
            intake: Intake::new(store.clone()),
            feed: Arc::new(Feed::starting_at(store.feed_head().await?)),
            large_reads: LargeReads::default(),
            report_turns: Semaphore::new(reports::AT_ONCE),
            masks: Masks::new(store.clone()),
            queue_lengths: QueueLengths::default(),
            token_reviews: TokenReviews::default(),
            long_calls: long_calls::quota(),
            memory: memory::budget(),
            store,
            clusters,
            settings,
            installation,
            listening_url,
            sweep,
            encodings,
            providers: Providers::default(),
            shutdown,
        })
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.current()
    }

    pub async fn store_submissions(&self) {
        self.intake.write_groups().await;
    }

    pub async fn read_feed(&self) -> store::Result<()> {
        self.feed.read(&self.store).await
    }

    /// Why this replica should be sent no calls, if so. A cluster that is away is no reason: jobs
    /// are still accepted then.
    pub async fn check_ready(&self) -> std::result::Result<(), String> {
        if self.shutdown.is_cancelled() {
            return Err("stopping".to_owned());
        }
        self.store.check_writable().await.map_err(|error| error.to_string())
    }

    fn reachable_clusters(&self, target: &Target) -> impl Iterator<Item = Arc<Cluster>> {
        let clusters = target.clusters.keys().filter_map(|name| self.clusters.get(name));
        clusters.filter(|cluster| cluster.is_reachable())
    }
}
