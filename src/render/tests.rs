//! Whole manifests and messages, from a document to what would be submitted. No sandbox is needed.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    ClusterFacts, Error,
    manifest::{Draft, Options},
    yaml,
};
use crate::{
    model::{Application, Defaults, PerRole, PodSize, Target, fixtures},
    operator::DIALECTS,
};

const KUBEFLOW: &str = "\
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
spec:
  type: Python
  mainApplicationFile: local:///app.py
";

fn target() -> Target {
    let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
    let defaults = Defaults {
        spark_version: Some("4.0.1".to_owned()),
        images: [pair("4.0", "spark:4.0")].into(),
        spark_conf: [
            pair("spark.eventLog.enabled", "true"),
            pair("spark.driver.memoryOverhead", "2g"),
        ]
        .into(),
        service_account: PerRole { driver: Some("spark".to_owned()), executor: None },
        node_selector: PerRole { driver: [].into(), executor: [pair("pool", "spot")].into() },
    };
    Target { defaults, ..fixtures::target() }
}

/// The manifest with its warnings, or else the faults.
fn submitted(text: &str, lacks_webhook: bool) -> String {
    let check = || {
        let document = yaml::parse(text).map_err(|fault| Error::Invalid(fault.into()))?;
        let draft = Draft::new(document, Vec::new()).map_err(Error::Invalid)?;
        let schema = Some(Arc::new(draft.dialect.outline().clone()));
        let options = Options { start_timeout: Some(Duration::from_mins(9)), ..Options::default() };
        let mut checked =
            draft.check(Arc::new(target()), &ClusterFacts { schema, lacks_webhook }, options)?;
        let (_, manifest) = checked.seal(
            "daily",
            crate::model::AttemptId { job: Uuid::from_u128(1), number: 1 },
            Uuid::from_u128(2),
        )?;
        let manifest: Value = serde_json::from_str(&manifest).unwrap();
        let shown = json!({"warnings": checked.warnings, "ttl": checked.resource_ttl.map(|ttl| ttl.as_secs()), "manifest": manifest});
        Ok(serde_saphyr::to_string(&shown).unwrap())
    };
    check().unwrap_or_else(|(Error::Invalid(faults) | Error::Denied(faults))| faults.to_string())
}

#[test]
fn an_application_becomes_each_operators_manifest() {
    let one = |item: &str| vec![item.to_owned()];
    let size = PodSize {
        cores: Some(2),
        memory: Some("4Gi".to_owned()),
        memory_overhead: Some("1g".to_owned()),
    };
    let small = Application {
        main_file: "s3a://jobs/etl.py".to_owned(),
        executors: Some(0),
        ..Application::default()
    };
    let full = Application {
        sql: Vec::new(),
        main_file: "s3a://jobs/etl.jar".to_owned(),
        main_class: Some("example.Etl".to_owned()),
        arguments: one("007"),
        spark_version: Some("4.1.2".to_owned()),
        image: Some("own:1".to_owned()),
        spark_conf: [("spark.eventLog.enabled".to_owned(), "false".to_owned())].into(),
        env: [("REGION".to_owned(), "no".to_owned())].into(),
        secret_env: [("PASSWORD".to_owned(), ("database".to_owned(), "password".to_owned()))]
            .into(),
        jars: one("s3a://jobs/a.jar"),
        py_files: one("s3a://jobs/a.zip"),
        files: one("s3a://jobs/a.conf"),
        archives: one("s3a://jobs/a.tar"),
        packages: one("example:a:1"),
        sizes: PerRole { driver: size.clone(), executor: size },
        executors: Some(1),
        max_executors: Some(9),
        retries: 2,
    };
    for dialect in DIALECTS {
        for (name, application) in [("small", &small), ("full", &full)] {
            let (kind, Some(spec)) = (dialect.kind(), dialect.spec_for_application(application))
            else {
                continue;
            };
            let manifest =
                json!({"apiVersion": kind.api_version(), "kind": kind.name(), "spec": spec});
            insta::assert_snapshot!(
                format!("{name}_application_for_{}", dialect.operator()),
                submitted(&manifest.to_string(), false)
            );
        }
    }
}

#[test]
fn airflows_template_without_the_webhook() {
    let text = "
spark:
  apiGroup: sparkoperator.k8s.io
  version: v1beta2
  kind: SparkApplication
  spec:
    type: Python
    mainApplicationFile: local:///app.py
    timeToLiveSeconds: 60
    memoryOverheadFactor: '0.2'
    labels: {team: data}
    driver:
      container_resources: {cpu: {request: 500m, limit: 1}, memory: {limit: 1400Mi}}
      template: {spec: {tolerations: [{key: own}]}}
    executor:
      nodeSelector: {pool: large}
      container_resources: {cpu: {request: 2}, gpu: {name: nvidia.com/gpu, quantity: 1}}
kubernetes:
  env_vars: {REGION: north}
  from_env_secret: first, second
  config_map_mounts: {settings: /etc/settings}
  image_pull_secrets: [{name: registry}]
  tolerations: [{key: spot}]
";
    insta::assert_snapshot!(submitted(text, true));
}

#[test]
fn apaches_application_with_a_sidecar_and_an_earlier_version() {
    let text = "
apiVersion: spark.apache.org/v1beta1
kind: SparkApplication
spec:
  pyFiles: local:///app.py
  files: local:///a.conf
  applicationTolerations: {ttlAfterStopMillis: 5000}
  driverSpec:
    podTemplateSpec:
      spec:
        serviceAccountName: own
        containers: [{name: main, env: [{name: DB_PASSWORD, value: x}]}, {name: proxy}]
";
    insta::assert_snapshot!(submitted(text, false));
}

#[test]
fn apaches_cluster() {
    let text = "
apiVersion: spark.apache.org/v1
kind: SparkCluster
spec:
  sparkConf: {spark.executor.memory: 1.5g, unprefixed: a}
  clusterTolerations: {instanceConfig: {initWorkers: 1, minWorkers: 1, maxWorkers: 2}}
";
    insta::assert_snapshot!(submitted(text, false));
}

#[test]
fn what_a_faulty_manifest_is_told() {
    let faults = [
        "  sparkVersion: 3.5.6",
        "  mode: client",
        "  mainAplicationFile: a",
        "  instances: 2",
        "  executor: {instances: many}",
        "  executor: {cores: 0}",
        "  driver: {memory: lots}",
        "  sparkConf: {'spark.a=b': c}",
        "  nodeSelector: {a: b}\n  driver: {nodeSelector: {c: d}}",
        "  sparkConfigMap: settings",
        "  arguments: [a",
        "metadata: {namespace: other}",
        "---\na: b",
    ];
    let told = faults
        .map(|fault| format!("{fault}\n=> {}\n", submitted(&format!("{KUBEFLOW}{fault}\n"), true)));
    insta::assert_snapshot!(told.join("\n"));
}

#[test]
fn apaches_operator_gets_the_main_jar_beside_those_of_a_property() {
    let application = Application {
        main_file: "s3a://jobs/etl.jar".to_owned(),
        spark_conf: [("spark.jars".to_owned(), "s3a://jobs/a.jar".to_owned())].into(),
        ..Application::default()
    };
    let spec = DIALECTS[1].spec_for_application(&application).unwrap();
    assert_eq!(spec["sparkConf"]["spark.jars"], "s3a://jobs/etl.jar,s3a://jobs/a.jar");
}
