//! Tables for people, JSON and YAML for scripts. Users' text never reaches a terminal as it is.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
use console::{Alignment, Style, measure_text_width, pad_str, style};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::Value;

pub use crate::model::text::safe;
use crate::{
    model::text::is_unsafe,
    proto::{self, JobState},
};

/// `println!` that gives an error for a closed pipe, where that one panics.
macro_rules! say {
    ($($argument:tt)*) => { $crate::cli::output::line(format_args!($($argument)*)) };
}
pub(super) use say;

pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Says something that is not the command's result.
pub fn remark(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        remark(format_args!("{} {}", style("warning:").yellow().for_stderr(), safe(warning)));
    }
}

pub fn report(error: &anyhow::Error) {
    let text = Vec::from_iter(format!("{error:#}").lines().map(safe)).join("\n");
    remark(format_args!("{} {text}", style("error:").red().bold().for_stderr()));
}

/// Spells out the characters that [`safe`] does, but as JSON does, which leaves the data as it is.
pub fn safe_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        if is_unsafe(letter) && letter != '\n' {
            escaped += &format!("\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// The start of a message, for a table's cell.
pub fn brief(text: &str) -> String {
    console::truncate_str(&safe(text.lines().next().unwrap_or_default()), 120, "…")
        .replace('\t', " ")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print data for a script
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

impl Output {
    /// Prints `message` as data if that was asked for, and otherwise leaves it to `for_people`.
    pub fn show<M: prost::Name>(
        self,
        message: &M,
        for_people: impl FnOnce(&M) -> Result<()>,
    ) -> Result<()> {
        match self.format {
            Some(format) => format.print(&proto::to_json(message)),
            None => for_people(message),
        }
    }
}

impl Format {
    pub fn print(self, value: &Value) -> Result<()> {
        if self == Self::Yaml {
            let yaml = serde_saphyr::to_string(value)?;
            // Otherwise it is printed as JSON, which is YAML too, and can spell out any character.
            if !yaml.contains(|letter| is_unsafe(letter) && letter != '\n') {
                return Ok(io::stdout().write_all(yaml.as_bytes())?);
            }
        }
        say!("{}", safe_json(&format!("{value:#}")))
    }
}

/// The cells must have been made safe, since they may be coloured.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    table_of(&header.map(str::to_owned), rows.into_iter().map(Vec::from))
}

/// A column's title for what a table is grouped by. A label's key keeps its case.
pub fn title(dimension: &str) -> String {
    brief(&dimension.strip_prefix("label:").map_or(dimension.to_uppercase(), str::to_owned))
}

/// A value that a table is grouped by.
pub fn cell(value: &str) -> String {
    if value.is_empty() { "-".to_owned() } else { brief(value) }
}

/// A table whose columns are not known beforehand.
pub fn table_of(header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let titles = header.iter().map(|title| style(title).bold().to_string()).collect();
    let rows = Vec::from_iter([titles].into_iter().chain(rows));
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths = Vec::from_iter((0..header.len()).map(width));
    rows.iter().try_for_each(|row| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| pad_str(cell, width + 2, Alignment::Left, None));
        say!("{}", String::from_iter(cells).trim_end())
    })
}

pub fn colour(state: JobState) -> Style {
    match state {
        JobState::Succeeded => Style::new().green(),
        JobState::Failed => Style::new().red(),
        JobState::Running => Style::new().cyan(),
        JobState::Retrying | JobState::Stopping | JobState::Cancelled => Style::new().yellow(),
        _ => Style::new(),
    }
}

pub fn state(state: JobState) -> String {
    colour(state).apply_to(state.name()).to_string()
}

pub fn instant(time: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

/// The time of day, in the local zone.
pub fn clock(time: Option<prost_types::Timestamp>) -> String {
    instant(time)
        .map(|time| time.to_zoned(TimeZone::system()).strftime("%H:%M:%S").to_string())
        .unwrap_or_default()
}

pub fn age(time: Option<prost_types::Timestamp>) -> String {
    instant(time).map(|time| span(Timestamp::now().duration_since(time))).unwrap_or_default()
}

/// A duration in its two largest units.
pub fn span(duration: SignedDuration) -> String {
    match duration.as_secs() {
        ..10 => format!("{:.1}s", duration.as_secs_f64().max(0.0)),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// `1 job`, `2 jobs`.
pub fn count(number: impl TryInto<u8> + Display + Copy, noun: &str) -> String {
    format!("{number} {noun}{}", if number.try_into().ok() == Some(1) { "" } else { "s" })
}
