//! What a diagnosis means for the settings in a job's manifest.

use serde_json::Value;

use crate::{
    model::{Cause, Diagnosis, PodRole, SettingChange, quantity, text},
    operator::{Dialect, IVY_CACHE, Memory},
};

const MIB: i64 = 1 << 20;

/// What to propose for a setting that a rule names first.
enum Proposal {
    Nothing,
    Set(&'static str),
    /// Twice the number, in the same unit.
    Double,
}

/// The settings that have a default in Spark, or a proposal. Memory is worked out apart.
const SETTINGS: [(&str, Option<&str>, Proposal); 9] = [
    ("spark.driver.cores", Some("1"), Proposal::Nothing),
    ("spark.driver.maxResultSize", Some("1g"), Proposal::Double),
    ("spark.executor.cores", Some("1"), Proposal::Nothing),
    ("spark.jars.ivy", None, Proposal::Set(IVY_CACHE)),
    ("spark.kryoserializer.buffer.max", Some("64m"), Proposal::Double),
    ("spark.network.timeout", Some("120s"), Proposal::Double),
    ("spark.rpc.message.maxSize", Some("128"), Proposal::Double),
    ("spark.sql.autoBroadcastJoinThreshold", Some("10m"), Proposal::Set("-1")),
    ("spark.sql.broadcastTimeout", Some("300"), Proposal::Double),
];

/// Notes what the settings that the advice names are now.
pub fn tell_present_values(diagnosis: &mut Diagnosis, dialect: &dyn Dialect, spec: &Value) {
    let told = diagnosis.settings.iter().map(|key| match present_value(key, dialect, spec) {
        Some(value) => format!("{key} is {}", text::cut(&value, 200)),
        None => format!("{key} is not set"),
    });
    let told = Vec::from_iter(told).join(", and ");
    diagnosis.present_values = (!told.is_empty()).then(|| format!("Now {told}."));
}

/// Changes that may let the job succeed.
pub fn suggestions(
    diagnosis: &Diagnosis,
    dialect: &dyn Dialect,
    spec: &Value,
) -> Vec<SettingChange> {
    let other = || {
        let key = diagnosis.settings.first()?;
        let current = present_value(key, dialect, spec).unwrap_or_default();
        let proposed = match SETTINGS.iter().find(|(name, ..)| name == key)? {
            (.., Proposal::Nothing) => return None,
            (.., Proposal::Set(value)) => (*value).to_owned(),
            (.., Proposal::Double) => doubled(key, &current)?,
        };
        let why = diagnosis.summary.clone();
        (proposed != current).then(|| SettingChange {
            setting: key.clone(),
            current,
            proposed,
            why,
        })
    };
    // A worker's crash is not sure enough of its cause for a retry, but it is for a suggestion.
    let cause = match &diagnosis.cause {
        Cause::PythonWorkerCrashed => Cause::OutOfMemory,
        cause => cause.clone(),
    };
    let memory = more_memory(&Diagnosis { cause, ..diagnosis.clone() }, dialect, spec, i64::MAX);
    Vec::from_iter(memory.or_else(other))
}

/// Half as much again, and at least 512 MiB more, of the kind of memory that ran out, as far as a
/// pod stays within `most_bytes`.
pub fn more_memory(
    diagnosis: &Diagnosis,
    dialect: &dyn Dialect,
    spec: &Value,
    most_bytes: i64,
) -> Option<SettingChange> {
    let role = diagnosis.role?;
    let memory = |spec: &Value| memory_of(role, dialect, spec);
    let (name, current) = match diagnosis.cause {
        Cause::HeapExhausted => ("memory", memory(spec).heap),
        Cause::OutOfMemory => ("memoryOverhead", memory(spec).overhead),
        _ => return None,
    };
    let setting = format!("spark.{}.{name}", role.name());
    // An overhead that is not set grows with the heap, so only a trial shows what a pod comes to.
    let fits = |mebibytes: i64| {
        let mut trial = spec.clone();
        dialect.set_property(&mut trial, &setting, &format!("{mebibytes}m"));
        memory(&trial).total <= most_bytes
    };
    let (mut fitting, mut too_much) =
        (current / MIB, (current + (current / 2).max(512 * MIB)) / MIB + 1);
    while too_much - fitting > 1 {
        let middle = fitting.midpoint(too_much);
        if fits(middle) { fitting = middle } else { too_much = middle }
    }
    (fitting > current / MIB).then(|| SettingChange {
        setting,
        current: quantity::spell_for_spark(current),
        proposed: quantity::spell_for_spark(fitting * MIB),
        why: diagnosis.summary.clone(),
    })
}

fn memory_of(role: PodRole, dialect: &dyn Dialect, spec: &Value) -> Memory {
    *dialect.footprint(spec, &dialect.effective_conf(spec)).memory.of(role)
}

fn present_value(key: &str, dialect: &dyn Dialect, spec: &Value) -> Option<String> {
    let own = dialect.effective_conf(spec).get(key).map(str::to_owned);
    own.or_else(|| match Vec::from_iter(key.split('.'))[..] {
        ["spark", role, name @ ("memory" | "memoryOverhead")] => {
            let memory = memory_of(PodRole::named(role)?, dialect, spec);
            let bytes = if name == "memory" { memory.heap } else { memory.overhead };
            Some(quantity::spell_for_spark(bytes))
        }
        _ => SETTINGS.iter().find(|(name, ..)| *name == key)?.1.map(str::to_owned),
    })
}

fn doubled(key: &str, value: &str) -> Option<String> {
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = value.strip_suffix(unit)?.parse::<i64>().ok().filter(|number| *number > 0)?;
    let twice = format!("{}{unit}", number.checked_mul(2)?);
    // Spark takes less than 2 GiB for these two.
    let is_capped = key.contains("kryo") || key.contains("rpc");
    (!is_capped || quantity::spark_bytes(&twice)? < 2048 * MIB).then_some(twice)
}
