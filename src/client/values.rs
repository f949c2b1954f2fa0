//! Parameters and manifests from JSON.

use prost_types::{ListValue, Struct, Value, value::Kind};
use serde_json::Value as Json;

/// A JSON object as a `Struct`. Anything else gives an empty one.
pub fn to_struct(object: Json) -> Struct {
    let Json::Object(map) = object else { return Struct::default() };
    Struct { fields: map.into_iter().map(|(key, value)| (key, to_value(value))).collect() }
}

/// A whole number that a double cannot hold is sent as text, so that it loses no digits.
pub fn to_value(json: Json) -> Value {
    let kind = match json {
        Json::Null => Kind::NullValue(0),
        Json::Bool(flag) => Kind::BoolValue(flag),
        Json::Number(number) => match number.as_f64() {
            Some(double) if double.abs() < 2_f64.powi(53) => Kind::NumberValue(double),
            _ => Kind::StringValue(number.to_string()),
        },
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => {
            Kind::ListValue(ListValue { values: items.into_iter().map(to_value).collect() })
        }
        object @ Json::Object(_) => Kind::StructValue(to_struct(object)),
    };
    Value { kind: Some(kind) }
}
