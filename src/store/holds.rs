//! Pauses of targets and clusters.

use sqlx::types::Json;

use super::{Result, Signal, Store, audit::entries};
use crate::model::{self, AuditEntry, Hold, Pausable};

/// The actor of the pause that lasts until the next replica starts.
const UNINSTALL: &str = "firesteel uninstall";

impl Store {
    /// Pauses, or with no hold resumes. Tells whether there is such a target or cluster.
    pub async fn set_hold(
        &self,
        what: Pausable<'_>,
        hold: Option<&Hold>,
        entry: &AuditEntry,
    ) -> Result<bool> {
        let (query, name) = match what {
            Pausable::Target(name) => (
                "update targets set hold = $2, revision = revision + 1 where name = $1 returning audit($3)",
                name,
            ),
            Pausable::Cluster(name) => (
                "update clusters set hold = $2, revision = revision + 1 where name = $1 returning audit($3)",
                name,
            ),
        };
        let updated = self
            .run(sqlx::query(query).bind(name).bind(hold.map(Json)).bind(entries(Some(entry))))
            .await?;
        self.signals.broadcast([Signal::Room]);
        Ok(!updated.is_empty())
    }

    /// Keeps the replicas that still run from claiming any more creates.
    pub async fn pause_for_uninstall(&self) -> Result<()> {
        let message = "the service is being uninstalled".to_owned();
        let hold = Hold { actor: UNINSTALL.to_owned(), time: model::now(), message };
        let query = "update clusters set hold = $1, revision = revision + 1 where hold is null";
        self.run(sqlx::query(query).bind(Json(hold))).await.map(drop)
    }

    pub async fn resume_after_uninstall(&self) -> Result<()> {
        let query =
            "update clusters set hold = null, revision = revision + 1 where hold ->> 'actor' = $1";
        self.run(sqlx::query(query).bind(UNINSTALL)).await.map(drop)
    }

    pub async fn has_creates_under_way(&self) -> Result<bool> {
        let query = "
            select from jobs join attempts on (job_id, number) = (id, latest_attempt)
            where jobs.cluster is not null and jobs.end_time is null and operator_state = ''
                and uid is null and claim_expire_time > now()
            limit 1";
        Ok(!self.run(sqlx::query(query)).await?.is_empty())
    }

    /// The targets that may send `cluster` nothing now, because they or it are paused.
    pub async fn targets_held_from(&self, cluster: &str) -> Result<Vec<String>> {
        let query = "select to_json(t.name) from targets t, clusters c
                     where c.name = $1 and (t.hold is not null or c.hold is not null)";
        self.all(sqlx::query(query).bind(cluster)).await
    }
}
