use super::*;

#[test]
fn what_a_job_takes_from_its_target() {
    let sidecar = "{resources: {requests: {cpu: 500m}, limits: {cpu: 9, memory: 1Gi}}}";
    let workers = "clusterTolerations: {instanceConfig: {initWorkers: 1, maxWorkers: 3}}";
    // Unless told, a job has three pods, each of one core and 1,024 MiB with its overhead.
    let table = [
        (KUBEFLOW, "{type: Scala}".to_owned(), 3000, 3 * 1408),
        (KUBEFLOW, "{type: Python}".to_owned(), 3000, 3 * 1433),
        (KUBEFLOW, "{driver: {memory: 10g, coreRequest: 250m}, executor: {instances: 1, cores: 4}}".to_owned(), 4250, 11264 + 1408),
        (KUBEFLOW, "{executor: {instances: 1, memory: 2g, memoryOverhead: 1g}}".to_owned(), 2000, 1408 + 3072),
        (KUBEFLOW, "{dynamicAllocation: {enabled: true, maxExecutors: 9}}".to_owned(), 10_000, 10 * 1408),
        (KUBEFLOW, format!("{{driver: {{sidecars: [{sidecar}]}}}}"), 3500, 3 * 1408 + 1024),
        (KUBEFLOW, "{driver: {initContainers: [{resources: {requests: {cpu: 8}}}]}}".to_owned(), 10_000, 3 * 1408),
        (KUBEFLOW, "{driver: {initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 8}}}]}}".to_owned(), 11_000, 3 * 1408),
        (KUBEFLOW, format!("{{driver: {{template: {{spec: {{containers: [{sidecar}, {{name: spark-kubernetes-driver}}]}}}}}}}}"), 3500, 3 * 1408 + 1024),
        (APACHE, "{pyFiles: a.py, sparkConf: {spark.executor.pyspark.memory: 1g}}".to_owned(), 3000, 3 * 1433 + 2048),
        (APACHE, "{jars: a.jar, pyFiles: a.py, sparkConf: {spark.executor.pyspark.memory: 1g}}".to_owned(), 3000, 3 * 1408),
        (APACHE, "{sparkConf: {spark.memory.offHeap.size: 1g}}".to_owned(), 3000, 3 * 1408),
        (APACHE, "{sparkConf: {spark.memory.offHeap.size: 1g, spark.memory.offHeap.enabled: 'true'}}".to_owned(), 3000, 3 * 1408 + 2048),
        (APACHE, "{sparkConf: {spark.executor.instances: '0'}}".to_owned(), 1000, 1408),
        (CLUSTER, format!("{{{workers}}}"), 4000, 4 * 1024),
        (CLUSTER, format!("{{{workers}, workerSpec: {{statefulSetSpec: {{template: {{spec: {{containers: [{sidecar}]}}}}}}}}}}"), 2500, 4 * 1024),
    ];
    for (dialect, spec, millicores, mebibytes) in table {
        let size = footprint(dialect, &spec).size;
        assert_eq!((size.millicores, size.memory_bytes >> 20), (millicores, mebibytes), "{spec}");
    }
}

#[test]
fn a_size_can_be_unbounded_or_not_yet_known() {
    let table = [
        ("spark.dynamicAllocation.enabled: 'true'", true, false),
        (
            "spark.dynamicAllocation.enabled: 'true', spark.dynamicAllocation.maxExecutors: '2'",
            false,
            false,
        ),
        ("spark.dynamicAllocation.maxExecutors: '${n}'", false, true),
        ("spark.dynamicAllocation.enabled: '${n}'", false, true),
        ("spark.dynamicAllocation.executorIdleTimeout: '${n}'", false, false),
        ("spark.executor.memoryOverhead: '${n}'", false, true),
        ("spark.driver.cores: '${n}'", false, true),
        ("spark.kubernetes.driver.request.cores: '${n}'", false, true),
        ("spark.driver.extraJavaOptions: '${n}'", false, false),
    ];
    for (properties, is_unbounded, is_unknown) in table {
        let footprint = footprint(APACHE, &format!("sparkConf: {{{properties}}}"));
        assert_eq!(
            (footprint.unbounded, footprint.unknown_property.is_some()),
            (is_unbounded, is_unknown),
            "{properties}"
        );
    }
}

fn footprint(dialect: &dyn Dialect, spec: &str) -> crate::operator::Footprint {
    let spec = yaml(spec);
    dialect.footprint(&spec, &dialect.effective_conf(&spec))
}
