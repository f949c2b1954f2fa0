//! Stored templates, in both directions.

use prost::Message;

use super::fields::{Fields, timestamp};
use crate::{
    client::to_value,
    model::{self, Faults, Parameter, ParameterType, Template, limits},
    proto,
};

const TYPES: [(ParameterType, proto::ParameterType); 8] = [
    (ParameterType::Any, proto::ParameterType::Unspecified),
    (ParameterType::String, proto::ParameterType::String),
    (ParameterType::Integer, proto::ParameterType::Integer),
    (ParameterType::Number, proto::ParameterType::Number),
    (ParameterType::Boolean, proto::ParameterType::Boolean),
    (ParameterType::Date, proto::ParameterType::Date),
    (ParameterType::List, proto::ParameterType::List),
    (ParameterType::Map, proto::ParameterType::Map),
];
const MOST_PARAMETERS: usize = 256;

pub fn template_name(name: &str) -> Result<&str, Faults> {
    let mut fields = Fields::default();
    if fields.identifier("name", name).is_none() {
        fields.faults.add("name", "is required");
    } else if name.contains('@') {
        fields.faults.add("name", "cannot have a version here, since this concerns all of them; leave out the @ and what follows");
    }
    fields.faults.or(name)
}

/// The next version of a template, but for its number, its creator and its default owners.
pub fn new_template(given: Option<proto::Template>) -> Result<Template, Faults> {
    let given = given.ok_or_else(|| Faults::one("template", "is required"))?;
    let mut fields = Fields::default();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    if !(1..=128).contains(&given.name.len()) || !given.name.chars().all(is_plain) {
        fields
            .faults
            .add("name", "takes 1 to 128 letters, digits, dots, dashes, underscores and slashes");
    }
    let text = fields.text("text", &given.text, limits::TEMPLATE_BYTES);
    let declared: usize = given.parameters.iter().map(Message::encoded_len).sum();
    if given.parameters.len() > MOST_PARAMETERS || declared > limits::PARAMETER_BYTES {
        return Err(Faults::one(
            "template.parameters",
            "are beyond the limit of 256 parameters or 256 KiB",
        ));
    }
    if given.owners.len() > limits::OWNERS {
        return Err(Faults::one("template.owners", "are more than the limit of 64"));
    }
    let parameters = given.parameters.iter().enumerate();
    let template = Template {
        parameters: parameters
            .map(|(index, given)| parameter(&format!("parameters[{index}]"), given, &mut fields))
            .collect(),
        version: 0,
        description: fields
            .text("description", &given.description, limits::STATUS_MESSAGE_BYTES)
            .unwrap_or_default(),
        text: fields.faults.check("text", text.ok_or("is required".to_owned())).unwrap_or_default(),
        owners: given
            .owners
            .iter()
            .filter_map(|owner| fields.identifier("owners", owner))
            .collect(),
        name: given.name,
        creator: String::new(),
        create_time: model::now(),
    };
    fields.faults.within("template").or(template)
}

fn parameter(field: &str, given: &proto::Parameter, fields: &mut Fields) -> Parameter {
    let field = |name| format!("{field}.{name}");
    let known =
        TYPES.iter().find(|(_, number)| *number as i32 == given.r#type).map(|(own, _)| *own);
    if given.minimum.iter().chain(&given.maximum).any(|bound| !bound.is_finite()) {
        fields
            .faults
            .add(field("minimum"), "a bound must be a finite number; leave it out for none");
    }
    Parameter {
        name: fields.identifier(&field("name"), &given.name).unwrap_or_default(),
        parameter_type: fields
            .faults
            .check(&field("type"), known.ok_or("is unknown".to_owned()))
            .unwrap_or(ParameterType::Any),
        description: fields
            .text(&field("description"), &given.description, limits::STATUS_MESSAGE_BYTES)
            .unwrap_or_default(),
        default: given
            .default_value
            .as_ref()
            .map(|value| fields.value(&field("default_value"), value)),
        allowed_values: given
            .allowed_values
            .iter()
            .map(|value| fields.value(&field("allowed_values"), value))
            .collect(),
        pattern: fields.identifier(&field("pattern"), &given.pattern),
        minimum: given.minimum,
        maximum: given.maximum,
        secret: given.secret,
    }
}

pub fn template(template: Template) -> proto::Template {
    let parameter = |parameter: Parameter| proto::Parameter {
        name: parameter.name,
        r#type: TYPES
            .iter()
            .find(|(own, _)| *own == parameter.parameter_type)
            .map_or(0, |(_, number)| *number as i32),
        description: parameter.description,
        default_value: parameter.default.map(to_value),
        allowed_values: parameter.allowed_values.into_iter().map(to_value).collect(),
        pattern: parameter.pattern.unwrap_or_default(),
        minimum: parameter.minimum,
        maximum: parameter.maximum,
        secret: parameter.secret,
    };
    proto::Template {
        name: template.name,
        version: template.version,
        description: template.description,
        text: template.text,
        parameters: template.parameters.into_iter().map(parameter).collect(),
        creator: template.creator,
        create_time: Some(timestamp(template.create_time)),
        owners: template.owners,
    }
}
