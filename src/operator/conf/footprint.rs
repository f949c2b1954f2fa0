//! How much a job can hold, from its properties.

use super::Conf;
use crate::model::{PodRole, Size, quantity};

const MIB: i64 = 1 << 20;

/// What a job takes from its target's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub size: Size,
    /// Dynamic allocation has no maximum, so the job can outgrow `size`.
    pub unbounded: bool,
}

impl Conf {
    /// The driver and the most executors that the application can have, sized as Spark sizes pods.
    pub fn footprint(&self, runs_on_jvm: bool) -> Footprint {
        let count = |key: &str| self.get(key)?.trim().parse::<i64>().ok().filter(|n| *n >= 0);
        let dynamic = |name: &str| count(&format!("spark.dynamicAllocation.{name}Executors"));
        let instances = count("spark.executor.instances");
        let is_dynamic = self.is_true("spark.dynamicAllocation.enabled");
        let executors = if is_dynamic {
            instances.max(dynamic("min")).max(dynamic("initial")).max(dynamic("max")).unwrap_or(0)
        } else {
            instances.unwrap_or(2)
        };
        let pod = |role| self.pod_size(role, runs_on_jvm);
        Footprint {
            size: pod(PodRole::Driver).plus(executors, pod(PodRole::Executor)),
            unbounded: is_dynamic && dynamic("max").is_none(),
        }
    }

    fn pod_size(&self, role: PodRole, runs_on_jvm: bool) -> Size {
        let own = |name: &str| self.get(&format!("spark.{}.{name}", role.name()));
        let bytes = |value: Option<&str>| quantity::spark_bytes(value?);
        let cores = self.get(&format!("spark.kubernetes.{}.request.cores", role.name()));
        let heap = bytes(own("memory")).unwrap_or(1024 * MIB);
        let factor = own("memoryOverheadFactor")
            .or(self.get("spark.kubernetes.memoryOverheadFactor"))
            .and_then(|factor| factor.parse::<f64>().ok())
            .unwrap_or(if runs_on_jvm { 0.1 } else { 0.4 });
        let least = bytes(own("minMemoryOverhead")).unwrap_or(384 * MIB);
        let by_factor = (((heap / MIB) as f64 * factor) as i64).saturating_mul(MIB).max(least);
        let mut parts = vec![heap, bytes(own("memoryOverhead")).unwrap_or(by_factor)];
        if role == PodRole::Executor {
            let off_heap = self.get("spark.memory.offHeap.size");
            parts.extend(bytes(own("pyspark.memory")).filter(|_| !runs_on_jvm));
            parts.extend(bytes(off_heap).filter(|_| self.is_true("spark.memory.offHeap.enabled")));
        }
        Size {
            millicores: cores.or(own("cores")).and_then(quantity::millicores).unwrap_or(1000),
            memory_bytes: parts.into_iter().fold(0, i64::saturating_add),
        }
    }

    fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }
}
