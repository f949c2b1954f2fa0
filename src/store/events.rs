//! Reads the feed.

use std::sync::atomic::Ordering;

use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use super::{Page, Result, Store};
use crate::model::{Event, EventType, Kind};

/// Selects events, each with what its readers need to know of its job.
macro_rules! select_events {
    ($events:literal) => {
        concat!(
            "select e.*, j.* from (select * from events ",
            $events,
            ") e, lateral (select name as job_name, target, labels, request_id,
                              coalesce(author, creator) as author, may_hold_secrets
                           from jobs where id = e.job_id offset 0) j"
        )
    };
}

pub(super) use select_events;

pub struct FeedPage {
    pub events: Page<Event>,
    /// The newest cursor among the events that had been removed when these were read.
    pub horizon: i64,
    /// Further events have been committed, but wait behind a write that has not.
    pub has_held_back: bool,
}

#[derive(Deserialize)]
struct FeedRow {
    horizon: i64,
    has_held_back: bool,
    event: Option<Event>,
}

/// A transition with all that its Kubernetes Event needs.
#[derive(Debug, Deserialize)]
pub struct Publication {
    pub cursor: i64,
    pub job_id: Uuid,
    pub kind: Kind,
    pub namespace: String,
    pub resource_name: String,
    pub uid: String,
    #[serde(rename = "type")]
    pub event_type: EventType,
    pub reason: String,
    pub message: String,
    /// How often the job has entered this state, up to and with this time.
    pub count: i32,
    pub first_time: Timestamp,
    pub time: Timestamp,
}

impl Store {
    /// Every event that is committed later has a higher cursor.
    pub async fn feed_head(&self) -> Result<i64> {
        let head: i64 = self.one(sqlx::query("select to_json(feed_head())")).await?;
        // A slow write can set the database's answer back. A stream that then caught up to less than the
        // feed's reader has passed would miss what lies between.
        Ok(self.highest_head.fetch_max(head, Ordering::Relaxed).max(head))
    }

    pub async fn feed_after(
        &self,
        cursor: i64,
        limit: usize,
        most_bytes: usize,
    ) -> Result<FeedPage> {
        let head = self.feed_head().await?;
        let query = concat!(
            "select json_build_object('horizon', horizon, 'event', r,
                'has_held_back', (select max(cursor) from events) > $2 is true)
            from installation left join (",
            select_events!("where cursor > $1 and cursor <= $2 order by cursor limit $3"),
            ") r on true order by r.cursor"
        );
        let query = sqlx::query(query).bind(cursor).bind(head).bind(limit as i64);
        let Page::<FeedRow> { items, bytes, is_cut } = self.page(query, most_bytes).await?;
        let (horizon, has_held_back) =
            items.first().map_or((0, false), |row| (row.horizon, row.has_held_back));
        let items = items.into_iter().filter_map(|row| row.event).collect();
        Ok(FeedPage { events: Page { items, bytes, is_cut }, horizon, has_held_back })
    }

    pub async fn job_events_after(
        &self,
        job: Uuid,
        cursor: i64,
        limit: usize,
        most_bytes: usize,
    ) -> Result<Page<Event>> {
        // The sum keeps the planner on the job's index and off the feed's.
        let query = concat!(
            "select to_json(r) from (",
            select_events!("where job_id = $1 and cursor + 0 > $2 order by index limit $3"),
            ") r order by r.cursor"
        );
        self.page(sqlx::query(query).bind(job).bind(cursor).bind(limit as i64), most_bytes).await
    }

    /// The cursor of the event that ended `job`.
    pub async fn ending_cursor(&self, job: Uuid) -> Result<Option<i64>> {
        let query = "select to_json(cursor) from events
                     where job_id = $1 and state in ('SUCCEEDED', 'FAILED', 'CANCELLED')
                     order by index limit 1";
        self.first(sqlx::query(query).bind(job)).await
    }

    pub async fn published_through(&self, cluster: &str) -> Result<i64> {
        let query = "select to_json(published_through) from clusters where name = $1";
        self.one(sqlx::query(query).bind(cluster)).await
    }

    /// The transitions in `cluster` whose cursors lie in `(after, through]`.
    pub async fn publications(
        &self,
        cluster: &str,
        (after, through): (i64, i64),
        limit: usize,
    ) -> Result<Vec<Publication>> {
        let query = "
            select to_json(r) from (
                select e.cursor, e.job_id, e.type, e.reason, e.message, e.time, j.*, same.*
                from events e,
                lateral (select kind, namespace, resource_name, uid from attempts
                         where job_id = e.job_id and cluster = $1 order by number desc limit 1) j,
                lateral (select count(*), min(time) as first_time from events
                         where job_id = e.job_id and index <= e.index
                           and source = 'operator' and reason = e.reason) same
                where e.cursor > $2 and e.cursor <= $3 and e.source = 'operator'
                order by e.cursor limit $4) r";
        self.all(sqlx::query(query).bind(cluster).bind(after).bind(through).bind(limit as i64))
            .await
    }

    pub async fn mark_published(&self, cluster: &str, through: i64) -> Result<()> {
        let query = "update clusters set published_through = greatest(published_through, $2) where name = $1";
        self.run(sqlx::query(query).bind(cluster).bind(through)).await.map(drop)
    }
}
