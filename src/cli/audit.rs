//! `audit`.

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};

use super::{
    input, lookup,
    output::{self, Output, brief, remark},
    pages,
};
use crate::{
    client::Client,
    proto::{AuditEntry, ListAuditEntriesRequest, ListAuditEntriesResponse},
};

#[derive(clap::Args)]
pub struct Audit {
    /// Who made the change, such as token:billing
    #[arg(long, value_parser = input::word)]
    actor: Option<String>,
    /// What was changed, such as job:ID, target:NAME, template:NAME or schedule:NAME
    #[arg(long, value_parser = input::word)]
    subject: Option<String>,
    /// After this time, or within this long, such as 30d
    #[arg(long, value_name = "TIME", value_parser = input::past_time)]
    since: Option<Timestamp>,
    /// The most entries to show; 0 for all
    #[arg(short = 'L', long, default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    output: Output,
}

impl Audit {
    pub async fn run(self, client: &Client) -> Result<()> {
        let limit = if self.limit == 0 { usize::MAX } else { self.limit };
        let request = ListAuditEntriesRequest {
            actor: self.actor.unwrap_or_default(),
            subject: with_job_id(client, self.subject.unwrap_or_default()).await?,
            after: self.since.map(input::timestamp),
            ..Default::default()
        };
        let read_page = async |page_token, page_size| {
            let request = ListAuditEntriesRequest { page_token, page_size, ..request.clone() };
            let page = client
                .retry(async || client.admin().list_audit_entries(request.clone()).await)
                .await?;
            Ok((page.entries, page.next_page_token))
        };
        let (entries, next_token) = pages::read(limit, read_page).await?;
        let all = ListAuditEntriesResponse { entries, ..Default::default() };
        self.output.show(&all, |all| {
            if all.entries.is_empty() {
                remark("No entries found");
                return Ok(());
            }
            output::table(
                ["TIME", "ACTOR", "ACTION", "SUBJECT", "MESSAGE"],
                all.entries.iter().map(row),
            )
        })?;
        if !next_token.is_empty() {
            remark("There are more; raise --limit, or pass --limit 0 for all");
        }
        Ok(())
    }
}

/// The log knows a job by its id, and lists show its resource's name.
async fn with_job_id(client: &Client, subject: String) -> Result<String> {
    let Some(job) = subject.strip_prefix("job:") else { return Ok(subject) };
    let id = match job.parse::<uuid::Uuid>() {
        Ok(id) => id.to_string(),
        Err(_) => client.get(&lookup::job(client, job).await?).await?.id,
    };
    Ok(format!("job:{id}"))
}

fn row(entry: &AuditEntry) -> [String; 5] {
    let time = output::instant(entry.time).unwrap_or_default().to_zoned(TimeZone::system());
    [
        time.strftime("%F %T %Z").to_string(),
        brief(&entry.actor),
        brief(&entry.action),
        brief(&entry.subject),
        brief(&entry.message),
    ]
}
