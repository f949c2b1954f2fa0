//! `template`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{
    input,
    output::{self, Output, brief, safe, say},
    pages, spec,
};
use crate::{
    client::{Client, to_value},
    model::Schema,
    operator::Tree,
    proto::{self, ParameterType, TemplateRef},
};

const DECLARATIONS: &str = "
schema:
  - name!: string
    type: any|string|integer|number|boolean|date|list|map
    description: string
    default: any
    allowed_values: [any]
    pattern: string
    minimum: number
    maximum: number
    secret: boolean";

#[derive(clap::Subcommand)]
pub enum Template {
    /// Store a file as a template's next version
    Put {
        name: String,
        /// A manifest, with Jinja; - for standard input
        file: PathBuf,
        /// A YAML list of {name, type, description, default, allowed_values, pattern, minimum, maximum, secret} [default: as before]
        #[arg(long, value_name = "FILE")]
        parameters: Option<PathBuf>,
        /// What it is for [default: as before]
        #[arg(long)]
        description: Option<String>,
        /// Who may change it, such as token:billing [default: its owners so far, or you]
        #[arg(long = "owner", value_name = "CALLER")]
        owners: Vec<String>,
        /// Fail unless this is the latest version; 0 if there must be none
        #[arg(long, value_name = "VERSION")]
        expected_version: Option<i32>,
    },
    /// Print a template's text
    Get {
        #[arg(value_name = "NAME[@VERSION]", value_parser = input::template_reference)]
        template: TemplateRef,
        #[command(flatten)]
        output: Output,
    },
    /// List the templates, or the versions of one
    #[command(visible_alias = "ls")]
    List {
        name: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Remove a template; its jobs keep their manifests
    Delete { name: String },
}

impl Template {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Put { name, file, parameters, description, owners, expected_version } => {
                let text = input::read(&file)?;
                let given = parameters.as_deref().map(declarations).transpose()?;
                let latest = latest(client, &name).await?;
                if given.is_none() && !latest.parameters.is_empty() {
                    output::remark(format_args!(
                        "Kept the declarations of version {}; --parameters replaces them",
                        latest.version
                    ));
                }
                let template = proto::Template {
                    name,
                    description: description.unwrap_or(latest.description),
                    text: text.clone(),
                    parameters: given.unwrap_or(latest.parameters),
                    owners,
                    ..Default::default()
                };
                let request =
                    proto::PutTemplateRequest { template: Some(template), expected_version };
                let answer = client
                    .retry(async || client.templates().put_template(request.clone()).await)
                    .await;
                let answer = answer
                    .map_err(|error| spec::explain(error, &file.display().to_string(), &text))?;
                answer
                    .template
                    .iter()
                    .try_for_each(|stored| say!("{}@{}", stored.name, stored.version))
            }
            Self::Get { template: TemplateRef { name, version }, output } => {
                let request = proto::GetTemplateRequest { name, version };
                let answer = client
                    .retry(async || client.templates().get_template(request.clone()).await)
                    .await?;
                output.show(&answer.template.unwrap_or_default(), |template| {
                    template.text.lines().try_for_each(|line| say!("{}", safe(line)))
                })
            }
            Self::List { name, output } => {
                output.show(&list(client, name.unwrap_or_default()).await?, table)
            }
            Self::Delete { name } => {
                let request = proto::DeleteTemplateRequest { name };
                client
                    .retry(async || client.templates().delete_template(request.clone()).await)
                    .await?;
                say!("{} is deleted", request.name)
            }
        }
    }
}

/// An empty one, if there is none yet.
async fn latest(client: &Client, name: &str) -> Result<proto::Template> {
    let request = proto::GetTemplateRequest { name: name.to_owned(), version: 0 };
    match client.retry(async || client.templates().get_template(request.clone()).await).await {
        Err(error) if error.code() == tonic::Code::NotFound => Ok(proto::Template::default()),
        answer => Ok(answer?.template.unwrap_or_default()),
    }
}

fn declarations(path: &Path) -> Result<Vec<proto::Parameter>> {
    let parameter = |given: &Value| {
        let text = |key| given.text(&[key]).unwrap_or_default();
        let known = ParameterType::from_str_name(&format!(
            "PARAMETER_TYPE_{}",
            text("type").to_uppercase()
        ));
        proto::Parameter {
            name: text("name"),
            r#type: known.unwrap_or_default().into(),
            description: text("description"),
            default_value: given.get("default").cloned().map(to_value),
            allowed_values: given["allowed_values"].items().iter().cloned().map(to_value).collect(),
            pattern: text("pattern"),
            minimum: given["minimum"].as_f64(),
            maximum: given["maximum"].as_f64(),
            secret: given["secret"] == true,
        }
    };
    Ok(input::read_data(path, &Schema::from_outline(DECLARATIONS))?
        .items()
        .iter()
        .map(parameter)
        .collect())
}

async fn list(client: &Client, name: String) -> Result<proto::ListTemplatesResponse> {
    let templates = pages::read_all(async |page_token, page_size| {
        let request = proto::ListTemplatesRequest { name: name.clone(), page_token, page_size };
        let page =
            client.retry(async || client.templates().list_templates(request.clone()).await).await?;
        Ok((page.templates, page.next_page_token))
    });
    Ok(proto::ListTemplatesResponse { templates: templates.await?, ..Default::default() })
}

fn table(list: &proto::ListTemplatesResponse) -> Result<()> {
    let row = |template: &proto::Template| {
        let parameters =
            Vec::from_iter(template.parameters.iter().map(|parameter| parameter.name.as_str()));
        [
            brief(&template.name),
            template.version.to_string(),
            brief(&parameters.join(",")),
            brief(&template.owners.join(",")),
            output::age(template.create_time),
            brief(&template.description),
        ]
    };
    output::table(
        ["NAME", "VERSION", "PARAMETERS", "OWNERS", "AGE", "DESCRIPTION"],
        list.templates.iter().map(row),
    )
}
