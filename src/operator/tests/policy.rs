use std::fmt::Write;

use serde_json::json;

use super::*;
use crate::{
    model::{Policy, Target, fixtures},
    operator::{Tree, confine},
};

/// Each is a dotted path in the spec, where `~` stands for a dot in a key, and a value.
const KUBEFLOW_CASES: &str = "
    mode=cluster mode=client image=good/spark image=other image=good/${x} imagePullSecrets.0=known
    imagePullSecrets.0=other mainApplicationFile=s3a://a/b mainApplicationFile=/etc/passwd
    deps.jars.0=local:///a deps.jars.0=file:///a deps.jars.0=s3a://a,jar:b proxyUser=root arguments.0=x
    batchSchedulerOptions.priorityClassName=high volumes.0.emptyDir.medium=Memory volumes.0.hostPath.path=/
    volumes.0.secret.secretName=other volumes.0.image.reference=other volumes.0.csi.driver=x
    driver.kubernetesMaster=local[2] driver.kubernetesMaster=https://other driver.image=good/spark
    driver.serviceAccount=default driver.serviceAccount=admin driver.labels.team=a driver.labels.spark-role=driver
    driver.labels.aadpodidbinding=a driver.labels.app~kubernetes~io/name=a driver.labels.azure~workload/use=true
    driver.annotations.prometheus~io/scrape=true driver.annotations.yunikorn~apache~org/app-id={{APP_ID}}
    driver.annotations.yunikorn~apache~org/app-id=other driver.hostNetwork=true driver.hostNetwork=false
    driver.cores=2 driver.podName=x driver.secrets.0.name=other driver.env.0.value=x
    driver.env.0.valueFrom.secretKeyRef.name=other driver.ports.0.hostPort=80 driver.sidecars.0.image=other
    driver.sidecars.0.command.0=sh driver.securityContext.runAsUser=185 driver.securityContext.runAsUser=0
    driver.securityContext.privileged=true driver.template.metadata.namespace=other
    driver.template.metadata.labels.team=a driver.template.metadata.annotations.prometheus~io/port=1
    driver.template.spec.serviceAccountName=default driver.template.spec.imagePullSecrets.0.name=known
    driver.template.spec.containers.0.image=good/spark driver.template.spec.containers.0.securityContext.runAsUser=1
    driver.template.spec.volumes.0.name=a driver.template.spec.securityContext.fsGroup=1
    driver.template.spec.nodeName=a driver.template.spec.tolerations.0.key=a driver.template.spec.overhead.cpu=1
    sparkConf.spark~sql~ansi~enabled=true sparkConf.spark~master=k8s://other sparkConf.spark~master=spark://own:7077
    sparkConf.spark~remote=sc://other sparkConf.spark~submit~deployMode=client sparkConf.spark~files=/etc/passwd
    sparkConf.spark~jars~ivy=/tmp/.ivy2 sparkConf.spark~jars~ivy=/ sparkConf.spark~jars~packages=a:b:1
    sparkConf.spark~kubernetes~namespace=jobs sparkConf.spark~kubernetes~namespace=other
    sparkConf.spark~kubernetes~context=other sparkConf.spark~kubernetes~driver~master=local
    sparkConf.spark~kubernetes~executor~container~image=good/spark sparkConf.spark~kubernetes~container~image~pullSecrets=known
    sparkConf.spark~kubernetes~authenticate~executor~serviceAccountName=default
    sparkConf.spark~kubernetes~driver~label~team=a sparkConf.spark~kubernetes~driver~annotation~karpenter~sh/a=b
    sparkConf.spark~kubernetes~driver~secretKeyRef~A=known:key sparkConf.spark~kubernetes~driver~volumes~hostPath~a=/
    sparkConf.spark~kubernetes~driver~limit~cores=1 sparkConf.spark~kubernetes~driver~podTemplateFile=a
    sparkConf.spark~kubernetes~driverEnv~A=b sparkConf.spark~kubernetes~trust~certificates=true";

const APACHE_CASES: &str = "
    deploymentMode=ClusterMode deploymentMode=ClientMode sparkConf.spark~jars~packages=a:b:1 sparkConf.spark~a=b
    pyFiles=local:///a.py pyFiles=a.py mainClass=A driverSpec.podTemplateSpec.spec.hostPID=true
    driverServiceIngressList.0.serviceMetadata.namespace=other configMapSpecs.0.name=a";

const CLUSTER_CASES: &str = "
    sparkConf.spark~a=b clusterTolerations.instanceConfig.maxWorkers=3 masterSpec.serviceMetadata.namespace=other
    workerSpec.statefulSetSpec.template.spec.hostPID=true workerSpec.horizontalPodAutoscalerSpec.maxReplicas=3
    masterSpec.serviceSpec.type=LoadBalancer";

/// The first refusal of a manifest that has one field beside a good image.
fn refusal(dialect: &dyn Dialect, case: &str, target: &Target) -> Option<String> {
    let (path, value) = case.split_once('=').unwrap();
    let path = Vec::from_iter(path.split('.').map(|step| step.replace('~', ".")));
    let mut spec = json!({"sparkConf": {"spark.kubernetes.container.image": "good/spark"}});
    spec.put(
        &Vec::from_iter(path.iter().map(String::as_str)),
        value.parse().unwrap_or(json!(value)),
    );
    let manifest = json!({"spec": spec});
    let conf = dialect.effective_conf(&manifest["spec"]);
    Some(confine(dialect, &manifest, &conf, target).errors.into_iter().next()?.1)
}

fn under(policy: &str) -> Target {
    let policy: Policy = serde_json::from_value(yaml(policy)).unwrap();
    Target { policy: Some(policy), ..fixtures::target() }
}

#[test]
fn each_field_with_and_without_a_policy() {
    let guarded = under("{images: [good/*], service_accounts: [default], secrets: [known]}");
    let mut table = String::new();
    for (dialect, cases) in
        [(KUBEFLOW, KUBEFLOW_CASES), (APACHE, APACHE_CASES), (CLUSTER, CLUSTER_CASES)]
    {
        writeln!(table, "{}", dialect.kind()).unwrap();
        for case in cases.split_whitespace() {
            let verdict = match (
                refusal(dialect, case, &fixtures::target()),
                refusal(dialect, case, &guarded),
            ) {
                (Some(refusal), _) => format!("never: {refusal}"),
                (None, Some(refusal)) => refusal.replace("the policy of target etl ", "policy "),
                (None, None) => "allowed".to_owned(),
            };
            writeln!(table, "    {}: {verdict}", case.replace('~', ".")).unwrap();
        }
    }
    insta::assert_snapshot!(table);
}

#[test]
fn what_a_policy_lets_through_by_name() {
    let table = [
        ("{host_access: true}", "driver.hostNetwork=true", true),
        ("{host_access: true}", "proxyUser=root", false),
        ("{allow: [spec.proxyUser]}", "proxyUser=root", true),
        ("{allow: [spec.volumes]}", "volumes.0.csi.driver=x", true),
        ("{allow: [spec.volumes]}", "proxyUser=root", false),
        ("{allow: [spark.jars.*]}", "sparkConf.spark~jars~packages=a", true),
        ("{allow: ['*']}", "mode=client", false),
        ("{service_accounts: [spark]}", "driver.serviceAccount=spark", true),
        ("{service_accounts: [spark]}", "executor.serviceAccount=spark", false),
    ];
    for (policy, case, is_allowed) in table {
        assert_eq!(
            refusal(KUBEFLOW, case, &under(policy)).is_none(),
            is_allowed,
            "{case} under {policy}"
        );
    }
}

#[test]
fn what_the_target_itself_sets_is_allowed() {
    let mut target = under("{images: [good/*]}");
    let own = [("spark.jars.packages", "own"), ("spark.kubernetes.driver.container.image", "own")];
    target.defaults.spark_conf = own.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let cases = [
        "sparkConf.spark~jars~packages=own",
        "sparkConf.spark~jars~packages=b",
        "driver.image=own",
        "driver.image=b",
    ];
    assert_eq!(
        cases.map(|case| refusal(KUBEFLOW, case, &target).is_none()),
        [true, false, true, false]
    );
}
