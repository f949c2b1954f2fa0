//! The Apache operator's SparkCluster: a master and its workers, which run until they are stopped.

use std::sync::LazyLock;

use serde_json::Value;

use super::history::{self, Entry};
use crate::{
    model::{
        Bookmark, Defaults, Effect, EventType, Findings, Kind, Labels, LiveState, Observation,
        Outcome, Path, PodRole, Schema, Size, Snapshot, Traits,
    },
    operator::{
        self, Dialect, Footprint, Tree,
        conf::{self, Conf, in_spec},
        policy::{self, Rule},
        size::Companions,
    },
};

/// Nothing follows a cluster's failure but more failures, so each is both final and a Warning.
fn meaning(entry: &Entry, earlier: &[Entry]) -> (EventType, Effect) {
    let effect = match entry.state.as_str() {
        _ if entry.is_failure() => return (EventType::Warning, Effect::End(entry.outcome(false))),
        "Submitted" => Effect::Enter(LiveState::Submitted),
        "RunningHealthy" => Effect::Enter(LiveState::Running),
        "ResourceReleased" => Effect::End(match earlier.last().filter(|last| last.is_failure()) {
            Some(failure) => failure.outcome(false),
            None => Outcome { is_clean_up: true, ..entry.outcome(true) },
        }),
        _ => Effect::None,
    };
    (EventType::Normal, effect)
}

/// The master takes a target's settings for drivers, and the workers those for executors.
fn template_path<'a>(role: PodRole, below: &[&'a str]) -> Vec<&'a str> {
    let group = if role == PodRole::Driver { "masterSpec" } else { "workerSpec" };
    [&[group, "statefulSetSpec", "template"], below].concat()
}

/// What a pod's containers request. Where they ask for nothing, it is one core and 1 GiB.
fn pod_size(template: &Value) -> Size {
    let containers = Companions::default().with_sidecars(template["spec"]["containers"].items());
    let Size { millicores, memory_bytes } = containers.around(Size::default());
    let unsaid = Size {
        millicores: if millicores == 0 { 1000 } else { 0 },
        memory_bytes: if memory_bytes == 0 { 1 << 30 } else { 0 },
    };
    containers.with_init_containers(template["spec"]["initContainers"].items()).around(unsaid)
}

pub struct SparkCluster;

impl Dialect for SparkCluster {
    fn operator(&self) -> &'static str {
        super::OPERATOR
    }

    fn kind(&self) -> Kind {
        Kind::new(super::API_VERSION, "SparkCluster")
    }

    fn earlier_api_versions(&self) -> &'static [&'static str] {
        super::EARLIER_API_VERSIONS
    }

    fn outline(&self) -> &'static Schema {
        static OUTLINE: LazyLock<Schema> =
            LazyLock::new(|| operator::manifest_outline(include_str!("cluster.yaml")));
        &OUTLINE
    }

    fn pod_templates(&self) -> Vec<Path> {
        PodRole::BOTH.map(|role| in_spec(&template_path(role, &[]))).into()
    }

    fn observe(&self, resource: Snapshot, since: &Bookmark) -> Observation {
        history::observe(resource.status, since, meaning)
    }

    fn apply_defaults(&self, spec: &mut Value, defaults: &Defaults, findings: &mut Findings) {
        let own = Conf::of(spec);
        let image = conf::choose_image(spec, super::SPARK_VERSION, &own, defaults, findings);
        spec.fill(&["sparkConf", conf::IMAGE], image);
        conf::fill_properties(spec, &own, defaults);
        for role in PodRole::BOTH {
            if policy::template_account(spec.at(&template_path(role, &[]))).is_none() {
                let account = defaults.service_account.of(role).clone();
                spec.put(&template_path(role, &["spec", "serviceAccountName"]), account);
            }
            for (label, value) in defaults.node_selector.of(role) {
                spec.fill(&template_path(role, &["spec", "nodeSelector", label]), value.as_str());
            }
        }
    }

    fn check(&self, spec: &mut Value, findings: &mut Findings) {
        conf::check(spec, findings);
        for role in PodRole::BOTH {
            conf::check_pod_template(spec, &template_path(role, &[]), findings);
        }
    }

    /// A cluster's pods go only with its resource, so a finalizer would keep them running.
    fn traits(&self, _: &Value) -> Traits {
        Traits { has_finalizer: false, ..Traits::default() }
    }

    fn label_pods(&self, spec: &mut Value, labels: &Labels) {
        for role in PodRole::BOTH {
            for (key, value) in labels {
                spec.put(&template_path(role, &["metadata", "labels", key]), value.as_str());
            }
        }
    }

    fn effective_conf(&self, spec: &Value) -> Conf {
        // Of the properties for pods, a cluster reads only the image.
        let mut conf = Conf::default();
        conf.overlay(conf::IMAGE, spec.text(&["sparkConf", conf::IMAGE]));
        for role in PodRole::BOTH {
            let account = policy::template_account(spec.at(&template_path(role, &[])));
            conf.overlay(conf::account_key(role), account.or(Some("default".to_owned())));
        }
        conf
    }

    fn footprint(&self, spec: &Value, _: &Conf) -> Footprint {
        let workers = |name| spec.at(&["clusterTolerations", "instanceConfig", name]).as_i64();
        let autoscaled = spec.at(&["workerSpec", "horizontalPodAutoscalerSpec", "maxReplicas"]);
        let most = workers("maxWorkers").max(workers("initWorkers")).max(autoscaled.as_i64());
        let [master, worker] =
            PodRole::BOTH.map(|role| pod_size(spec.at(&template_path(role, &[]))));
        Footprint { size: master.plus(most.unwrap_or(0).max(0), worker), ..Footprint::default() }
    }

    fn rule(&self, path: &[&str]) -> Rule {
        match path {
            ["sparkConf", key] => policy::property(key),
            ["masterSpec" | "workerSpec", rest @ ..] => match rest {
                ["statefulSetSpec", "template", rest @ ..] => policy::pod_template(rest),
                ["serviceMetadata" | "statefulSetMetadata", "namespace"] => Rule::Namespace,
                ["statefulSetMetadata", "labels" | "annotations", ..]
                | ["horizontalPodAutoscalerSpec", "minReplicas" | "maxReplicas", ..]
                | ["horizontalPodAutoscalerSpec", "metrics" | "behavior", ..] => Rule::Allow,
                _ => Rule::Unlisted,
            },
            ["runtimeVersions" | "clusterTolerations", ..] => Rule::Allow,
            _ => Rule::Unlisted,
        }
    }
}
