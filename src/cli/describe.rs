//! `describe`: one job in full.

use anyhow::Result;
use console::{Style, style};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    jobs, lookup,
    output::{self, brief, safe, say},
    pages,
};
use crate::{
    client::Client,
    proto::{
        Attempt, Diagnosis, Event, EventType, Job, JobState, ListEventsRequest, SettingChange,
        Usage,
    },
};

const BAR_WIDTH: f64 = 40.0;

#[derive(clap::Args)]
pub struct Describe {
    /// The job's id, its resource's name, or its own
    job: String,
}

impl Describe {
    pub async fn run(self, client: &Client) -> Result<()> {
        let job = client.get(&lookup::job(client, &self.job).await?).await?;
        let read_page = async |page_token, page_size| {
            let request = ListEventsRequest { job_id: job.id.clone(), page_token, page_size };
            let page =
                client.retry(async || client.jobs().list_events(request.clone()).await).await?;
            Ok((page.events, page.next_page_token))
        };
        let events = pages::read_all(read_page).await?;
        facts(&job)?;
        heading("Timeline")?;
        timeline(&events)?;
        heading("Events")?;
        events.iter().try_for_each(|event| say!("  {}", event_line(event)))?;
        if !job.warnings.is_empty() {
            heading("Warnings")?;
            job.warnings.iter().try_for_each(|warning| say!("  {}", safe(warning)))?;
        }
        if !job.earlier_attempts.is_empty() {
            heading("Earlier attempts")?;
            job.earlier_attempts.iter().try_for_each(earlier_attempt)?;
        }
        findings(&job)
    }
}

fn earlier_attempt(attempt: &Attempt) -> Result<()> {
    let name = attempt.resource.as_ref().map_or("", |resource| &resource.name);
    let Diagnosis { cause, summary, .. } = attempt.diagnosis.clone().unwrap_or_default();
    say!("  {}  {}  {}: {}", attempt.number, safe(name), safe(&cause), safe(&summary))?;
    attempt.changes.iter().try_for_each(|change| say!("     then {}", setting_change(change)))
}

fn setting_change(change: &SettingChange) -> String {
    let current = if change.current.is_empty() { "unset" } else { &change.current };
    safe(&format!("{}: {current} → {}", change.setting, change.proposed))
}

/// The job's diagnosis, and what it suggests.
pub fn findings(job: &Job) -> Result<()> {
    job.diagnosis.iter().try_for_each(diagnosis)?;
    if !job.suggestions.is_empty() {
        say!("\n`firesteel rerun {} --apply-suggestions` changes", safe(jobs::handle(job)))?;
    }
    job.suggestions.iter().try_for_each(|change| say!("  {}", setting_change(change)))
}

fn heading(title: &str) -> Result<()> {
    say!("\n{}", style(title).bold())
}

fn facts(job: &Job) -> Result<()> {
    let (resource, spark) =
        (job.resource.clone().unwrap_or_default(), job.spark.clone().unwrap_or_default());
    let time = |time| {
        let local = output::instant(time).map(|time| time.to_zoned(TimeZone::system()));
        local.map(|time| time.strftime("%F %T %Z").to_string()).unwrap_or_default()
    };
    let labels = job.labels.iter().map(|(key, value)| format!("{key}={value}"));
    let facts = [
        ("Name", job.name.clone()),
        ("Id", job.id.clone()),
        ("State", job.state().name().to_owned()),
        ("Operator", job.operator_state.clone()),
        ("Reason", job.reason.clone()),
        ("Message", job.message.clone()),
        ("Attempt", if job.attempt > 1 { job.attempt.to_string() } else { String::new() }),
        ("Priority", if job.priority == 0 { String::new() } else { job.priority.to_string() }),
        ("Target", job.target.clone()),
        ("Cluster", resource.cluster),
        (
            "Resource",
            format!(
                "{} {}/{} ({})",
                resource.kind, resource.namespace, resource.name, resource.api_version
            ),
        ),
        ("Creator", job.creator.clone()),
        ("Labels", Vec::from_iter(labels).join(", ")),
        (
            "Template",
            job.template.as_ref().map(|t| format!("{}@{}", t.name, t.version)).unwrap_or_default(),
        ),
        ("Schedule", job.schedule.clone()),
        ("Rerun of", job.rerun_of.clone()),
        (
            "Logical time",
            output::instant(job.logical_time).map(|time| format!("{time:.0}")).unwrap_or_default(),
        ),
        ("Created", time(job.create_time)),
        ("Ended", time(job.end_time)),
        ("Expires", time(job.expire_time)),
        ("Usage", job.usage.map(hours).unwrap_or_default()),
        (
            "Signature",
            job.diagnosis.as_ref().map(|diagnosis| diagnosis.signature.clone()).unwrap_or_default(),
        ),
        ("Application", spark.application_id),
        ("Driver", spark.driver_pod),
        ("Spark UI", spark.ui_url),
        ("History", spark.history_url),
    ];
    facts.iter().try_for_each(|(name, value)| {
        let mut names = [format!("{name}:")].into_iter();
        value
            .lines()
            .try_for_each(|line| say!("{:<14}{}", names.next().unwrap_or_default(), safe(line)))
    })
}

fn hours(usage: Usage) -> String {
    format!(
        "{:.2} core-hours, {:.2} GiB-hours",
        usage.core_seconds / 3600.0,
        usage.memory_gib_seconds / 3600.0
    )
}

/// A bar for each stay in a state, placed and sized by its time.
fn timeline(events: &[Event]) -> Result<()> {
    let mut entries: Vec<(JobState, Timestamp)> = Vec::new();
    for event in events {
        let (time, last) = (output::instant(event.time).unwrap_or_default(), entries.last());
        if last.is_none_or(|(state, _)| *state != event.state()) {
            // An operator's clock may be behind ours.
            entries.push((event.state(), last.map_or(time, |(_, earlier)| time.max(*earlier))));
        }
    }
    let (Some(&(_, start)), Some(&(last_state, last_time))) = (entries.first(), entries.last())
    else {
        return Ok(());
    };
    let end = if last_state.is_final() { last_time } else { Timestamp::now().max(last_time) };
    let total = end.duration_since(start).as_secs_f64().max(f64::EPSILON);
    let column = |time: Timestamp| {
        (BAR_WIDTH * time.duration_since(start).as_secs_f64() / total).round() as usize
    };
    let leavings = entries.iter().skip(1).map(|(_, time)| *time).chain([end]);
    entries.iter().zip(leavings).try_for_each(|(&(state, entered), left)| {
        let (stay, bar) = match column(left) - column(entered) {
            _ if state.is_final() => (String::new(), "●".to_owned()),
            0 => (output::span(left.duration_since(entered)), "▏".to_owned()),
            width => (output::span(left.duration_since(entered)), "█".repeat(width)),
        };
        let (tone, indent) = (output::colour(state), column(entered));
        say!(
            "  {:<9}  {stay:>7}  {:indent$}{}",
            tone.apply_to(state.name()),
            "",
            tone.apply_to(bar)
        )
    })
}

pub fn event_line(event: &Event) -> String {
    let tone =
        if event.r#type() == EventType::Warning { Style::new().yellow() } else { Style::new() };
    let state = output::colour(event.state()).apply_to(event.state().name());
    let (time, message) = (style(output::clock(event.time)).dim(), brief(&event.message));
    let reason = if message.is_empty() {
        brief(&event.reason)
    } else {
        format!("{:<15}  ", brief(&event.reason))
    };
    let attempt = if event.attempt > 1 { format!("#{} ", event.attempt) } else { String::new() };
    format!("{time}  {state:<9}  {}{}{message}", style(attempt).dim(), tone.apply_to(reason))
}

fn diagnosis(diagnosis: &Diagnosis) -> Result<()> {
    say!(
        "\n{} {}",
        style(format!("{}:", safe(&diagnosis.cause))).red().bold(),
        safe(&diagnosis.summary)
    )?;
    let mut evidence = diagnosis.evidence.iter().flat_map(|item| item.lines());
    evidence.try_for_each(|line| say!("  {} {}", style("│").dim(), safe(line)))?;
    say!("{}", safe(&diagnosis.advice))
}
