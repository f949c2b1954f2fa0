//! The command line. Everything about jobs goes over gRPC, as it does for any other caller.

mod admin;
mod audit;
mod backfill;
mod cancel;
mod connection;
#[cfg(feature = "dev")]
mod demo;
mod describe;
mod doctor;
mod files;
mod filter;
mod follow;
mod input;
mod jobs;
#[cfg(feature = "dev")]
mod local;
mod lookup;
mod notify;
mod output;
mod pages;
mod rerun;
mod run;
mod schedule;
mod server;
mod spec;
mod submit;
mod summary;
mod template;
mod update;
mod usage;

use std::{env, io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{api, client::Client, proto::JobState, render};
use connection::Connection;

const EXIT_CODES: &str = "\
Exit codes:
  0  done; a job that was waited for succeeded
  1  the job failed, or doctor found a problem
  2  the command could not be carried out
  3  the job was cancelled
  4  the wait ran out";

/// Runs Spark jobs on Kubernetes for other services.
#[derive(Parser)]
#[command(name = "firesteel", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run one job on a throwaway local stack, and show its life
    #[cfg(feature = "dev")]
    Demo,
    /// Run the service on a local stack that keeps its data
    #[cfg(feature = "dev")]
    Dev(local::Dev),
    #[command(flatten)]
    Call(Box<Call>),
    /// Run the service
    Serve(server::Serve),
    /// Bring the database to this release's format
    Migrate(server::Migrate),
    /// Remove the finalizers from all resources, before the service goes for good; jobs run on
    Uninstall(server::Uninstall),
    /// Check a configuration file, and print its resolved targets
    CheckConfig(server::CheckConfig),
    /// Make callers' tokens
    #[command(subcommand)]
    Token(server::Token),
    /// Print the OpenAPI description of the calls as JSON
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// The commands that call a service.
#[derive(Subcommand)]
enum Call {
    /// Submit a job, or a backfill of many
    Submit(submit::Submit),
    /// Upload a local script or jar and run it, with spark-submit's flags
    Run(run::Run),
    /// Run SQL statements, and show their rows
    Sql(run::Sql),
    /// Print the manifest that a submission would make
    Render(submit::Render),
    /// Show jobs by id or resource name
    Get(jobs::Get),
    /// List jobs, newest first
    #[command(visible_alias = "ls")]
    List(jobs::List),
    /// Count jobs by cause, target, label and more, with an example of each
    Summary(summary::Summary),
    /// Show a job in full, with its timeline and diagnosis
    Describe(describe::Describe),
    /// Show events as they happen
    Watch(follow::Watch),
    /// Wait for a job to end, and exit with its outcome
    Wait(follow::Wait),
    /// Print the log of a job's driver, or of another of its pods
    Logs(follow::Logs),
    /// Stop jobs, by id or by filter
    Cancel(cancel::Cancel),
    /// Submit ended jobs' manifests again as new jobs, by id or by filter
    Rerun(rerun::Rerun),
    /// Change a job's priority, timeouts or TTLs
    Update(update::Update),
    /// Remove ended jobs now
    Delete(jobs::Delete),
    /// Run jobs at set times, or keep one running
    #[command(subcommand)]
    Schedule(schedule::Schedule),
    /// Try notification channels
    #[command(subcommand)]
    Notify(notify::Notify),
    /// Keep named, versioned templates
    #[command(subcommand)]
    Template(template::Template),
    /// Keep files for jobs
    #[command(subcommand)]
    File(files::File),
    /// List, pause and resume targets
    #[command(subcommand)]
    Target(admin::Target),
    /// Pause, resume and abandon clusters
    #[command(subcommand)]
    Cluster(admin::Cluster),
    /// Sum the cores and memory that jobs have held, and their cost
    Usage(usage::Usage),
    /// Show who changed what, newest first
    Audit(audit::Audit),
    /// Show whether the service is healthy, and where it is stuck
    Status(admin::Status),
    /// Check, with a small job, whether jobs will work on a target
    Doctor(doctor::Doctor),
    /// Remove what has expired, now
    Sweep(admin::Sweep),
}

/// How a command ended. The greater is the worse news.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    TimedOut,
    Cancelled,
    Failed,
}

impl From<JobState> for Exit {
    fn from(state: JobState) -> Self {
        match state {
            JobState::Succeeded => Self::Done,
            JobState::Failed => Self::Failed,
            JobState::Cancelled => Self::Cancelled,
            _ => Self::TimedOut,
        }
    }
}

pub fn main() -> ExitCode {
    // A render worker must limit itself before any thread starts.
    if env::args_os().nth(1).is_some_and(|command| command == render::WORKER_COMMAND) {
        return if render::run_worker().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let arguments = Arguments::parse();
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(arguments.run());
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        result
    });
    ExitCode::from(match result {
        Ok(Exit::Done) => 0,
        Ok(Exit::Failed) => 1,
        Ok(Exit::Cancelled) => 3,
        Ok(Exit::TimedOut) => 4,
        // As if SIGPIPE had ended us, which is what a pipeline expects.
        Err(error) if is_closed_pipe(&error) => 141,
        Err(error) => {
            output::report(&error);
            2
        }
    })
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

impl Arguments {
    async fn run(self) -> Result<Exit> {
        match self.command {
            Command::Call(call) => {
                return call
                    .run(&self.connection.client()?)
                    .await
                    .map_err(|error| self.connection.advise(error));
            }
            #[cfg(feature = "dev")]
            Command::Demo => return demo::run().await,
            #[cfg(feature = "dev")]
            Command::Dev(dev) => dev.run().await?,
            Command::Serve(serve) => serve.run().await?,
            Command::Migrate(migrate) => migrate.run().await?,
            Command::Uninstall(uninstall) => uninstall.run().await?,
            Command::CheckConfig(check) => check.run().await?,
            Command::Token(token) => token.run()?,
            Command::Openapi => output::line(api::openapi().trim_end())?,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "firesteel", &mut script);
                io::Write::write_all(&mut io::stdout(), &script)?;
            }
        }
        Ok(Exit::Done)
    }
}

impl Call {
    async fn run(self, client: &Client) -> Result<Exit> {
        match self {
            Self::Submit(command) => return command.run(client).await,
            Self::Run(command) => return command.run(client).await,
            Self::Sql(command) => return command.run(client).await,
            Self::Rerun(command) => return command.run(client).await,
            Self::Wait(command) => return command.run(client).await,
            Self::Doctor(command) => return command.run(client).await,
            Self::Render(command) => command.run(client).await?,
            Self::Get(command) => command.run(client).await?,
            Self::List(command) => command.run(client).await?,
            Self::Summary(command) => command.run(client).await?,
            Self::Update(command) => command.run(client).await?,
            Self::Usage(command) => command.run(client).await?,
            Self::Audit(command) => command.run(client).await?,
            Self::Describe(command) => command.run(client).await?,
            Self::Watch(command) => command.run(client).await?,
            Self::Logs(command) => command.run(client).await?,
            Self::Cancel(command) => command.run(client).await?,
            Self::Delete(command) => command.run(client).await?,
            Self::Schedule(command) => command.run(client).await?,
            Self::Notify(command) => command.run(client).await?,
            Self::Template(command) => command.run(client).await?,
            Self::File(command) => command.run(client).await?,
            Self::Target(command) => command.run(client).await?,
            Self::Cluster(command) => command.run(client).await?,
            Self::Status(command) => command.run(client).await?,
            Self::Sweep(command) => command.run(client).await?,
        }
        Ok(Exit::Done)
    }
}

#[cfg(all(test, feature = "dev"))]
mod tests {
    use super::*;

    fn help_of(command: &clap::Command) -> String {
        // Neither the terminal nor the environment of whoever runs the tests may show.
        let mut plain = command.clone().term_width(100).mut_args(|flag| {
            match flag.get_action().takes_values() {
                true => flag.hide_env_values(true),
                false => flag,
            }
        });
        let own = format!(
            "$ {} --help\n{}\n",
            command.get_bin_name().unwrap_or("firesteel"),
            plain.render_help()
        );
        let below = command.get_subcommands().filter(|command| command.get_name() != "help");
        own + &String::from_iter(below.map(help_of))
    }

    #[test]
    fn help() {
        let mut command = Arguments::command();
        command.build();
        insta::assert_snapshot!(help_of(&command));
    }
}
