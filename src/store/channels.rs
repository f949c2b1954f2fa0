//! What each notification channel has yet to be told, and which replica tells it.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Result, Store, events::select_events};
use crate::model::{Event, Topic, schedule::Announcement};

/// It outlasts one delivery.
const CHANNEL_LEASE: Duration = Duration::from_secs(15);
/// How many events one read goes through.
const WINDOW: i64 = 200;

/// What follows a cursor in the feed, of which channels might want to hear.
pub struct News {
    /// In the order of their cursors.
    pub items: Vec<NewsItem>,
    /// Nothing else lies before this cursor.
    pub through: i64,
    pub has_more: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum NewsItem {
    OfSchedule { cursor: i64, body: Announcement },
    OfJob { event: Box<Event>, notify: Option<Vec<String>> },
}

#[derive(Deserialize)]
pub struct ChannelStatus {
    pub name: String,
    pub error: Option<String>,
    /// When the oldest event was stored that the channel has not got past.
    pub behind_since: Option<Timestamp>,
}

impl NewsItem {
    pub fn cursor(&self) -> i64 {
        match self {
            Self::OfSchedule { cursor, .. } => *cursor,
            Self::OfJob { event, .. } => event.cursor,
        }
    }
}

impl Store {
    /// A new channel hears of what happens from now on.
    pub(super) async fn register_channels(&self, names: &[&str]) -> Result<()> {
        let query =
            "insert into channels select unnest($1::text[]), feed_head() on conflict do nothing";
        self.run(sqlx::query(query).bind(names)).await.map(drop)
    }

    /// Takes or renews the channel's lease, records that all up to `through` has been delivered and why
    /// the next has not, and gives the cursor. Gives nothing while another replica has the lease.
    ///
    /// A copy of the database gets no lease, or people would be told of everything twice.
    pub async fn hold_channel(
        &self,
        name: &str,
        replica: &str,
        through: i64,
        error: Option<&str>,
    ) -> Result<Option<i64>> {
        let query = "
            update channels
            set holder = $2, expire_time = now() + $3, cursor = greatest(cursor, $4),
                error = case when holder = $2 then $5 else error end
            where name = $1 and (holder = $2 or expire_time <= now())
                and not exists (select from marks where behind_since is not null)
            returning to_json(cursor)";
        let query = sqlx::query(query).bind(name).bind(replica).bind(CHANNEL_LEASE);
        self.first(query.bind(through).bind(error)).await
    }

    pub async fn release_channels(&self, replica: &str) -> Result<()> {
        let query = sqlx::query("update channels set expire_time = now() where holder = $1");
        self.run(query.bind(replica)).await.map(drop)
    }

    pub async fn news_after(&self, cursor: i64) -> Result<News> {
        let head = self.feed_head().await?;
        let window_end = "select to_json(min(cursor)) from (
            (select cursor from events where cursor > $1 and cursor <= $2 order by cursor offset $3 limit 1)
            union all
            (select cursor from announcements where cursor > $1 and cursor <= $2 order by cursor offset $3 limit 1)
        ) ends having count(*) > 0";
        let window_end: Option<i64> =
            self.first(sqlx::query(window_end).bind(cursor).bind(head).bind(WINDOW)).await?;
        let (through, has_more) = (window_end.unwrap_or(head).max(cursor), window_end.is_some());
        if through == cursor {
            return Ok(News { items: Vec::new(), through, has_more });
        }

        // An event has ended its job if it is the first with a final state.
        let of_jobs = concat!(
            "select json_build_object('event', r, 'notify', (select notify from jobs where id = r.job_id)) from (",
            select_events!(
                "this where cursor > $1 and cursor <= $2 and case
                    when state in ('SUCCEEDED', 'FAILED', 'CANCELLED') then state <> (
                        select state from events where job_id = this.job_id and index = this.index - 1)
                    else reason = any ($3) end"
            ),
            ") r"
        );
        let reasons = Topic::OF_REASONS.map(|(reason, _)| String::from(reason));
        let mut items: Vec<NewsItem> =
            self.all(sqlx::query(of_jobs).bind(cursor).bind(through).bind(reasons)).await?;
        let of_schedules =
            "select to_json(announcements) from announcements where cursor > $1 and cursor <= $2";
        items.extend(self.all(sqlx::query(of_schedules).bind(cursor).bind(through)).await?);
        items.sort_by_key(NewsItem::cursor);
        Ok(News { items, through, has_more })
    }

    pub async fn channel_statuses(&self, names: &[&str]) -> Result<Vec<ChannelStatus>> {
        // A cursor is the time of its commit, in microseconds.
        let query = "
            select json_build_object('name', name, 'error', error, 'behind_since', to_timestamp(least(
                (select min(cursor) from events where cursor > c.cursor),
                (select min(cursor) from announcements where cursor > c.cursor)) / 1e6))
            from channels c where name = any ($1) order by name";
        self.all(sqlx::query(query).bind(names)).await
    }

    /// Removes the announcements that every channel has had or that are a week old, and the channels that
    /// are neither among `configured` nor have been served for an hour.
    pub async fn forget_announcements(&self, configured: &[&str]) -> Result<()> {
        let query = "
            with gone as (delete from channels where name <> all ($1) and expire_time < now() - interval '1 hour')
            delete from announcements where cursor <= greatest(
                extract(epoch from now() - interval '7 days') * 1e6,
                (select coalesce(min(cursor), last_cursor()) from channels))::bigint";
        self.run(sqlx::query(query).bind(configured)).await.map(drop)
    }
}
