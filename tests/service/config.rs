//! The configuration file, as `check-config` reads it.

use std::fs;

use crate::support::*;

/// The resolved targets and the warnings, or the error.
fn check(content: impl AsRef<[u8]>) -> Result<(Value, String), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    let output =
        firesteel().args(["check-config", "-o", "json"]).arg(file.path()).output().unwrap();
    let remarks = String::from_utf8(output.stderr).unwrap();
    match serde_json::from_slice::<Value>(&output.stdout) {
        Ok(mut resolved) if output.status.success() => Ok((resolved["targets"].take(), remarks)),
        _ => Err(remarks),
    }
}

const CLUSTER: &str = "projects/p/locations/l/clusters/c";

fn with_pools(namespace: &str, pools: Value) -> Value {
    let properties = json!({
        "spark:spark.kubernetes.container.image": "own:3.5",
        "spark:spark.sql.ansi.enabled": "true",
        "dataproc:dataproc.gke.spark.driver.google-service-account": "d@p.iam.gserviceaccount.com",
    });
    json!({"kubernetes_cluster_config": {
        "kubernetes_namespace": namespace,
        "kubernetes_software_config": {"component_version": {"SPARK": "3.5-dataproc-17"}, "properties": properties},
        "gke_cluster_config": {"gke_cluster_target": CLUSTER, "node_pool_target": pools},
    }})
}

pub fn virtual_cluster(namespace: &str) -> Value {
    with_pools(
        namespace,
        json!([{"node_pool": "main", "roles": ["DEFAULT"]}, {"node_pool": "spot", "roles": ["SPARK_EXECUTOR"]}]),
    )
}

fn check_block(block: &Value) -> Result<(Value, String), String> {
    check(json!({"targets": {"gke": {"virtual_cluster_config": block}}}).to_string())
}

#[test]
fn a_namespace_is_enough_however_the_file_was_saved() {
    let clean = "targets:\n  etl:\n    namespace: spark\n";
    let expected = json!({"etl": {
        "default": true, "namespace": "spark", "clusters": {"default": 1},
        "resource_ttl": "1h", "record_ttl": "30d", "start_timeout": "1h", "limits": {"queued": 100_000},
    }});
    let utf16 =
        Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [
        Vec::from(clean),
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}---\n{clean}").into(),
        utf16,
    ] {
        assert_eq!(check(saved).unwrap(), (expected.clone(), String::new()));
    }
}

#[test]
fn each_mistake_is_told_with_its_path_and_its_fix() {
    let target = |more: &str| format!("targets:\n  etl:\n    namespace: spark\n    {more}");
    let top = |more: &str| format!("{more}\n{}", target(""));
    for (content, told) in [
        (
            target("resource_tll: 1h"),
            "line 4: targets.etl.resource_tll: is not a known field; did you mean resource_ttl?",
        ),
        (target("timeout: 30"), "targets.etl.timeout: \"30\" is not a duration; write it like 90s"),
        (
            target("limits: {memory: 512}"),
            "targets.etl.limits.memory: \"512\" is not an amount; write it like 512Gi",
        ),
        (
            target("limits: {jobs: 0}"),
            "targets.etl.limits.jobs: is \"0\", but must be an integer from 1",
        ),
        (target("clusters: [west]"), "targets.etl.clusters[0]: there is no cluster \"west\""),
        (target("operator: kubflow"), "did you mean kubeflow?"),
        (target("history_url: https://h/{{ id }}"), "must hold {{ application_id }}"),
        (
            target("default: true\n  more: {namespace: b, default: true}"),
            "etl is the default already",
        ),
        ("targets: {etl: {timeout: 1h}}".into(), "targets.etl.namespace: is required"),
        ("targets: {etl: {}}".into(), "targets.etl.namespace: is required"),
        ("targets:\n  etl:\n  b: {namespace: b}".into(), "targets.etl.namespace: is required"),
        (
            top("clusters: {a: {}, b: {}}"),
            "targets.etl.clusters: is required, since there are several",
        ),
        (
            top("clusters:\n  a:\n  b:"),
            "targets.etl.clusters: is required, since there are several",
        ),
        (top("auth:"), "auth.grants: is required"),
        (top("tls: {cert: a}"), "tls.key: is required"),
        (top("auth: {tokens: {a: [hunter2]}, grants: []}"), "auth.tokens.a[0]: must be sha256:"),
        (
            top("auth: {grants: [{who: [bob], role: admin}]}"),
            "must be token:NAME, cert:NAME, sa:CLUSTER:NAMESPACE:NAME, oidc:ISSUER:SUBJECT or group:",
        ),
        (
            top("auth: {grants: [{who: ['cert:a'], role: boss}]}"),
            "must be one of viewer, submitter, admin",
        ),
        (
            top("auth: {grants: [{who: ['cert:a'], role: viewer, targets: [elt]}]}"),
            "did you mean etl?",
        ),
        (
            top("auth:\n  grants:\n    - who: ['cert:a']\n      role: admin\n      targets:"),
            "auth.grants[0].targets: is empty",
        ),
    ] {
        let error = check(&content).expect_err(&content);
        assert_contains(&error, told);
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn every_spelling_of_a_virtual_cluster_gives_the_same_target() {
    let (terraform, warnings) = check_block(&virtual_cluster("spark")).unwrap();
    let pool = |name| json!({"cloud.google.com/gke-nodepool": name});
    assert_eq!(
        terraform["gke"]["node_selector"],
        json!({"driver": pool("main"), "executor": pool("spot")})
    );
    assert_eq!(terraform["gke"]["spark_conf"], json!({"spark.sql.ansi.enabled": "true"}));
    assert_eq!(
        terraform["gke"]["service_account"],
        json!({"driver": "spark-driver", "executor": "spark-executor"})
    );
    assert_eq!((&terraform["gke"]["images"], warnings.as_str()), (&json!({"3.5": "own:3.5"}), ""));

    let given = virtual_cluster("spark")["kubernetes_cluster_config"].take();
    let properties = &given["kubernetes_software_config"]["properties"];
    let from_api = json!({"stagingBucket": "b", "kubernetesClusterConfig": {
        "kubernetesNamespace": "spark",
        "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5-dataproc-17"}, "properties": properties},
        "gkeClusterConfig": {"gkeClusterTarget": CLUSTER, "nodePoolTarget": [
            {"nodePool": format!("{CLUSTER}/nodePools/main"), "roles": ["DEFAULT"]},
            {"nodePool": "projects/p/zones/l/clusters/c/nodePools/spot", "roles": ["SPARK_EXECUTOR"]},
        ]},
    }});
    let (resolved, warnings) = check_block(&from_api).unwrap();
    let with_bucket = terraform.clone().with(json!({"gke": {"storage": "gs://b/firesteel"}}));
    assert_eq!((resolved, warnings.as_str()), (with_bucket, ""));

    let software =
        json!([{"component_version": [{"SPARK": "3.5-dataproc-17"}], "properties": [properties]}]);
    let lists = json!({"kubernetes_software_config": software, "gke_cluster_config": [given["gke_cluster_config"]]});
    assert_eq!(
        check_block(&json!([{"kubernetes_cluster_config": [given.clone().with(lists)]}]))
            .unwrap()
            .0,
        terraform
    );
}

#[test]
fn a_virtual_cluster_that_cannot_work_is_refused_by_name() {
    let one = |name: &str, role| with_pools("spark", json!([{"node_pool": name, "roles": [role]}]));
    let twice =
        json!([{"node_pool": "a", "roles": ["DEFAULT"]}, {"node_pool": "b", "roles": ["DEFAULT"]}]);
    let prefixed = json!({"kubernetes_cluster_config": {"kubernetes_software_config": {"properties": {"yarn:a": "b"}}}});
    for (block, told) in [
        (one("", "DEFAULT"), "node_pool: the pool's name is empty"),
        (one(&format!("{CLUSTER}/nodePools/"), "DEFAULT"), "the pool's name is empty"),
        (
            one(&format!("{CLUSTER}/nodePools/{CLUSTER}/nodePools/a"), "DEFAULT"),
            "the pool's path is doubled",
        ),
        (
            one("projects/p/locations/l/clusters/other/nodePools/a", "DEFAULT"),
            "belongs to another cluster",
        ),
        (one("a", "SPARK_DRIVER"), "no pool has the DEFAULT role"),
        (with_pools("spark", twice), "the role DEFAULT is held twice"),
        (virtual_cluster("spark").with(prefixed), "[\"yarn:a\"]: has an unknown prefix"),
    ] {
        assert_contains(check_block(&block).unwrap_err(), told);
    }
}

#[test]
fn a_setting_that_no_job_would_get_is_refused() {
    let ignored = "targets: {etl: {namespace: spark, spark_conf: {sql.ansi.enabled: 'true'}}}";
    assert_contains(check(ignored).unwrap_err(), r#"did you mean "spark.sql.ansi.enabled"?"#);

    let metastore = json!({"metastore_config": {"dataproc_metastore_service": "hive"}});
    let block = virtual_cluster("spark").with(json!({"auxiliary_services_config": metastore}));
    assert_contains(check_block(&block).unwrap_err(), "jobs would not find this metastore");
    let properties = json!({"spark:spark.hadoop.hive.metastore.uris": "thrift://hive:9083"});
    let software = json!({"kubernetes_software_config": {"properties": properties}});
    check_block(&block.with(json!({"kubernetes_cluster_config": software}))).unwrap();
}

#[test]
fn a_start_timeout_that_is_turned_off_is_shown() {
    let (targets, _) = check("targets: {etl: {namespace: etl, start_timeout: 0s}}").unwrap();
    assert_eq!(targets["etl"]["start_timeout"], "0s");
}
