//! The form that is made from a template's parameters, and what becomes of it when it is sent.

use std::collections::BTreeMap;

use axum::{Form, extract::Path};
use http::StatusCode;
use jiff::{civil::Date, tz::TimeZone};
use serde_json::{Map, Value, json};

use super::{
    page::{Answer, Fields, Visit, go_to},
    templates,
    views::as_yaml,
};
use crate::{
    api::convert,
    model::{Faults, Parameter, ParameterType, Role, Template},
    proto::{self, job_spec::Source},
    service::{self, Error, SubmitRequest},
};

/// Each field of the form is named as the field of the request is, so a fault finds its place.
const PARAMETERS: &str = "spec.parameters_json";
const TARGET: &str = "spec.target";
const DATE: &str = "spec.logical_time";

/// What has been entered, and what has come of it.
#[derive(Default)]
pub struct Filled {
    fields: Fields,
    faults: Faults,
    preview: Option<Value>,
}

pub async fn send(visit: Visit, Path(name): Path<String>, Form(fields): Form<Fields>) -> Answer {
    let (Visit { service, caller, .. }, template) = (&visit, templates::find(&visit, &name).await?);
    let outcome = match request(&template, &fields) {
        Ok(request) if fields.get("action") == "submit" => {
            match service.submit_job(caller, request).await {
                Ok(submitted) => return go_to("jobs", submitted.job.job.id),
                Err(error) => Err(error),
            }
        }
        Ok(request) => service.render_job(caller, request, false).await,
        Err(error) => Err(error),
    };
    // Whatever has gone wrong, the form comes back as it was filled in.
    let (faults, preview) = match outcome {
        Ok(rendered) => {
            let manifest = rendered.documents.manifest.parse().ok().as_ref().map(as_yaml);
            let preview = json!({"manifest": manifest, "warnings": rendered.documents.warnings, "target": rendered.target});
            (Faults::default(), Some(preview))
        }
        Err(Error::Invalid(faults) | Error::Denied(faults)) => (faults, None),
        Err(error) => (Faults::one("", tonic::Status::from(error).message()), None),
    };
    let status = if preview.is_some() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    let mut page =
        templates::page_of(&visit, &template, &Filled { fields, faults, preview }).await?;
    *page.status_mut() = status;
    Ok(page)
}

fn request(template: &Template, fields: &Fields) -> service::Result<SubmitRequest> {
    let entered = |parameter: &Parameter| {
        let text = fields.given(&field_of(parameter))?;
        // A choice keeps the type that it was declared with.
        let choice = parameter.allowed_values.iter().find(|allowed| spell(allowed) == text);
        Some((parameter.name.clone(), choice.cloned().unwrap_or(text.into())))
    };
    let parameters_json = match template.parameters.as_slice() {
        [] => fields.get(PARAMETERS).trim().to_owned(),
        declared => Value::from(Map::from_iter(declared.iter().filter_map(entered))).to_string(),
    };
    let midnight = |day: &str| TimeZone::UTC.to_timestamp(day.parse::<Date>()?.into());
    let logical_time = fields.given(DATE).map(midnight).transpose();
    let logical_time = logical_time
        .map_err(|_| Error::invalid(DATE, "is not a date; write it like 2024-02-01"))?;
    let spec = proto::JobSpec {
        source: Some(Source::Template(proto::TemplateRef {
            name: template.name.clone(),
            version: template.version,
        })),
        parameters_json,
        target: fields.get(TARGET).to_owned(),
        logical_time: logical_time.map(convert::timestamp),
        ..proto::JobSpec::default()
    };
    Ok(convert::submit_request(
        String::new(),
        proto::SubmitJobRequest { spec: Some(spec), request_id: fields.request_id() },
    ))
}

/// What the view needs to draw the form.
pub fn content(visit: &Visit, template: &Template, filled: &Filled) -> Value {
    let mut inputs = Vec::from_iter(template.parameters.iter().map(input_for));
    if inputs.is_empty() {
        let help = "This template declares none. Give any that it uses as a JSON object.";
        inputs.push(
            json!({"field": PARAMETERS, "label": "Parameters", "kind": "lines", "help": help}),
        );
    }
    let mut targets = visit.targets();
    targets.retain(|target| visit.caller.is(Role::Submitter, target));
    inputs.push(json!({"field": TARGET, "label": "Target", "kind": "choice", "choices": targets}));
    let help = "The day behind ds and ts, in UTC. Without one, it is the time of submission.";
    inputs.push(json!({"field": DATE, "label": "Logical date", "kind": "date", "help": help}));

    let (mut beside, mut above) = (BTreeMap::<&str, Vec<String>>::new(), Vec::new());
    for fault in &filled.faults.0 {
        if inputs.iter().any(|input| input["field"] == fault.field) {
            beside.entry(&fault.field).or_default().push(fault.description());
        } else {
            above.push(fault.to_string());
        }
    }
    json!({"inputs": inputs, "entered": filled.fields, "errors": beside, "other_errors": above, "preview": filled.preview})
}

fn input_for(parameter: &Parameter) -> Value {
    let mut choices = Vec::from_iter(parameter.allowed_values.iter().map(spell));
    if choices.is_empty() && parameter.parameter_type == ParameterType::Boolean {
        choices = vec!["true".to_owned(), "false".to_owned()];
    }
    let kind = match parameter.parameter_type {
        _ if parameter.secret => "password",
        _ if !choices.is_empty() => "choice",
        ParameterType::List | ParameterType::Map => "lines",
        ParameterType::Date => "date",
        _ => "text",
    };
    json!({
        "field": field_of(parameter),
        "label": parameter.name,
        "kind": kind,
        "choices": choices,
        "help": parameter.description,
        "is_required": parameter.default.is_none(),
        "default": parameter.default.as_ref().filter(|value| !value.is_null()).map(spell),
        "rules": parameter,
    })
}

fn field_of(parameter: &Parameter) -> String {
    format!("spec.parameters.{}", parameter.name)
}

fn spell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
