//! Hints that there is something new to read. Everyone who waits for one also polls, so a lost
//! hint costs a moment and nothing else.

use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::{sync::watch, time::timeout};

use super::Store;

const QUIET: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Events,
    /// A job has joined a queue, or room has been made.
    Queue,
    /// A sweeper has something due.
    Duty,
    Lease,
}

impl Signal {
    const ALL: [Self; 4] = [Self::Events, Self::Queue, Self::Duty, Self::Lease];

    /// Its letter in a notification.
    pub(super) fn letter(self) -> char {
        ['e', 'q', 'd', 'l'][self as usize]
    }
}

#[derive(Default)]
pub struct Signals([watch::Sender<()>; 4]);

impl Signals {
    pub fn subscribe(&self, signal: Signal) -> watch::Receiver<()> {
        self.0[signal as usize].subscribe()
    }

    /// Wakes this replica's waiters.
    pub fn raise(&self, signal: Signal) {
        self.0[signal as usize].send_replace(());
    }

    pub(super) fn raise_all(&self, letters: &str) {
        let raised = Signal::ALL.into_iter().filter(|signal| letters.contains(signal.letter()));
        raised.for_each(|signal| self.raise(signal));
    }

    /// The notification for `letters`, which names its sender so that the sender can ignore it.
    pub(super) fn notification(&self, letters: &str) -> String {
        if letters.is_empty() { String::new() } else { format!("{letters} {}", *REPLICA) }
    }
}

static REPLICA: std::sync::LazyLock<String> =
    std::sync::LazyLock::new(|| fastrand::u64(..).to_string());

impl Store {
    /// Passes on other replicas' hints, for ever.
    pub async fn relay_signals(self) {
        loop {
            if let Err(error) = self.listen().await {
                tracing::debug!(%error, "not listening for notifications");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Gives up after a quiet minute, since a connection that has gone silent looks the same.
    async fn listen(&self) -> sqlx::Result<()> {
        let own =
            PgPoolOptions::new().max_connections(1).connect_lazy_with(self.pool.options.clone());
        let mut listener = PgListener::connect_with(&own).await?;
        timeout(QUIET, listener.listen("firesteel")).await.unwrap_or(Ok(()))?;
        while let Ok(notification) = timeout(QUIET, listener.recv()).await {
            if let Some((letters, sender)) = notification?.payload().split_once(' ')
                && sender != *REPLICA
            {
                self.signals.raise_all(letters);
            }
        }
        Ok(())
    }

    /// Raises `signal` on every replica.
    pub(super) async fn announce(&self, signal: Signal) -> super::Result<()> {
        self.signals.raise(signal);
        let notification = self.signals.notification(&signal.letter().to_string());
        self.run(sqlx::query("select pg_notify('firesteel', $1)").bind(notification))
            .await
            .map(drop)
    }
}
