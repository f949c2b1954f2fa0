//! `submit --backfill`: a job per interval. All its state is with the service, in the jobs'
//! label and in the record of intervals that have succeeded, so anyone can run the command again.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::{Span, Timestamp, tz::TimeZone};
use tonic::Code;

use super::{
    Exit, connection, filter, input,
    output::{self, count, safe, say},
    spec::Loaded,
};
use crate::{
    client::{self, Client},
    model::{BACKFILL_LABEL as LABEL, HAS_EXPIRED, secrets::REDACTED},
    proto::{Job, JobFilter, JobSpec, JobState, RenderJobRequest, SubmitJobResponse},
};

const MOST_INTERVALS: i64 = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Backfill")]
pub struct Backfill {
    /// Submit a job per interval, labelled backfill=NAME; run again, submit only what is missing
    #[arg(
        long,
        value_name = "NAME",
        requires_all = ["from", "to"],
        conflicts_with_all = ["date", "interval_end", "request_id", "format", "overlap"],
        value_parser = input::word,
    )]
    backfill: Option<String>,
    /// The first interval's start
    #[arg(long, value_name = "DATE", requires = "backfill", value_parser = input::time)]
    from: Option<Timestamp>,
    /// The last interval's start, which is included
    #[arg(long, value_name = "DATE", requires = "backfill", value_parser = input::time)]
    to: Option<Timestamp>,
    /// The length of an interval, such as 6h, 1d or 1mo
    #[arg(long, value_name = "STEP", requires = "backfill", default_value = "1d", value_parser = step)]
    every: Span,
    /// Run the intervals one at a time, in order
    #[arg(long, requires = "backfill", conflicts_with_all = ["serial_key", "parallel"])]
    serial: bool,
    /// Also submit, from today's file, the intervals whose last job failed or was cancelled
    #[arg(long, requires = "backfill")]
    redo_failed: bool,
}

fn step(given: &str) -> Result<Span, String> {
    if given.strip_suffix(['m', 'M']).is_some_and(|number| number.parse::<u32>().is_ok()) {
        return Err("write mo for months, or min for minutes".to_owned());
    }
    given
        .parse()
        .ok()
        .filter(|span: &Span| span.is_positive())
        .ok_or("write it like 6h, 1d or 1mo".to_owned())
}

pub struct Plan {
    name: String,
    /// Each interval's start and end.
    intervals: Vec<(Timestamp, Timestamp)>,
    serial: bool,
    redo_failed: bool,
}

impl Backfill {
    pub fn plan(self) -> Result<Option<Plan>> {
        let (Some(name), Some(from), Some(to)) = (self.backfill, self.from, self.to) else {
            return Ok(None);
        };
        ensure!(from <= to, "--to lies before --from; swap them");
        // Counted from the start each time, so that the 31st comes back after a short month.
        let edge = |number: i64| {
            anyhow::Ok(
                from.to_zoned(TimeZone::UTC)
                    .checked_add(self.every.checked_mul(number)?)?
                    .timestamp(),
            )
        };
        let mut intervals = Vec::new();
        for number in 0.. {
            if edge(number)? > to {
                break;
            }
            ensure!(
                number < MOST_INTERVALS,
                "that is more than 10,000 intervals; raise --every, or split the range"
            );
            intervals.push((edge(number)?, edge(number + 1)?));
        }
        Ok(Some(Plan { name, intervals, serial: self.serial, redo_failed: self.redo_failed }))
    }
}

impl Plan {
    pub async fn run(self, client: &Client, loaded: &Loaded, should_wait: bool) -> Result<Exit> {
        let target = self.target(client, loaded).await?;
        let earlier = self.earlier_jobs(client, &target).await?;
        self.check_same_source(client, &loaded.spec, &earlier).await?;
        let client = &connection::patient(client);
        let (mut ids, mut submitted, progress) =
            (Vec::new(), 0, bar("Submitting", self.intervals.len()));
        for &(start, end) in &self.intervals {
            progress.inc(1);
            let tries = earlier.get(&start).map_or(&[][..], Vec::as_slice);
            let is_redone = |job: &Job| {
                self.redo_failed && matches!(job.state(), JobState::Failed | JobState::Cancelled)
            };
            if let Some(latest) = tries.first().filter(|latest| !is_redone(latest)) {
                ids.push(latest.id.clone());
                continue;
            }
            // Two runs of the command at once ask under the same id, and so make one job.
            let replaced = tries.first().map_or("first", |job| &job.id);
            let request_id = format!("{LABEL}/{target}/{}/{start}/{replaced}", self.name);
            match submit(client, &self.spec(&loaded.spec, start, end), &request_id).await {
                Ok(answer) => {
                    let job = answer.job.unwrap_or_default();
                    if submitted == 0 {
                        progress.suspend(|| output::warn(&job.warnings));
                    }
                    submitted += usize::from(answer.created);
                    ids.push(job.id);
                }
                // The interval has succeeded, or another run of the command has just submitted it.
                Err(error) if error.code() == Code::AlreadyExists => {}
                Err(error) => {
                    return Err(loaded.explain(error).context(format!("interval {start}")));
                }
            }
        }
        drop(progress);
        let (name, total) = (safe(&self.name), self.intervals.len());
        say!(
            "Backfill {name}: {}, {submitted} submitted, {} there already",
            count(total, "interval"),
            total - submitted
        )?;
        if should_wait { wait_for_all(client, &ids).await } else { Ok(Exit::Done) }
    }

    /// Where the jobs go. The same name in another target is another backfill.
    async fn target(&self, client: &Client, loaded: &Loaded) -> Result<String> {
        let (start, end) = self.intervals[0];
        let request = RenderJobRequest {
            spec: Some(self.spec(&loaded.spec, start, end)),
            server_dry_run: false,
        };
        let answer = client.retry(async || client.jobs().render_job(request.clone()).await).await;
        Ok(answer
            .map_err(|error| loaded.explain(error).context(format!("interval {start}")))?
            .target)
    }

    /// Intervals that another file has run must not pass for this one's.
    async fn check_same_source(
        &self,
        client: &Client,
        spec: &JobSpec,
        earlier: &HashMap<Timestamp, Vec<Job>>,
    ) -> Result<()> {
        let kept = self.intervals.iter().filter_map(|(start, _)| earlier.get(start)?.first());
        let Some(newest) = kept.max_by_key(|job| &job.id).filter(|_| !self.redo_failed) else {
            return Ok(());
        };
        let theirs = client.get(&newest.id).await?.spec.unwrap_or_default();
        let ours = spec.parameters_json.parse().map(client::to_struct).unwrap_or_default();
        let is_same =
            theirs.source == spec.source && theirs.parameters.clone().unwrap_or_default() == ours;
        // A colleague's secrets are masked, and so cannot be compared.
        let is_masked = format!("{theirs:?}").contains(REDACTED);
        ensure!(
            is_same || is_masked,
            "backfill {} has run some of these intervals from another file, or with other parameters; \
             choose another name, or pass --redo-failed to keep what has succeeded",
            self.name
        );
        Ok(())
    }

    fn spec(&self, base: &JobSpec, start: Timestamp, end: Timestamp) -> JobSpec {
        let mut spec = base.clone();
        spec.logical_time = Some(input::timestamp(start));
        spec.interval_end = Some(input::timestamp(end));
        spec.labels.insert(LABEL.to_owned(), self.name.clone());
        if self.serial || (spec.parallel > 0 && spec.serial_key.is_empty()) {
            spec.serial_key = format!("{LABEL}/{}", self.name);
        }
        spec
    }

    /// This backfill's jobs by interval, newest first.
    async fn earlier_jobs(
        &self,
        client: &Client,
        target: &str,
    ) -> Result<HashMap<Timestamp, Vec<Job>>> {
        let labels = [(LABEL.to_owned(), self.name.clone())].into();
        let filter = JobFilter { labels, target: target.to_owned(), ..JobFilter::default() };
        let mut by_interval = HashMap::<_, Vec<_>>::new();
        for job in filter::list(client, filter, usize::MAX).await? {
            by_interval
                .entry(output::instant(job.logical_time).unwrap_or_default())
                .or_default()
                .push(job);
        }
        Ok(by_interval)
    }
}

/// A job that has expired keeps its request id for a while. Whether its interval is missing is then
/// for the service to say, which is asked under the next id.
async fn submit(
    client: &Client,
    spec: &JobSpec,
    request_id: &str,
) -> Result<SubmitJobResponse, client::Error> {
    let (mut id, mut tries) = (request_id.to_owned(), 1);
    loop {
        match client.submit_as(spec.clone(), &id).await {
            Err(error) if error.to_string().contains(HAS_EXPIRED) => tries += 1,
            result => return result,
        }
        id = format!("{request_id}/{tries}");
    }
}

async fn wait_for_all(client: &Client, ids: &[String]) -> Result<Exit> {
    let (mut unsuccessful, progress) = (Vec::new(), bar("Running", ids.len()));
    for id in ids {
        unsuccessful
            .extend(Some(client.wait(id).await?).filter(|job| job.state() != JobState::Succeeded));
        progress.inc(1);
    }
    drop(progress);
    say!("{} of {} succeeded", ids.len() - unsuccessful.len(), count(ids.len(), "job"))?;
    if !unsuccessful.is_empty() {
        super::jobs::table(&unsuccessful)?;
    }
    Ok(unsuccessful.iter().map(|job| job.state().into()).max().unwrap_or(Exit::Done))
}

fn bar(task: &'static str, length: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}").expect("a valid template");
    ProgressBar::new(length as u64)
        .with_style(style)
        .with_prefix(task)
        .with_finish(ProgressFinish::AndClear)
}
