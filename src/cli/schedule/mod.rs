//! `schedule`.

mod file;
mod put;
mod scheduled_application;
mod show;

use anyhow::Result;
use jiff::Timestamp;

use super::{
    input,
    output::{self, Output, remark, safe, say},
    pages,
};
use crate::{
    client::{Client, new_request_id},
    proto,
};

#[derive(clap::Subcommand)]
pub enum Schedule {
    /// Make or replace a schedule, from flags, a file of its own, or a ScheduledSparkApplication
    Put(Box<put::Put>),
    /// Show a schedule, with what became of its recent times
    Get {
        name: String,
        #[command(flatten)]
        output: Output,
    },
    /// List the schedules
    #[command(visible_alias = "ls")]
    List(Output),
    /// Remove a schedule; its jobs go on, but that of @always is cancelled
    Delete { name: String },
    /// Submit nothing until it is resumed; the job of @always is cancelled
    Pause {
        name: String,
        /// Why
        #[arg(short, long, default_value = "", hide_default_value = true)]
        message: String,
    },
    /// Go on from its next time
    Resume { name: String },
    /// Submit its job now, and print the job's id
    Trigger(Trigger),
    /// Print the times that an expression gives
    Preview(Preview),
}

#[derive(clap::Args)]
pub struct Trigger {
    name: String,
    /// The logical date or time, behind `ds` and `ts` [default: now]
    #[arg(long, value_parser = input::time)]
    date: Option<Timestamp>,
    /// Makes the command safe to repeat: the same id gives the same job
    #[arg(long, value_name = "ID", value_parser = input::word)]
    request_id: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Preview {
    /// Five fields in quotes, or a name such as @daily
    cron: String,
    /// An IANA name, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = input::word)]
    time_zone: Option<String>,
    /// Begin after this time [default: now]
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    after: Option<Timestamp>,
    #[arg(short = 'n', long, default_value_t = 5, value_parser = clap::value_parser!(i32).range(1..=1000))]
    count: i32,
    #[command(flatten)]
    output: Output,
}

impl Schedule {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Put(put) => put.run(client).await,
            Self::Trigger(trigger) => trigger.run(client).await,
            Self::Preview(preview) => preview.run(client).await,
            Self::List(output) => output.show(&list(client).await?, show::table),
            Self::Get { name, output } => {
                let request = proto::GetScheduleRequest { name };
                let answer = client
                    .retry(async || client.schedules().get_schedule(request.clone()).await)
                    .await?;
                output.show(&answer.schedule.unwrap_or_default(), show::in_full)
            }
            Self::Delete { name } => {
                let request = proto::DeleteScheduleRequest { name };
                client
                    .retry(async || client.schedules().delete_schedule(request.clone()).await)
                    .await?;
                say!("{} is deleted", request.name)
            }
            Self::Pause { name, message } => {
                say!("{} is paused", pause(client, name, message).await?.name)
            }
            Self::Resume { name } => {
                let request = proto::ResumeScheduleRequest { name };
                client
                    .retry(async || client.schedules().resume_schedule(request.clone()).await)
                    .await?;
                say!("{} is resumed", request.name)
            }
        }
    }
}

impl Trigger {
    async fn run(self, client: &Client) -> Result<()> {
        let request = proto::TriggerScheduleRequest {
            name: self.name,
            logical_time: self.date.map(input::timestamp),
            request_id: self.request_id.unwrap_or_else(new_request_id),
        };
        let answer = client
            .retry(async || client.schedules().trigger_schedule(request.clone()).await)
            .await?;
        let tick = answer.tick.unwrap_or_default();
        anyhow::ensure!(!tick.job_id.is_empty(), "no job was submitted: {}", tick.message);
        self.output.show(&tick, |tick| {
            remark(format_args!("Triggered {}", request.name));
            say!("{}", safe(&tick.job_id))
        })
    }
}

impl Preview {
    async fn run(self, client: &Client) -> Result<()> {
        let request = proto::PreviewScheduleRequest {
            cron: self.cron,
            time_zone: self.time_zone.unwrap_or_default(),
            after: self.after.map(input::timestamp),
            count: self.count,
        };
        print_times(client, &request, self.output, "").await
    }
}

async fn print_times(
    client: &Client,
    request: &proto::PreviewScheduleRequest,
    output: Output,
    indent: &str,
) -> Result<()> {
    let answer =
        client.retry(async || client.schedules().preview_schedule(request.clone()).await).await?;
    output.show(&answer, |answer| {
        let local = |time| show::local(Some(time), &request.time_zone);
        answer
            .times
            .iter()
            .try_for_each(|time| output::line(format_args!("{indent}{}", local(*time))))
    })
}

async fn pause(client: &Client, name: String, message: String) -> Result<proto::Schedule> {
    let request = proto::PauseScheduleRequest { name, message };
    let answer =
        client.retry(async || client.schedules().pause_schedule(request.clone()).await).await?;
    Ok(answer.schedule.unwrap_or_default())
}

async fn list(client: &Client) -> Result<proto::ListSchedulesResponse> {
    let schedules = pages::read_all(async |page_token, page_size| {
        let request = proto::ListSchedulesRequest { page_token, page_size };
        let page =
            client.retry(async || client.schedules().list_schedules(request.clone()).await).await?;
        Ok((page.schedules, page.next_page_token))
    });
    Ok(proto::ListSchedulesResponse { schedules: schedules.await?, ..Default::default() })
}
