//! The Apache operator's SparkApplication.

use std::{sync::LazyLock, time::Duration};

use serde_json::{Value, json};

use super::{
    adapt::{self, template_path},
    history::{self, Entry},
};
use crate::{
    model::{
        Application, Bookmark, Defaults, Effect, EventType, Findings, Kind, Labels, Language,
        LiveState, Observation, Outcome, Path, PodRole, Schema, Snapshot, Traits,
    },
    operator::{
        self, Circumstances, Dialect, Footprint, Tree,
        conf::{self, Conf, in_spec},
        policy::{self, Rule},
        size::Companions,
    },
};

const PACKAGE_PROPERTIES: [&str; 4] =
    ["spark.jars.packages", "spark.jars.excludes", "spark.jars.repositories", "spark.jars.ivy"];
const TERMINAL: [&str; 2] = ["ResourceReleased", "TerminatedWithoutReleaseResources"];

/// A state is a Warning if it is a failure, or if nothing else would ever report it. One that
/// escalates to a failure by itself (`InitializedBelowThresholdExecutors`) stays Normal.
fn event_type(entry: &Entry, spec: &str) -> EventType {
    match entry.state.as_str() {
        "TerminatedWithoutReleaseResources" if spec.contains(adapt::KEPT_FOR_LOG) => {
            EventType::Normal
        }
        "RunningWithBelowThresholdExecutors" | "TerminatedWithoutReleaseResources" => {
            EventType::Warning
        }
        _ if entry.is_failure() => EventType::Warning,
        _ => EventType::Normal,
    }
}

fn effect(entry: &Entry, earlier: &[Entry]) -> Effect {
    match entry.state.as_str() {
        "Submitted" | "DriverRequested" | "DriverStarted" => Effect::Enter(LiveState::Submitted),
        "DriverReady"
        | "InitializedBelowThresholdExecutors"
        | "RunningHealthy"
        | "RunningWithPartialCapacity"
        | "RunningWithBelowThresholdExecutors" => Effect::Enter(LiveState::Running),
        "ScheduledToRestart" if earlier.last().is_some_and(Entry::is_failure) => {
            Effect::RetryFailure
        }
        "ScheduledToRestart" => Effect::Enter(LiveState::Retrying),
        state if TERMINAL.contains(&state) => Effect::End(outcome(entry, earlier)),
        // Success and the failures are provisional: a restart, or even success, may follow.
        _ => Effect::None,
    }
}

/// The terminal states hide the outcome, which is the last state before them.
fn outcome(terminal: &Entry, earlier: &[Entry]) -> Outcome {
    match earlier.iter().rfind(|entry| !TERMINAL.contains(&entry.state.as_str())) {
        Some(last) if last.state == "Succeeded" => last.outcome(true),
        Some(last) if last.is_failure() => last.outcome(false),
        _ => Outcome { is_clean_up: true, ..terminal.outcome(false) },
    }
}

pub struct SparkApplication;

impl Dialect for SparkApplication {
    fn operator(&self) -> &'static str {
        super::OPERATOR
    }

    fn kind(&self) -> Kind {
        Kind::new(super::API_VERSION, "SparkApplication")
    }

    fn earlier_api_versions(&self) -> &'static [&'static str] {
        super::EARLIER_API_VERSIONS
    }

    fn outline(&self) -> &'static Schema {
        static OUTLINE: LazyLock<Schema> =
            LazyLock::new(|| operator::manifest_outline(include_str!("application.yaml")));
        &OUTLINE
    }

    fn pod_templates(&self) -> Vec<Path> {
        PodRole::BOTH.map(|role| in_spec(&template_path(role))).into()
    }

    fn observe(&self, resource: Snapshot, since: &Bookmark) -> Observation {
        history::observe(resource.status, since, |entry, earlier| {
            (event_type(entry, resource.spec), effect(entry, earlier))
        })
    }

    fn spec_for_application(&self, app: &Application) -> Option<Value> {
        let mut spec = json!({});
        let mut jars = app.jars.clone();
        if jars.is_empty() {
            jars.extend(app.spark_conf.get("spark.jars").cloned());
        }
        let main_field = match app.language() {
            Language::Python => "pyFiles",
            Language::R => "sparkRFiles",
            Language::Jvm => {
                // The operator adds the main jar to `spark.jars` only if that is unset.
                if !jars.is_empty() {
                    jars.insert(0, app.main_file.clone());
                }
                "jars"
            }
        };
        spec.put(&[main_field], app.main_file.as_str());
        let runner = match app.language() {
            Language::Python => Some("org.apache.spark.deploy.PythonRunner"),
            Language::R => Some("org.apache.spark.deploy.RRunner"),
            Language::Jvm => app.main_class.as_deref(),
        };
        spec.put(&["mainClass"], runner);
        spec.put(&["driverArgs"], (!app.arguments.is_empty()).then(|| json!(app.arguments)));
        spec.put(super::SPARK_VERSION, app.spark_version.clone());
        if app.retries > 0 {
            let config = json!({"restartPolicy": "OnFailure", "maxRestartAttempts": app.retries});
            spec.put(&["applicationTolerations", "restartConfig"], config);
        }

        let mut set = |key: &str, value: Option<String>| spec.put(&["sparkConf", key], value);
        let list = |items: &[String]| (!items.is_empty()).then(|| items.join(","));
        let number = |number: Option<i32>| number.map(|number| number.to_string());
        for (key, value) in &app.spark_conf {
            set(key, Some(value.clone()));
        }
        set(conf::IMAGE, app.image.clone());
        set("spark.jars", list(&jars));
        set("spark.submit.pyFiles", list(&app.py_files));
        set("spark.files", list(&app.files));
        set("spark.archives", list(&app.archives));
        set("spark.jars.packages", list(&app.packages));
        for (variable, value) in &app.env {
            set(&format!("spark.kubernetes.driverEnv.{variable}"), Some(value.clone()));
            set(&format!("spark.executorEnv.{variable}"), Some(value.clone()));
        }
        for role in PodRole::BOTH {
            let (pod, size) = (role.name(), app.sizes.of(role));
            set(&format!("spark.{pod}.cores"), number(size.cores));
            set(&format!("spark.{pod}.memory"), size.memory.clone());
            set(&format!("spark.{pod}.memoryOverhead"), size.memory_overhead.clone());
            for (variable, (name, key)) in &app.secret_env {
                let property = format!("spark.kubernetes.{pod}.secretKeyRef.{variable}");
                set(&property, Some(format!("{name}:{key}")));
            }
        }
        if app.max_executors.is_some() {
            set("spark.dynamicAllocation.enabled", Some("true".into()));
            set("spark.dynamicAllocation.shuffleTracking.enabled", Some("true".into()));
            set("spark.dynamicAllocation.minExecutors", number(app.executors));
            set("spark.dynamicAllocation.maxExecutors", number(app.max_executors));
        } else {
            set("spark.executor.instances", number(app.executors));
        }
        Some(spec)
    }

    fn apply_defaults(&self, spec: &mut Value, defaults: &Defaults, findings: &mut Findings) {
        let own = self.effective_conf(spec);
        let image = conf::choose_image(spec, super::SPARK_VERSION, &own, defaults, findings);
        spec.fill(&["sparkConf", conf::IMAGE], image);
        conf::fill_properties(spec, &own, defaults);
        for role in PodRole::BOTH {
            let key = conf::account_key(role);
            if own.get(key).is_none() {
                spec.put(&["sparkConf", key], defaults.service_account.of(role).clone());
            }
            let in_template = spec.at(&template_path(role))["spec"]["nodeSelector"].clone();
            conf::fill_node_selector(spec, role, defaults, &[in_template]);
        }
    }

    fn take_ttl(&self, spec: &mut Value) -> Option<Duration> {
        let millis = spec.remove_at(&["applicationTolerations", "ttlAfterStopMillis"])?;
        // A negative TTL is the operator's way to say "none".
        millis.as_u64().map(Duration::from_millis)
    }

    fn check(&self, spec: &mut Value, findings: &mut Findings) {
        conf::check(spec, findings);
        for field in ["jars", "pyFiles", "sparkRFiles"] {
            conf::check_main_file(spec, field, findings);
        }
        for role in PodRole::BOTH {
            conf::check_pod_template(spec, &template_path(role), findings);
            let key = conf::core_limit_key(role);
            conf::check_core_limit(self, spec, role, &["sparkConf", key], findings);
        }
    }

    fn adapt(&self, spec: &mut Value, circumstances: &Circumstances, _: &mut Findings) {
        if spec.text(&["sparkConf", conf::PACKAGES]).is_some() {
            conf::give_ivy_a_cache(spec);
        }
        adapt::move_files(spec);
        adapt::name_spark_container(spec);
        adapt::outlast_start_timeout(spec, circumstances.start_timeout);
        adapt::keep_driver_for_log(spec);
    }

    fn traits(&self, spec: &Value) -> Traits {
        Traits {
            needs_webhook: false,
            has_finalizer: true,
            keeps_pods_for_log: !spec["sparkConf"][adapt::KEPT_FOR_LOG].is_null(),
            restart_policy: Some(adapt::restart_policy(spec)),
        }
    }

    fn label_pods(&self, spec: &mut Value, labels: &Labels) {
        for pod in PodRole::BOTH.map(PodRole::name) {
            for (key, value) in labels {
                let property = format!("spark.kubernetes.{pod}.label.{key}");
                spec.put(&["sparkConf", &property], value.as_str());
            }
        }
    }

    fn effective_conf(&self, spec: &Value) -> Conf {
        let mut conf = Conf::of(spec);
        for role in PodRole::BOTH {
            let key = conf::account_key(role);
            if conf.get(key).is_none() {
                conf.overlay(key, policy::template_account(spec.at(&template_path(role))));
            }
        }
        conf
    }

    fn footprint(&self, spec: &Value, conf: &Conf) -> Footprint {
        let is_script = spec.text(&["pyFiles"]).or(spec.text(&["sparkRFiles"])).is_some();
        conf.footprint(spec.text(&["jars"]).is_some() || !is_script, |role| {
            let spark_container = conf.get(&adapt::container_key(role));
            Companions::in_template(spec.at(&template_path(role)), spark_container)
        })
    }

    fn rule(&self, path: &[&str]) -> Rule {
        match path {
            // In client mode the operator appends Failed for ever and never lifts its finalizer.
            ["deploymentMode"] => Rule::Only("ClusterMode"),
            // This operator runs no spark-submit, so only the driver fetches packages.
            ["sparkConf", key] if PACKAGE_PROPERTIES.contains(key) => Rule::Allow,
            ["sparkConf", key] => policy::property(key),
            ["jars" | "pyFiles" | "sparkRFiles" | "files"] => Rule::Uris,
            ["driverSpec" | "executorSpec", "podTemplateSpec", rest @ ..] => {
                policy::pod_template(rest)
            }
            [_, _, metadata, "namespace"] if metadata.ends_with("Metadata") => Rule::Namespace,
            ["mainClass" | "driverArgs" | "runtimeVersions" | "applicationTolerations", ..] => {
                Rule::Allow
            }
            _ => Rule::Unlisted,
        }
    }
}
