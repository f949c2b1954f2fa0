//! An application, which describes a job without a manifest, from its request.

use std::collections::BTreeMap;

use prost::Message;

use super::fields::Fields;
use crate::{
    model::{Application, Faults, PerRole, PodSize, limits, quantity, sql, text},
    proto,
};

pub fn read(given: &proto::Application, fields: &mut Fields) -> Application {
    if given.encoded_len() > limits::TEMPLATE_BYTES {
        fields.faults.add("", "is larger than the limit of 256 KiB; pass large data in a file");
        return Application::default();
    }
    if given.main_file.is_empty() && given.sql.is_empty() {
        fields
            .faults
            .add("main_file", "is required: the jar, Python or R file to run, unless sql is given");
    }
    let lists = [
        ("main_file", std::slice::from_ref(&given.main_file)),
        ("jars", &given.jars),
        ("py_files", &given.py_files),
        ("files", &given.files),
        ("archives", &given.archives),
        ("packages", &given.packages),
    ];
    for (field, _) in lists.iter().filter(|(_, items)| items.iter().any(|item| item.contains(',')))
    {
        fields
            .faults
            .add(*field, "holds a comma, at which Spark would split it; give one file per item");
    }
    for (field, variables) in [("env", &given.env), ("secret_env", &given.secret_env)] {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        for name in variables.keys().filter(|name| !is_name(name)) {
            fields.faults.add(
                field,
                format!(
                    "{} is not a variable's name; use letters, digits and _",
                    text::quote(name)
                ),
            );
        }
    }
    let mut secret_env = BTreeMap::new();
    for (variable, reference) in &given.secret_env {
        let is_part = |part: &str| !part.is_empty() && !part.contains(['/', ':', ',']);
        match reference.split_once('/').filter(|(name, key)| is_part(name) && is_part(key)) {
            Some((name, key)) => {
                _ = secret_env.insert(variable.clone(), (name.to_owned(), key.to_owned()))
            }
            None => fields.faults.add(
                format!("secret_env.{}", variable.escape_debug()),
                "must be \"secret-name/key\"",
            ),
        }
    }
    let executors = given.executors.unwrap_or(0);
    if executors < 0 {
        fields.faults.add("executors", "cannot be negative");
    }
    if given.max_executors != 0 && given.max_executors < executors.max(1) {
        fields.faults.add("max_executors", "is below executors; raise it, or leave it out");
    }
    if given.retries < -1 {
        fields.faults.add("retries", "must be zero or more, or -1 for no end");
    }
    Application {
        main_file: given.main_file.clone(),
        sql: statements(given, fields),
        main_class: fields.identifier("main_class", &given.main_class),
        arguments: given.arguments.clone(),
        spark_version: fields.identifier("spark_version", &given.spark_version),
        image: fields.identifier("image", &given.image),
        spark_conf: given.spark_conf.clone(),
        env: given.env.clone(),
        secret_env,
        jars: given.jars.clone(),
        py_files: given.py_files.clone(),
        files: given.files.clone(),
        archives: given.archives.clone(),
        packages: given.packages.clone(),
        sizes: PerRole {
            driver: pod_size("driver", given.driver.clone().unwrap_or_default(), fields),
            executor: pod_size("executor", given.executor.clone().unwrap_or_default(), fields),
        },
        executors: given.executors,
        max_executors: Some(given.max_executors).filter(|most| *most > executors),
        retries: if given.retries < 0 { i32::MAX } else { given.retries },
    }
}

fn statements(given: &proto::Application, fields: &mut Fields) -> Vec<sql::Statement> {
    let Some(text) = fields.text("sql", &given.sql, limits::TEMPLATE_BYTES) else {
        return Vec::new();
    };
    let others = [
        ("main_file", !given.main_file.is_empty()),
        ("main_class", !given.main_class.is_empty()),
        ("arguments", !given.arguments.is_empty()),
    ];
    for (field, _) in others.into_iter().filter(|(_, is_set)| *is_set) {
        fields.faults.add(field, "does not go with sql; leave it out");
    }
    sql::split(&text).unwrap_or_else(|fault| {
        fields.faults.0.extend(Faults::from(fault).within("sql").0);
        Vec::new()
    })
}

fn pod_size(pod: &str, size: proto::PodSize, fields: &mut Fields) -> PodSize {
    if size.cores < 0 {
        fields.faults.add(format!("{pod}.cores"), "cannot be negative");
    }
    let mut memory = |name: &str, amount: String| {
        if !amount.is_empty() && quantity::spark_bytes(&amount).is_none() {
            fields.faults.add(
                format!("{pod}.{name}"),
                "is not an amount of memory; write it like 512m or 4g",
            );
        }
        Some(amount).filter(|amount| !amount.is_empty())
    };
    PodSize {
        cores: Some(size.cores).filter(|cores| *cores > 0),
        memory: memory("memory", size.memory),
        memory_overhead: memory("memory_overhead", size.memory_overhead),
    }
}
