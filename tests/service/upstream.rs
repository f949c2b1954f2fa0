//! The operators' own examples, against the operators' own CRDs. `.ci/run` has the folder.

use std::fs;

use crate::support::*;

#[tokio::test]
#[ignore = "needs FIRESTEEL_UPSTREAM"]
async fn every_example_renders_and_passes_the_strict_dry_run() {
    let (world, service) = World::served().await;
    let (mut passed, mut refused) = (0, Vec::new());
    for path in upstream("examples").expect("set FIRESTEEL_UPSTREAM") {
        let file = fs::read_to_string(&path)
            .unwrap()
            .replace("namespace: default", &format!("namespace: {}", world.namespace));
        let is_spark = |text: &&str| {
            text.lines()
                .any(|line| ["kind: SparkApplication", "kind: SparkCluster"].contains(&line))
        };
        for text in file.split("\n---").filter(is_spark) {
            match service
                .call("RenderJob", json!({"spec": {"text": text}, "serverDryRun": true}))
                .await
            {
                Ok(_) => passed += 1,
                Err(status) => refused.push(format!(
                    "{}: {}",
                    path.file_name().unwrap().display(),
                    status.message()
                )),
            }
        }
    }
    // Two of Kubeflow's are wrong: one gives a pod a container's fields, and one is not YAML.
    refused.sort();
    assert_eq!((passed, refused.len()), (52, 2), "{refused:#?}");
    assert_contains(
        &refused[0],
        "template.spec.securityContext.capabilities: is not a known field",
    );
    assert_contains(
        &refused[1],
        "spark-pi-prometheus.yaml: spec.text: line 25: this is not valid YAML",
    );
}

#[test]
#[ignore = "needs FIRESTEEL_UPSTREAM"]
fn the_pinned_event_types_cover_every_state_of_the_crds() {
    let mut checked = 0;
    for path in upstream("crds").expect("set FIRESTEEL_UPSTREAM") {
        let crd: Value = serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap();
        let summary = "/schema/openAPIV3Schema/properties/status/properties/currentState/properties/currentStateSummary/enum";
        let version =
            items(&crd["spec"]["versions"]).iter().find(|version| version["name"] == "v1");
        let Some(states) = version.and_then(|version| version.pointer(summary)) else { continue };
        let pinned = if crd["spec"]["names"]["kind"] == "SparkCluster" {
            crate::apache::CLUSTER_STATES
        } else {
            crate::apache::APPLICATION_STATES
        };
        let (mut states, mut pinned) =
            (column(states, ""), [pinned.normal, pinned.warning].concat());
        states.sort_unstable();
        pinned.sort_unstable();
        assert_eq!(states, pinned);
        checked += 1;
    }
    assert_eq!(checked, 2);
}
