//! `usage`.

use anyhow::Result;

use super::{
    input,
    output::{self, Format, remark},
};
use crate::{
    api::usage_table::{self, numbers},
    client::Client,
    proto::{self, GetUsageRequest, UsageRow},
};

#[derive(clap::Args)]
pub struct Usage {
    /// The first day, in UTC [default: the first of the last day's month]
    #[arg(long, value_name = "DATE", value_parser = input::word)]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DATE", value_parser = input::word)]
    to: Option<String>,
    /// Any of day, target, cluster, creator, template, outcome and label:KEY
    #[arg(long, value_name = "WHAT", value_delimiter = ',', default_value = "target")]
    by: Vec<String>,
    /// Print data for a script or a spreadsheet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<DataFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DataFormat {
    Json,
    Yaml,
    Csv,
}

impl Usage {
    pub async fn run(self, client: &Client) -> Result<()> {
        let request = GetUsageRequest {
            from_date: self.from.unwrap_or_default(),
            to_date: self.to.unwrap_or_default(),
            group_by: self.by.clone(),
        };
        let answer = client.retry(async || client.jobs().get_usage(request.clone()).await).await?;
        match self.output {
            Some(DataFormat::Json) => Format::Json.print(&proto::to_json(&answer)),
            Some(DataFormat::Yaml) => Format::Yaml.print(&proto::to_json(&answer)),
            Some(DataFormat::Csv) => {
                output::line(usage_table::csv(&self.by, &answer.rows)?.trim_end_matches('\n'))
            }
            None if answer.rows.is_empty() => {
                remark("Nothing was used on these days");
                Ok(())
            }
            None => table(&self.by, &answer.rows),
        }
    }
}

fn table(by: &[String], rows: &[UsageRow]) -> Result<()> {
    let mut header = Vec::from_iter(by.iter().map(|name| output::title(name)));
    header.extend(["JOBS", "CORE-HOURS", "GIB-HOURS", "COST"].map(str::to_owned));
    let cells = |row: &UsageRow| {
        row.values.iter().map(|value| output::cell(value)).chain(numbers(row, 2)).collect()
    };
    let mut lines = Vec::from_iter(rows.iter().map(cells));
    if rows.len() > 1 {
        let mut values = vec![String::new(); by.len()];
        values[0] = "Total".to_owned();
        lines.push(values.into_iter().chain(numbers(&usage_table::total(rows), 2)).collect());
    }
    output::table_of(&header, lines)
}
