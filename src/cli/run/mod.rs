//! `run` and `sql`: a job from local files, described as spark-submit would be told of it.

mod flags;
mod local_files;
mod properties;

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{
    Exit, follow, input,
    output::{self, remark, safe, say},
    spec::{self, JobFlags, ParameterFlags},
};
use crate::{
    client::Client,
    proto::{Application, JobSpec, job_spec::Source},
};
use flags::SparkFlags;
use local_files::LocalFiles;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Run {
    /// The Python file, jar or R file to run, and then its arguments. A path is uploaded; a URI is left to Spark
    #[arg(required = true, trailing_var_arg = true, value_name = "FILE [ARGUMENT]")]
    command: Vec<String>,
    /// The main class [default: the one that a local jar names]
    #[arg(long, value_parser = input::word)]
    class: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Sql {
    /// Statements, with semicolons between them; - for standard input
    #[arg(required_unless_present = "execute")]
    file: Option<PathBuf>,
    /// The statements themselves
    #[arg(short, long, value_name = "TEXT", conflicts_with = "file", allow_hyphen_values = true, value_parser = input::word)]
    execute: Option<String>,
    #[command(flatten)]
    parameters: ParameterFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Print the job's id and return, in place of following its log to the end
    #[arg(long)]
    no_wait: bool,
    /// Makes the command safe to repeat: the same id gives the same job
    #[arg(long, value_name = "ID", value_parser = input::word)]
    request_id: Option<String>,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    spark: SparkFlags,
}

impl Run {
    pub async fn run(mut self, client: &Client) -> Result<Exit> {
        let main_file = self.command.remove(0);
        let main_class = match self.class {
            Some(class) => class,
            None => local_files::main_class_of(&main_file)?,
        };
        let application = Application {
            main_file,
            main_class,
            arguments: self.command,
            ..Application::default()
        };
        // With this, not even Kubernetes reads anything into an argument.
        let spec = JobSpec { verbatim: true, ..JobSpec::default() };
        self.common.submit(client, spec, application, "").await
    }
}

impl Sql {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let (sql, source) = match (self.execute, &self.file) {
            (Some(text), _) => (text, "-e".to_owned()),
            (None, Some(path)) => (input::read(path)?, path.display().to_string()),
            (None, None) => unreachable!("clap requires one of the two"),
        };
        if sql.is_empty() {
            bail!("{source} is empty");
        }
        let stem =
            self.file.as_deref().and_then(|path| path.file_stem()).filter(|stem| *stem != "-");
        let name = stem.unwrap_or_default().to_string_lossy().into_owned();
        let spec = self.parameters.apply(JobSpec { name, ..JobSpec::default() })?;
        self.common
            .submit(client, spec, Application { sql, ..Application::default() }, &source)
            .await
    }
}

impl Common {
    /// `sql_source` is what to call the application's SQL, in a message about one of its lines.
    async fn submit(
        self,
        client: &Client,
        mut spec: JobSpec,
        mut application: Application,
        sql_source: &str,
    ) -> Result<Exit> {
        let mut notices = Vec::new();
        self.spark.apply(&mut application, &mut notices)?;
        notices.iter().for_each(|notice| remark(format_args!("note: {}", safe(notice))));
        if let Some(name) = application.spark_conf.remove("spark.app.name") {
            spec.name = name;
        }
        let mut spec = self.job.apply(spec)?;
        // Every path is looked for first, so that a typo does not wait for a long upload.
        LocalFiles::find(&mut application)?.upload(client, &spec.target).await?;

        let sql = application.sql.clone();
        spec.source = Some(Source::Application(application));
        let answer = client.submit_as(spec, self.request_id.as_deref().unwrap_or_default()).await;
        let answer = answer.map_err(|error| spec::explain(error, sql_source, &sql))?;
        let job = answer.job.unwrap_or_default();
        output::warn(&job.warnings);
        super::submit::announce(client, &job, answer.created);
        if self.no_wait {
            return say!("{}", job.id).map(|()| Exit::Done);
        }
        follow::follow(client, &job.id).await
    }
}
