//! `submit` and `render`.

use anyhow::Result;

use super::{
    Exit,
    backfill::Backfill,
    follow, input,
    output::{self, Format, Output, remark, safe, say},
    spec::SpecFlags,
};
use crate::{
    client::Client,
    proto::{Job, RenderJobRequest},
};

#[derive(clap::Args)]
pub struct Submit {
    #[command(flatten)]
    spec: SpecFlags,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    backfill: Backfill,
}

/// How a new job is sent, and how long the command stays with it.
#[derive(clap::Args)]
pub struct Manner {
    /// Makes the command safe to repeat: the same id gives the same job
    #[arg(long, value_name = "ID", value_parser = input::word)]
    pub request_id: Option<String>,
    /// Show events and the driver's log as they come, and exit with the job's outcome
    #[arg(short, long, conflicts_with_all = ["wait", "format"])]
    follow: bool,
    /// Wait for the end, and exit with the job's outcome
    #[arg(short, long)]
    wait: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
pub struct Render {
    #[command(flatten)]
    spec: SpecFlags,
    /// Also ask the cluster, with its admission webhooks, whether it would accept the manifest
    #[arg(long)]
    server_dry_run: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

impl Submit {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let loaded = self.spec.load()?;
        if let Some(plan) = self.backfill.plan()? {
            return plan.run(client, &loaded, self.manner.stays()).await;
        }
        let request_id = self.manner.request_id.as_deref().unwrap_or_default();
        let answer = client.submit_as(loaded.spec.clone(), request_id).await;
        let answer = answer.map_err(|error| loaded.explain(error))?;
        self.manner.attend(client, answer.job.unwrap_or_default(), answer.created).await
    }
}

impl Manner {
    /// Whether the command stays until the job has ended.
    pub fn stays(&self) -> bool {
        self.wait || self.follow
    }

    pub async fn attend(&self, client: &Client, job: Job, is_new: bool) -> Result<Exit> {
        output::warn(&job.warnings);
        if self.output.format.is_none() {
            announce(client, &job, is_new);
        }
        if self.follow {
            follow::follow(client, &job.id).await
        } else if self.wait {
            follow::wait(client, &job.id, self.output).await
        } else {
            // The id alone is the result, so that `$(firesteel submit …)` can use it.
            self.output.show(&job, |job| say!("{}", job.id)).map(|()| Exit::Done)
        }
    }
}

pub fn announce(client: &Client, job: &Job, is_new: bool) {
    let verb = if is_new { "Submitted" } else { "Already submitted" };
    let resource = job.resource.as_ref().map_or("", |resource| &resource.name);
    remark(format_args!("{verb} {resource} to target {}", safe(&job.target)));
    remark(format_args!("See it at {}", safe(&client.link_to(&job.id))));
}

impl Render {
    pub async fn run(self, client: &Client) -> Result<()> {
        let loaded = self.spec.load()?;
        let request = RenderJobRequest {
            spec: Some(loaded.spec.clone()),
            server_dry_run: self.server_dry_run,
        };
        let answer = client.retry(async || client.jobs().render_job(request.clone()).await).await;
        let answer = answer.map_err(|error| loaded.explain(error))?;
        output::warn(&answer.warnings);
        self.output.print(&serde_json::from_str(&answer.manifest)?)
    }
}
