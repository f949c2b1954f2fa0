//! How much a job can hold, from its properties.

use super::{Conf, memory_key, overhead_key, role_key};
use crate::{
    model::{PerRole, PodRole, Size, quantity},
    operator::size::Companions,
};

const MIB: i64 = 1 << 20;

/// What a job takes from its target's limits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub size: Size,
    /// Dynamic allocation has no maximum, so the job can outgrow `size`.
    pub unbounded: bool,
    /// A property that the size depends on, and that cannot be read here as Spark will read it.
    pub unknown_property: Option<String>,
    pub memory: PerRole<Memory>,
}

/// What the container that runs Spark is given, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub heap: i64,
    pub overhead: i64,
    /// With Python's own share and the off-heap memory.
    pub total: i64,
}

impl Conf {
    /// The driver and the most executors that the application can have, sized as Spark sizes pods.
    pub fn footprint(
        &self,
        runs_on_jvm: bool,
        companions: impl Fn(PodRole) -> Companions,
    ) -> Footprint {
        let count = |key: &str| self.get(key)?.trim().parse::<i64>().ok().filter(|n| *n >= 0);
        let dynamic = |name: &str| count(&format!("spark.dynamicAllocation.{name}Executors"));
        let instances = count("spark.executor.instances");
        let is_dynamic = self.is_true("spark.dynamicAllocation.enabled");
        let executors = if is_dynamic {
            instances.max(dynamic("min")).max(dynamic("initial")).max(dynamic("max")).unwrap_or(0)
        } else {
            instances.unwrap_or(2)
        };
        let memory = PerRole {
            driver: self.memory(PodRole::Driver, runs_on_jvm),
            executor: self.memory(PodRole::Executor, runs_on_jvm),
        };
        let pod = |role| {
            companions(role).around(Size {
                millicores: self.millicores(role),
                memory_bytes: memory.of(role).total,
            })
        };
        let unknown =
            self.iter().find(|(key, value)| bears_on_size(key) && !is_readable(key, value));
        Footprint {
            size: pod(PodRole::Driver).plus(executors, pod(PodRole::Executor)),
            unbounded: is_dynamic && dynamic("max").is_none(),
            unknown_property: unknown.map(|(key, _)| key.to_owned()),
            memory,
        }
    }

    fn millicores(&self, role: PodRole) -> i64 {
        self.requested_cores(role).and_then(quantity::millicores).unwrap_or(1000)
    }

    fn memory(&self, role: PodRole, runs_on_jvm: bool) -> Memory {
        let bytes = |key: &str| quantity::spark_bytes(self.get(key)?);
        let heap = bytes(memory_key(role)).unwrap_or(1024 * MIB);
        let factor = self
            .get(role_key!(role, "spark", "memoryOverheadFactor"))
            .or(self.get("spark.kubernetes.memoryOverheadFactor"))
            .and_then(|factor| factor.trim().parse::<f64>().ok())
            .unwrap_or(if runs_on_jvm { 0.1 } else { 0.4 });
        let least = bytes(role_key!(role, "spark", "minMemoryOverhead")).unwrap_or(384 * MIB);
        let by_factor = (((heap / MIB) as f64 * factor) as i64).saturating_mul(MIB).max(least);
        let overhead = bytes(overhead_key(role)).unwrap_or(by_factor);
        let mut parts = vec![heap, overhead];
        if role == PodRole::Executor {
            let off_heap = self.get("spark.memory.offHeap.size");
            parts.extend(bytes("spark.executor.pyspark.memory").filter(|_| !runs_on_jvm));
            let off_heap = off_heap.and_then(quantity::spark_off_heap_bytes);
            parts.extend(off_heap.filter(|_| self.is_true("spark.memory.offHeap.enabled")));
        }
        Memory { heap, overhead, total: parts.into_iter().fold(0, i64::saturating_add) }
    }

    fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }
}

fn bears_on_size(key: &str) -> bool {
    match Vec::from_iter(key.split('.'))[..] {
        ["spark", "driver" | "executor", .., last] => {
            matches!(last, "cores" | "instances" | "minMemoryOverhead")
                || matches!(last, "memory" | "memoryOverhead" | "memoryOverheadFactor")
        }
        ["spark", "dynamicAllocation", name] => name == "enabled" || name.ends_with("Executors"),
        ["spark", "kubernetes", _, "request", "cores"]
        | ["spark", "kubernetes", "memoryOverheadFactor"]
        | ["spark", "memory", "offHeap", _] => true,
        _ => false,
    }
}

/// Spark fills in `${…}` only later, and Java reads numbers that we do not, such as `4d` or `٤`.
fn is_readable(key: &str, value: &str) -> bool {
    let value = value.trim();
    match key.rsplit('.').next().unwrap_or_default() {
        "enabled" => value.to_ascii_lowercase().parse::<bool>().is_ok(),
        "cores" => quantity::millicores(value).is_some(),
        "memoryOverheadFactor" => value.parse().is_ok_and(f64::is_finite),
        name if name == "instances" || name.ends_with("Executors") => value.parse::<i64>().is_ok(),
        _ => quantity::spark_bytes(value).is_some(),
    }
}
