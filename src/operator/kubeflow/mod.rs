//! `sparkoperator.k8s.io`, the Kubeflow Spark operator.

mod airflow;
mod pods;
mod rules;
mod status;
mod typed;
pub mod webhook;

use std::{sync::LazyLock, time::Duration};

use serde_json::{Map, Value, json};

pub use airflow::unwrap_airflow_template;

use super::{
    Circumstances, Dialect, Footprint, Tree,
    conf::{self, Conf, in_spec},
    policy::Rule,
    size::Companions,
};
use crate::model::{
    Application, Bookmark, Defaults, Findings, Kind, Labels, Language, Observation, Path, PodRole,
    RestartPolicy, Schema, Snapshot, Traits,
};

/// The operator's webhook would set this; without an interval a retry is never due.
const RETRY_INTERVAL_SECONDS: i64 = 5;

/// The container of a pod template that the operator has Spark run in.
fn container_name(role: PodRole) -> &'static str {
    match role {
        PodRole::Driver => "spark-kubernetes-driver",
        PodRole::Executor => "spark-kubernetes-executor",
    }
}

pub struct SparkApplication;

impl Dialect for SparkApplication {
    fn operator(&self) -> &'static str {
        "kubeflow"
    }

    fn kind(&self) -> Kind {
        Kind::new("sparkoperator.k8s.io/v1beta2", "SparkApplication")
    }

    fn outline(&self) -> &'static Schema {
        static OUTLINE: LazyLock<Schema> =
            LazyLock::new(|| super::manifest_outline(include_str!("outline.yaml")));
        &OUTLINE
    }

    fn pod_templates(&self) -> Vec<Path> {
        PodRole::BOTH.map(|role| in_spec(&[role.name(), "template"])).into()
    }

    fn observe(&self, resource: Snapshot, since: &Bookmark) -> Observation {
        status::observe(resource, since)
    }

    fn spec_for_application(&self, app: &Application) -> Option<Value> {
        let language = match app.language() {
            Language::Jvm => "Scala",
            Language::Python => "Python",
            Language::R => "R",
        };
        let list = |items: &[String]| (!items.is_empty()).then(|| json!(items));
        let mut spec = json!({"type": language, "mainApplicationFile": app.main_file});
        spec.put(&["mainClass"], app.main_class.clone());
        spec.put(&["arguments"], list(&app.arguments));
        spec.put(&["sparkVersion"], app.spark_version.clone());
        spec.put(&["image"], app.image.clone());
        for (key, value) in &app.spark_conf {
            spec.put(&["sparkConf", key], value.as_str());
        }
        spec.put(&["deps", "jars"], list(&app.jars));
        spec.put(&["deps", "pyFiles"], list(&app.py_files));
        spec.put(&["deps", "files"], list(&app.files));
        spec.put(&["deps", "archives"], list(&app.archives));
        spec.put(&["deps", "packages"], list(&app.packages));
        for role in PodRole::BOTH {
            let (pod, size) = (role.name(), app.sizes.of(role));
            spec.put(&[pod, "cores"], size.cores);
            spec.put(&[pod, "memory"], size.memory.clone());
            spec.put(&[pod, "memoryOverhead"], size.memory_overhead.clone());
            // Unlike `env`, this and the variables below reach the pod without the webhook.
            for (variable, (name, key)) in &app.secret_env {
                spec.put(&[pod, "envSecretKeyRefs", variable], json!({"name": name, "key": key}));
            }
        }
        for (variable, value) in &app.env {
            spec.put(&["driver", "envVars", variable], value.as_str());
            // Before 2.1.1, the operator gave the executors' `envVars` a name that Spark ignores.
            spec.put(&["sparkConf", &format!("spark.executorEnv.{variable}")], value.as_str());
        }
        match (app.executors, app.max_executors) {
            (least, Some(most)) => {
                spec.put(&["dynamicAllocation"], json!({"enabled": true, "maxExecutors": most}));
                spec.put(&["dynamicAllocation", "minExecutors"], least);
            }
            // The typed field has a minimum of one.
            (Some(0), None) => spec.put(&["sparkConf", "spark.executor.instances"], "0"),
            (executors, None) => spec.put(&["executor", "instances"], executors),
        }
        if app.retries > 0 {
            let policy = json!({
                "type": "OnFailure",
                "onFailureRetries": app.retries,
                "onSubmissionFailureRetries": app.retries,
            });
            spec.put(&["restartPolicy"], policy);
        }
        Some(spec)
    }

    fn apply_defaults(&self, spec: &mut Value, defaults: &Defaults, findings: &mut Findings) {
        let own = self.effective_conf(spec);
        let image = conf::choose_image(spec, &["sparkVersion"], &own, defaults, findings);
        spec.fill(&["image"], image);
        conf::fill_properties(spec, &own, defaults);
        for role in PodRole::BOTH {
            let pod = role.name();
            spec.fill(&[pod], Map::new());
            if own.get(conf::account_key(role)).is_none() {
                spec.put(&[pod, "serviceAccount"], defaults.service_account.of(role).clone());
            }
            if defaults.node_selector.of(role).is_empty() {
                continue;
            }
            let selectors = [
                spec["nodeSelector"].clone(),
                spec[pod]["nodeSelector"].clone(),
                spec.at(&[pod, "template", "spec", "nodeSelector"]).clone(),
            ];
            conf::fill_node_selector(spec, role, defaults, &selectors);
        }
        spec.fill(&["mode"], "cluster");
        if matches!(spec["restartPolicy"]["type"].as_str(), Some("OnFailure" | "Always")) {
            for interval in ["onFailureRetryInterval", "onSubmissionFailureRetryInterval"] {
                spec.fill(&["restartPolicy", interval], RETRY_INTERVAL_SECONDS);
            }
        }
    }

    fn take_ttl(&self, spec: &mut Value) -> Option<Duration> {
        let seconds = spec.remove_at(&["timeToLiveSeconds"])?.as_i64()?;
        Some(Duration::from_secs(seconds.max(0).unsigned_abs()))
    }

    fn check(&self, spec: &mut Value, findings: &mut Findings) {
        conf::check(spec, findings);
        // The file is an argument of spark-submit, inside the operator's own pod.
        if spec["mainApplicationFile"].as_str().is_some_and(|f| f.is_empty() || f.starts_with('-'))
        {
            let message = "cannot be empty or begin with -; give a URI such as local:///app.jar";
            findings.error(in_spec(&["mainApplicationFile"]), message);
        }
        let keyed: [&[&str]; 4] =
            [&["hadoopConf"], &["nodeSelector"], &["driver", "envVars"], &["executor", "envVars"]];
        for map in keyed {
            for (key, value) in spec.at(map).entries() {
                conf::check_key(key, || in_spec(map).join(key), findings);
                conf::warn_of_secret(key, value, || in_spec(map).join(key), findings);
            }
        }
        conf::check_main_file(spec, "mainApplicationFile", findings);
        pods::check(spec, findings);
        for pod in PodRole::BOTH.map(PodRole::name) {
            conf::mend_memory(spec, &[pod, "memory"], findings);
            conf::mend_memory(spec, &[pod, "memoryOverhead"], findings);
        }
        let dead_fields =
            [("failureRetries", "onFailureRetries"), ("retryInterval", "onFailureRetryInterval")];
        for (field, meant) in dead_fields.into_iter().filter(|(field, _)| !spec[field].is_null()) {
            let message = format!(
                "the operator ignores this; write restartPolicy.{meant}, with the type OnFailure"
            );
            findings.ignored.push((in_spec(&[field]), message));
        }
        let policy = &spec["restartPolicy"];
        let counts = ["onFailureRetries", "onSubmissionFailureRetries"];
        if policy["type"] == "OnFailure" && counts.iter().all(|count| policy[count].is_null()) {
            let message = "the operator retries nothing without a count; set onFailureRetries";
            findings.ignored.push((in_spec(&["restartPolicy"]), message.to_owned()));
        }
    }

    fn adapt(&self, spec: &mut Value, circumstances: &Circumstances, findings: &mut Findings) {
        let has_typed_packages = !spec.at(&["deps", "packages"]).items().is_empty();
        if has_typed_packages || spec.text(&["sparkConf", conf::PACKAGES]).is_some() {
            conf::give_ivy_a_cache(spec);
        }
        typed::move_refused_properties(spec);
        if circumstances.lacks_webhook {
            let has_pod_templates = circumstances.schema.has(&in_spec(&["driver", "template"]));
            webhook::do_without(spec, has_pod_templates, findings);
        }
    }

    fn traits(&self, spec: &Value) -> Traits {
        let restart_policy = match spec["restartPolicy"]["type"].as_str() {
            Some("Always") => RestartPolicy::Always,
            Some("OnFailure") => RestartPolicy::OnFailure,
            _ => RestartPolicy::Never,
        };
        Traits {
            needs_webhook: webhook::is_needed(spec),
            has_finalizer: true,
            keeps_pods_for_log: false,
            restart_policy: Some(restart_policy),
        }
    }

    fn label_pods(&self, spec: &mut Value, labels: &Labels) {
        for pod in PodRole::BOTH.map(PodRole::name) {
            for (key, value) in labels {
                spec.put(&[pod, "labels", key], value.as_str());
            }
        }
    }

    fn effective_conf(&self, spec: &Value) -> Conf {
        typed::effective_conf(spec)
    }

    fn set_property(&self, spec: &mut Value, key: &str, value: &str) {
        typed::set_property(spec, key, value);
    }

    fn footprint(&self, spec: &Value, conf: &Conf) -> Footprint {
        let runs_on_jvm = !matches!(spec["type"].as_str(), Some("Python" | "R"));
        conf.footprint(runs_on_jvm, |role| {
            let own = &spec[role.name()];
            Companions::in_template(&own["template"], Some(container_name(role)))
                .with_sidecars(own["sidecars"].items())
                .with_init_containers(own["initContainers"].items())
        })
    }

    fn rule(&self, path: &[&str]) -> Rule {
        rules::for_spec(path)
    }
}
