//! The names that a template can read: Airflow's, with the job's parameters over them.

use std::sync::Arc;

use jiff::{Timestamp, ToSpan};
use minijinja::{
    Error, Value, context,
    value::{Object, Rest, Serde, ValueKind, ValueOrKwargs},
};

use super::{
    datetime::DateTime,
    errors::{ASK_AIRFLOW, invalid},
    macros,
};

#[derive(Debug)]
pub struct Context {
    parameters: Value,
    /// Stands in for the DAG's and the task's id.
    job_name: String,
    logical_time: Timestamp,
    interval_end: Option<Timestamp>,
}

impl Context {
    pub fn new(
        parameters: &serde_json::Value,
        job_name: &str,
        logical_time: Timestamp,
        interval_end: Option<Timestamp>,
    ) -> Self {
        let parameters = Value::from(Serde(parameters));
        Self { parameters, job_name: job_name.to_owned(), logical_time, interval_end }
    }

    pub fn is_built_in(name: &str) -> bool {
        let time = Timestamp::UNIX_EPOCH;
        Self::new(&serde_json::json!({}), "", time, Some(time)).built_in(name).is_some()
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        let names: &[&str] = match name {
            "ti" | "task_instance" => &["task_instance", "ti"],
            _ => &[name],
        };
        let given = names.iter().filter_map(|name| self.parameters.get_attr(name).ok());
        self.built_in(name).into_iter().chain(given.filter(|v| !v.is_undefined())).reduce(merge)
    }

    fn built_in(&self, name: &str) -> Option<Value> {
        let logical = || Some(DateTime::utc(self.logical_time));
        let days_on = |days: i64| self.logical_time.checked_add((24 * days).hours()).ok();
        let end = || self.interval_end.map(DateTime::utc);
        let field = |name: &str, key: &str| self.lookup(name)?.get_attr(key).ok();
        Some(match name {
            "ds" | "ds_nodash" | "ts" | "ts_nodash" | "ts_nodash_with_tz" => {
                logical()?.stamp(name).into()
            }
            "yesterday_ds" | "yesterday_ds_nodash" | "tomorrow_ds" | "tomorrow_ds_nodash" => {
                let (day, form) = name.split_once('_')?;
                DateTime::utc(days_on(if day == "yesterday" { -1 } else { 1 })?).stamp(form).into()
            }
            "next_ds" | "next_ds_nodash" => end()?.stamp(name.strip_prefix("next_")?).into(),
            "logical_date" | "execution_date" | "data_interval_start" => {
                Value::from_object(logical()?)
            }
            "data_interval_end" | "next_execution_date" => Value::from_object(end()?),
            "run_id" => format!("scheduled__{}", logical()?.stamp("ts")).into(),
            "try_number" => 1.into(),
            "params" => self.parameters.clone(),
            "dag" => context!(dag_id => self.job_name.clone()),
            "task" => context!(task_id => self.job_name.clone(), dag_id => field("dag", "dag_id")?),
            "dag_run" => context! {
                conf => self.parameters.clone(),
                dag_id => field("dag", "dag_id")?,
                run_id => self.lookup("run_id")?,
                logical_date => Value::from_object(logical()?),
                execution_date => Value::from_object(logical()?),
                run_after => Value::from_object(logical()?),
                data_interval_start => Value::from_object(logical()?),
                data_interval_end => end().map_or(Value::UNDEFINED, Value::from_object),
            },
            "ti" | "task_instance" => context! {
                dag_id => field("dag", "dag_id")?,
                task_id => field("task", "task_id")?,
                run_id => self.lookup("run_id")?,
                try_number => self.lookup("try_number")?,
                map_index => -1,
                xcom_pull => Value::from_function(xcom_pull),
            },
            "task_instance_key_str" => {
                let (dag, task) = (field("dag", "dag_id")?, field("task", "task_id")?);
                format!("{dag}__{task}__{}", logical()?.stamp("ds_nodash")).into()
            }
            "var" => context!(value => context!(), json => context!()),
            "macros" => macros::all(),
            // Spark and the Apache operator fill these in themselves.
            "APP_ID" | "EXECUTOR_ID" | "SPARK_VERSION" => format!("{{{{{name}}}}}").into(),
            _ => return None,
        })
    }
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.lookup(key.as_str()?)
    }
}

fn xcom_pull(_: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    Err(invalid(format!("xcom_pull: {ASK_AIRFLOW}")))
}

/// A map merges over a map, at every depth. Anything else replaces.
fn merge(under: Value, over: Value) -> Value {
    if under.kind() != ValueKind::Map || over.kind() != ValueKind::Map {
        return over;
    }
    let pairs =
        |map: &Value| map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten();
    let merged = pairs(&over).map(|(key, value)| {
        let below = under.get_item(&key).unwrap_or_default();
        (key, merge(below, value))
    });
    Value::from_pairs(pairs(&under).chain(merged))
}
