//! A spec's parameters, which come as a Struct or as JSON. The two forms of the same values make
//! the same request.

use prost::Message;
use serde_json::{Map, Value};

use super::fields::Fields;
use crate::{client::to_struct, model::limits, proto::JobSpec};

const JSON_FIELD: &str = "parameters_json";

pub fn read(spec: &JobSpec, fields: &mut Fields) -> Map<String, Value> {
    if spec.parameters_json.is_empty() {
        let given = spec.parameters.as_ref();
        let given = given.map(|given| fields.object("parameters", given, limits::PARAMETER_BYTES));
        return given.unwrap_or_default();
    }
    let Some(parameters) = fields.faults.check(JSON_FIELD, parse(&spec.parameters_json)) else {
        return Map::new();
    };
    let as_struct = to_struct(parameters.clone().into());
    // A job's spec shows both forms, so what holds for a Struct must hold here too.
    fields.object(JSON_FIELD, &as_struct, usize::MAX);
    if spec.parameters.as_ref().is_some_and(|given| *given != as_struct) {
        fields.faults.add("parameters", "differ from parameters_json; set only one of the two");
    }
    parameters
}

fn parse(json: &str) -> Result<Map<String, Value>, String> {
    if json.len() > limits::PARAMETER_BYTES {
        return Err("is larger than the limit of 256 KiB; pass large data in a file".to_owned());
    }
    let parameters: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
        format!("is not a JSON object; see line {}, column {}", error.line(), error.column())
    })?;
    if parameters.values().any(has_lost_digits) {
        return Err("holds a number beyond 64 bits, which would lose digits; send it as a string"
            .to_owned());
    }
    Ok(parameters)
}

/// A whole number that does not fit is read as a float.
fn has_lost_digits(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().map(f64::abs) >= Some(2_f64.powi(63))
        }
        Value::Array(items) => items.iter().any(has_lost_digits),
        Value::Object(map) => map.values().any(has_lost_digits),
        _ => false,
    }
}

/// Gives a spec that has its parameters as JSON the Struct as well.
pub fn with_both_forms(mut spec: JobSpec) -> JobSpec {
    spec.parameters = json_as_struct(&spec).or(spec.parameters);
    spec
}

/// The bytes that a request id is tied to, if they are not the spec's own.
pub fn encode_as_struct(spec: &JobSpec) -> Option<Vec<u8>> {
    let parameters = Some(json_as_struct(spec)?);
    Some(JobSpec { parameters, parameters_json: String::new(), ..spec.clone() }.encode_to_vec())
}

fn json_as_struct(spec: &JobSpec) -> Option<prost_types::Struct> {
    let json = Some(&spec.parameters_json).filter(|json| !json.is_empty())?;
    Some(to_struct(parse(json).ok()?.into()))
}
