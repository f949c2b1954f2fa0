//! The console's sessions, each under the digest of its secret.

use sqlx::types::Json;
use uuid::Uuid;

use super::{Result, Store};
use crate::model::{Session, TokenDigest};

/// For each caller, of the console's and of Spark UIs' alike. Beyond it, the oldest end.
const MOST_SESSIONS: i64 = 1000;

impl Store {
    pub async fn insert_session(&self, digest: &TokenDigest, session: &Session) -> Result<()> {
        let query = "
            with oldest as (
                delete from sessions where digest = any (array(
                    select digest from sessions where caller = $2 ->> 'caller'
                    order by expire_time desc offset $3 - 1)))
            insert into sessions
            select $1, caller, groups, token, job_id, expire_time,
                case when job_id is not null then now() + interval '1 minute' end
            from jsonb_populate_record(null::sessions, $2)";
        self.run(sqlx::query(query).bind(digest.bytes()).bind(Json(session)).bind(MOST_SESSIONS))
            .await
            .map(drop)
    }

    pub async fn session(&self, digest: &TokenDigest) -> Result<Option<Session>> {
        let query = "select to_json(sessions) from sessions
            where digest = $1 and expire_time > now() and pass_expire_time is null";
        self.first(sqlx::query(query).bind(digest.bytes())).await
    }

    /// Exchanges a pass for a session's secret, and tells whose UI it is.
    pub async fn renew_ui_secret(
        &self,
        old: &TokenDigest,
        new: &TokenDigest,
    ) -> Result<Option<Uuid>> {
        let query = "update sessions set digest = $2, pass_expire_time = null
            where digest = $1 and pass_expire_time > now() returning to_json(job_id)";
        self.first(sqlx::query(query).bind(old.bytes()).bind(new.bytes())).await
    }

    /// The Spark UIs that its caller has opened are closed too.
    pub async fn delete_session(&self, digest: &TokenDigest) -> Result<()> {
        let query = "delete from sessions
            where caller = (select caller from sessions where digest = $1) and (digest = $1 or job_id is not null)";
        self.run(sqlx::query(query).bind(digest.bytes())).await.map(drop)
    }

    pub async fn forget_sessions(&self) -> Result<()> {
        self.run(sqlx::query("delete from sessions where expire_time < now()")).await.map(drop)
    }
}
