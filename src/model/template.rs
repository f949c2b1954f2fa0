//! Stored templates, and the rules that their parameters follow.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Faults, did_you_mean, pattern, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TemplateRef {
    pub name: String,
    pub version: i32,
}

/// One version of a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    pub version: i32,
    pub description: String,
    pub text: String,
    pub parameters: Vec<Parameter>,
    pub owners: Vec<String>,
    pub creator: String,
    pub create_time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub parameter_type: ParameterType,
    pub description: String,
    /// Null is a default too, so its absence is stored as absence.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub default: Option<Value>,
    pub allowed_values: Vec<Value>,
    pub pattern: Option<String>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    #[serde(default)]
    pub secret: bool,
}

fn present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParameterType {
    Any,
    String,
    Integer,
    Number,
    Boolean,
    Date,
    List,
    Map,
}

impl Template {
    pub fn reference(&self) -> TemplateRef {
        TemplateRef { name: self.name.clone(), version: self.version }
    }

    /// The length of its text and of its parameters' values.
    pub fn size(&self) -> usize {
        self.text.len() + self.declared_values().map(|value| value.len()).sum::<usize>()
    }

    /// Each default and each allowed value, as JSON.
    pub fn declared_values(&self) -> impl Iterator<Item = String> {
        let values =
            self.parameters.iter().flat_map(|each| each.default.iter().chain(&each.allowed_values));
        values.map(Value::to_string)
    }

    /// Whether storing this as a new version after `other` would change nothing.
    pub fn repeats(&self, other: &Self) -> bool {
        (&self.description, &self.text, &self.parameters, &self.owners)
            == (&other.description, &other.text, &other.parameters, &other.owners)
    }

    /// Checks the declarations against themselves.
    pub fn check_parameters(&self) -> Faults {
        let mut faults = Faults::default();
        let mut names = std::collections::HashSet::new();
        for (index, parameter) in self.parameters.iter().enumerate() {
            let field = |name: &str| format!("parameters[{index}].{name}");
            let mut letters = parameter.name.chars();
            if !letters.next().is_some_and(|c| c.is_ascii_alphabetic() || c == '_')
                || !letters.all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                faults
                    .add(field("name"), "use letters, digits and _, and do not begin with a digit");
            } else if !names.insert(&parameter.name) {
                faults.add(field("name"), format!("{} is declared twice", parameter.name));
            }
            if parameter.minimum.zip(parameter.maximum).is_some_and(|(min, max)| min > max) {
                faults.add(field("minimum"), "is above the maximum, so no value can pass");
            }
            // Every submitter can read a template.
            let has_values = parameter.default.as_ref().is_some_and(|value| !value.is_null())
                || !parameter.allowed_values.is_empty();
            if parameter.secret && has_values {
                let message = "a secret can have no default and no allowed values; remove them";
                faults.add(field("secret"), message);
                continue;
            }
            let usable = parameter.pattern.as_deref().map_or(Ok(()), pattern::check);
            if faults.check(&field("pattern"), usable).is_none() {
                continue;
            }
            for allowed in &parameter.allowed_values {
                faults.check(&field("allowed_values"), parameter.parameter_type.convert(allowed));
            }
            if let Some(default) = parameter.default.as_ref().filter(|value| !value.is_null()) {
                faults.check(&field("default_value"), parameter.accept(default));
            }
        }
        faults
    }

    /// Types and checks a job's parameters, and adds the defaults.
    pub fn bind(&self, given: &Map<String, Value>) -> Result<Map<String, Value>, Faults> {
        if self.parameters.is_empty() {
            return Ok(given.clone());
        }
        let mut faults = Faults::default();
        let declared = || self.parameters.iter().map(|parameter| parameter.name.as_str());
        for name in given.keys().filter(|name| !declared().any(|known| known == *name)).take(5) {
            let advice = did_you_mean(name, declared())
                .unwrap_or_else(|| format!("it takes {}", Vec::from_iter(declared()).join(", ")));
            faults.add(name, format!("template {} has no such parameter; {advice}", self.name));
        }
        let mut bound = Map::new();
        for parameter in &self.parameters {
            let given = given.get(&parameter.name).filter(|value| !value.is_null());
            let value = match given.or(parameter.default.as_ref()) {
                Some(Value::Null) => Ok(Value::Null),
                Some(value) => parameter.accept(value),
                None => Err(format!("template {} requires it; pass a value", self.name)),
            };
            bound.extend(faults.check(&parameter.name, value).map(|v| (parameter.name.clone(), v)));
        }
        faults.within("spec.parameters").or(bound)
    }
}

impl Parameter {
    fn accept(&self, value: &Value) -> Result<Value, String> {
        let value = self.parameter_type.convert(value).map_err(|problem| match self.secret {
            true => "does not have the declared type".to_owned(),
            false => problem,
        })?;
        let is_value = |other| self.parameter_type.convert(other).is_ok_and(|other| other == value);
        if !self.allowed_values.is_empty() && !self.allowed_values.iter().any(is_value) {
            return Err(format!("must be one of {}", Value::from(self.allowed_values.clone())));
        }
        if let (Some(pattern), Value::String(text)) = (&self.pattern, &value)
            && !pattern::matches(pattern, text)?
        {
            return Err(format!("must match {pattern}"));
        }
        match (value.as_f64(), self.minimum, self.maximum) {
            (Some(number), Some(min), _) if number < min => Err(format!("must be at least {min}")),
            (Some(number), _, Some(max)) if number > max => Err(format!("must be at most {max}")),
            _ => Ok(value),
        }
    }
}

impl ParameterType {
    /// Gives the value in this type, if it has the type or is a string that spells it.
    fn convert(self, value: &Value) -> Result<Value, String> {
        let spelled = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let parsed = spelled.as_ref().unwrap_or(value);
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (converted, wanted) = match self {
            Self::Any => return Ok(value.clone()),
            Self::String => {
                let scalar = !value.is_array() && !value.is_object();
                (scalar.then(|| text.clone().into()), "a string")
            }
            Self::Integer => {
                let digits = text.strip_suffix(".0").filter(|_| value.is_number()).unwrap_or(&text);
                (digits.parse::<i64>().ok().map(Value::from), "an integer")
            }
            Self::Number => (parsed.is_number().then(|| parsed.clone()), "a number"),
            Self::Boolean => {
                (text.to_lowercase().parse::<bool>().ok().map(Value::from), "true or false")
            }
            Self::Date => {
                let date = jiff::civil::Date::strptime("%Y-%m-%d", &text).ok();
                (date.map(|date| date.to_string().into()), "a date such as 2024-02-29")
            }
            Self::List => (parsed.is_array().then(|| parsed.clone()), "a list"),
            Self::Map => (parsed.is_object().then(|| parsed.clone()), "a map"),
        };
        converted.ok_or_else(|| format!("{} is not {wanted}", text::quote(&text)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A template with one parameter, `p`, which has these fields.
    fn declaring(fields: &str) -> Template {
        let mut parameter = json!({"name": "p", "description": "", "allowed_values": []});
        let fields: Map<String, Value> = serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap();
        parameter.as_object_mut().unwrap().extend(fields);
        let template = json!({
            "name": "t", "version": 1, "description": "", "text": "", "parameters": [parameter],
            "owners": [], "creator": "", "create_time": "2024-02-29T00:00:00Z",
        });
        serde_json::from_value(template).unwrap()
    }

    #[test]
    fn a_value_is_typed_and_held_to_its_declaration() {
        let table = [
            ("type: string", json!(7), r#""7""#),
            ("type: string", json!([7]), r#""[7]" is not a string"#),
            ("type: integer", json!("7"), "7"),
            ("type: integer", json!(1.5), r#""1.5" is not an integer"#),
            ("type: integer, secret: true", json!("hunter2"), "does not have the declared type"),
            ("type: boolean", json!("True"), "true"),
            ("type: date", json!("2023-02-29"), r#""2023-02-29" is not a date such as 2024-02-29"#),
            ("type: list", json!("[1]"), "[1]"),
            ("type: number, minimum: 1, maximum: 2", json!(1), "1"),
            ("type: number, minimum: 1, maximum: 2", json!(2), "2"),
            ("type: number, minimum: 1, maximum: 2", json!(0.5), "must be at least 1"),
            ("type: number, minimum: 1, maximum: 2", json!(2.5), "must be at most 2"),
            ("type: integer, allowed_values: ['1', 2]", json!(1), "1"),
            ("type: integer, allowed_values: [1, 2]", json!(3), "must be one of [1,2]"),
            ("type: string, pattern: a+", json!("ab"), "must match a+"),
            ("type: string, default: a", json!(null), r#""a""#),
            ("type: string, default: null", json!(null), "null"),
            ("type: string", json!(null), "template t requires it; pass a value"),
        ];
        for (declaration, value, expected) in table {
            let found =
                match declaring(declaration).bind(&Map::from_iter([("p".to_owned(), value)])) {
                    Ok(bound) => bound["p"].to_string(),
                    Err(mut faults) => faults.0.remove(0).message,
                };
            assert_eq!(found, expected, "{declaration}");
        }
    }

    #[test]
    fn a_declaration_that_no_value_could_meet_names_its_field() {
        let table = [
            ("type: any, name: _a1", ""),
            ("type: any, name: 1a", "parameters[0].name"),
            ("type: any, name: a-b", "parameters[0].name"),
            ("type: number, minimum: 1, maximum: 1", ""),
            ("type: number, minimum: 2, maximum: 1", "parameters[0].minimum"),
            ("type: string, pattern: '('", "parameters[0].pattern"),
            ("type: integer, allowed_values: [a]", "parameters[0].allowed_values"),
            ("type: string, secret: true, default: null", ""),
            ("type: string, secret: true, default: a", "parameters[0].secret"),
            ("type: string, secret: true, allowed_values: [a]", "parameters[0].secret"),
            ("type: integer, default: a", "parameters[0].default_value"),
        ];
        for (declaration, field) in table {
            let faults = declaring(declaration).check_parameters();
            assert_eq!(
                String::from_iter(faults.0.into_iter().map(|fault| fault.field)),
                field,
                "{declaration}"
            );
        }
    }
}
