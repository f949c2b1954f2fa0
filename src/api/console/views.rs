//! The pages' templates, and the filters that they use. All that they print is escaped.

use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};
use minijinja::{Environment, UndefinedBehavior, value::Serde};
use percent_encoding::utf8_percent_encode;
use prost_reflect::SerializeOptions;
use serde_json::{Value, json};

use super::assets;
use crate::{
    model::{self, Caller, Role, text},
    proto,
    service::{Error, Result, memory},
};

macro_rules! views {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("views/", $name)))),*] };
}

static VIEWS: LazyLock<Environment> = LazyLock::new(|| {
    let mut views = Environment::new();
    // A message leaves out the messages in it that are not set.
    views.set_undefined_behavior(UndefinedBehavior::Chainable);
    views.add_global("assets_version", assets::VERSION.as_str());
    views.add_filter("segment", |name: &str| {
        utf8_percent_encode(name, text::URL_RESERVED).to_string()
    });
    views.add_filter("state", |state: &str| state.trim_start_matches("JOB_STATE_").to_lowercase());
    views.add_filter("number", spell_number);
    views.add_filter("until", time_between);
    for (name, source) in views![
        "base.html",
        "bulk.html",
        "error.html",
        "job.html",
        "job_activity.html",
        "job_log.html",
        "job_outcome.html",
        "jobs.html",
        "overview.html",
        "parts.html",
        "schedule.html",
        "schedules.html",
        "sign_in.html",
        "template.html",
        "template_form.html",
        "templates.html",
        "usage.html"
    ] {
        views.add_template(name, source).expect("a test has parsed each");
    }
    views
});

pub fn render(view: &str, caller: Option<&Caller>, mut content: Value) -> Result<String> {
    content["nonce"] = model::new_secret().into();
    if let Some(caller) = caller {
        content["viewer"] = json!({
            "name": caller.name,
            "has_signed_in": caller.expire_time.is_some(),
            "may_submit": caller.is_somewhere(Role::Submitter),
        });
    }
    let page = VIEWS.get_template(view).and_then(|view| view.render(Serde(content)));
    let page = page.map_err(|error| Error::Internal(Arc::new(error)))?;
    memory::charge(page.len())?;
    Ok(page)
}

/// A message under its fields' own names, with zeros and empty lists spelled out.
pub fn data(message: &impl prost::Name) -> Value {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    proto::to_json_with(message, &options)
}

pub fn data_of_all(messages: &[impl prost::Name]) -> Value {
    messages.iter().map(data).collect()
}

pub fn as_yaml(document: &Value) -> String {
    serde_saphyr::to_string(document).unwrap_or_else(|_| format!("{document:#}"))
}

/// With commas between the thousands.
fn spell_number(number: f64, decimals: Option<usize>) -> String {
    let mut spelled = format!("{number:.*}", decimals.unwrap_or(0));
    let whole_digits = spelled.find('.').unwrap_or(spelled.len());
    for place in (1..whole_digits.saturating_sub(2)).rev().step_by(3) {
        spelled.insert(place, ',');
    }
    spelled
}

/// Without an end, it is the time until now.
fn time_between(start: &str, end: Option<&str>) -> String {
    let end = end.and_then(|end| end.parse().ok()).unwrap_or_else(model::now);
    start.parse().map(|start: Timestamp| spell_span(end.duration_since(start))).unwrap_or_default()
}

/// In its two largest units.
fn spell_span(span: SignedDuration) -> String {
    let seconds = span.as_secs().max(0);
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        0 => "<1s".to_owned(),
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86_400 => format!("{hours}h {}m", minutes % 60),
        86_400.. => format!("{}d {}h", hours / 24, hours % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_spans_are_spelled_for_people() {
        let numbers = [(0.0, 0), (999.0, 0), (1000.0, 0), (123_456.789, 2), (1_234_567.0, 1)];
        assert_eq!(
            numbers.map(|(number, decimals)| spell_number(number, Some(decimals))),
            ["0", "999", "1,000", "123,456.79", "1,234,567.0"]
        );
        assert_eq!(
            [-5, 59, 60, 3725, 90_000]
                .map(|seconds| spell_span(SignedDuration::from_secs(seconds))),
            ["<1s", "59s", "1m 0s", "1h 2m", "1d 1h"]
        );
    }

    #[test]
    fn no_view_turns_escaping_off() {
        for (name, view) in VIEWS.templates() {
            let source = view.source();
            assert!(
                name.ends_with(".html")
                    && !source.contains("safe")
                    && !source.contains("autoescape"),
                "{name}"
            );
        }
    }
}
