//! Keeps a finished manifest inside its target.
//!
//! Every leaf of the manifest is judged by a [`Rule`]. The rules are an allow-list: a field or a
//! Kubernetes property that an operator or Spark gains later is refused until it is listed.

use serde_json::Value;
use wildmatch::WildMatch;

use super::{Dialect, Tree, conf};
use crate::model::{Findings, Path, PodRole, Policy, Target, text};

/// The first five hold in every target, and the rest under a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Must be the target's namespace.
    Namespace,
    /// Points Spark at an API server.
    OtherCluster,
    /// Does so too, unless it is `local`, which keeps all work in the driver's pod.
    DriverMaster,
    /// Must be a SparkCluster's service in the same namespace, which a policy must also list.
    Master,
    /// A deploy mode, which must be this one.
    Only(&'static str),
    Allow,
    Image,
    Account,
    Secret,
    /// Files that the operator must not be made to read from its own disk.
    Uris,
    /// Reaches the node or raises privilege, unless it is `false`.
    Host,
    /// Counts as [`Rule::Host`] unless it is this value.
    Hardened(&'static str),
    /// Counts as [`Rule::Host`] if it is zero.
    NotRoot,
    Unlisted,
}

/// Reports every way in which `manifest` leaves `target` or breaks its policy.
pub fn confine(dialect: &dyn Dialect, manifest: &Value, target: &Target) -> Findings {
    let spark_version = manifest.text(&["spec", "runtimeVersions", "sparkVersion"]);
    let mut judge = Judge { dialect, target, spark_version, findings: Findings::default() };
    judge.walk(manifest, &[]);
    if let Some(policy) = &target.policy
        && judge.findings.errors.is_empty()
    {
        judge.check_unsaid(&dialect.effective_conf(&manifest["spec"]), policy);
    }
    judge.findings
}

struct Judge<'a> {
    dialect: &'a dyn Dialect,
    target: &'a Target,
    spark_version: Option<String>,
    findings: Findings,
}

impl Judge<'_> {
    fn walk(&mut self, value: &Value, path: &[&str]) {
        let mut descend = |step: &str, value| self.walk(value, &[path, &[step]].concat());
        match value {
            Value::Object(map) => map.iter().for_each(|(key, value)| descend(key, value)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(i, item)| descend(&i.to_string(), item));
            }
            _ => {
                if let Err(refusal) = self.judge(path, &value.text(&[]).unwrap_or_default()) {
                    self.findings.error(Path::from_iter(path), refusal);
                }
            }
        }
    }

    fn judge(&self, path: &[&str], value: &str) -> Result<(), String> {
        let Target { name, namespace, .. } = self.target;
        let rule = match path {
            ["apiVersion" | "kind"] | ["metadata", "name"] | ["metadata", "annotations", _] => {
                Rule::Allow
            }
            ["metadata", "namespace"] => Rule::Namespace,
            // An operator may copy these to the pods.
            ["metadata", "labels", key] => label(key),
            ["spec", rest @ ..] => self.dialect.rule(rest),
            _ => Rule::Unlisted,
        };
        match (rule, &self.target.policy) {
            (Rule::Namespace, _) if value != namespace => Err(format!(
                "{} is not {namespace}, the namespace of target {name}; \
                 leave it out, or choose a target in that namespace",
                text::quote(value)
            )),
            (Rule::OtherCluster | Rule::DriverMaster | Rule::Master, _)
                if !stays_here(rule, value) =>
            {
                Err(format!("target {name} chooses the cluster; leave it out"))
            }
            (Rule::Only(mode), _) if value != mode => Err(format!(
                "client mode would run the driver inside the operator's pod; use {mode}"
            )),
            (_, Some(policy)) if !self.is_exempt(policy, path, value) => self
                .apply(policy, rule, value)
                .map_err(|what| format!("the policy of target {name} {what}")),
            _ => Ok(()),
        }
    }

    /// What the policy allows by name, and what the target itself sets.
    fn is_exempt(&self, policy: &Policy, path: &[&str], value: &str) -> bool {
        if let ["spec", "sparkConf", key] = path {
            let default = self.target.defaults.spark_conf.get(*key);
            return default.is_some_and(|default| default == value) || matches(&policy.allow, key);
        }
        !policy.allow.is_empty()
            && (1..=path.len()).any(|depth| matches(&policy.allow, &path[..depth].join(".")))
    }

    fn apply(&self, policy: &Policy, rule: Rule, value: &str) -> Result<(), String> {
        let listed = |what: &str, list: Option<&[String]>, value: &str| match list {
            Some(list) if !matches(list, value) => {
                let allowed = if list.is_empty() { "none".to_owned() } else { list.join(", ") };
                Err(format!(
                    "does not allow the {what} {}; it allows {allowed}",
                    text::quote(value)
                ))
            }
            _ => Ok(()),
        };
        let reaches_host = match rule {
            Rule::Image => {
                // The Apache operator fills this in after we have looked.
                let version = self.spark_version.as_deref().unwrap_or_default();
                let image = value.replace("{{SPARK_VERSION}}", version);
                return listed("image", policy.images.as_deref(), &image);
            }
            Rule::Account => {
                return listed("service account", policy.service_accounts.as_deref(), value);
            }
            Rule::Secret => {
                let mut names = value.split(',').filter_map(|name| name.split(':').next());
                return names.try_for_each(|name| listed("Secret", Some(&policy.secrets), name));
            }
            Rule::Uris if !value.split(',').all(is_outside_operator) => {
                return Err("allows only local:// files, from the image, and remote ones".into());
            }
            Rule::Unlisted | Rule::Master => {
                return Err("does not allow this; an admin can list it under policy.allow".into());
            }
            Rule::Host => value != "false",
            Rule::Hardened(safe) => value != safe,
            Rule::NotRoot => value == "0",
            _ => false,
        };
        if reaches_host && !policy.host_access {
            return Err("allows no host access or privileges; leave it out".into());
        }
        Ok(())
    }

    /// A manifest that names no image or account still gets one.
    fn check_unsaid(&mut self, conf: &conf::Conf, policy: &Policy) {
        let name = &self.target.name;
        let driver = conf.get(&conf::account_key(PodRole::Driver)).unwrap_or("default");
        let executor = conf.get(&conf::account_key(PodRole::Executor)).unwrap_or(driver);
        let allowed = |account| self.apply(policy, Rule::Account, account);
        if let Err(what) = allowed(driver).and(allowed(executor)) {
            self.findings.error(["spec"], format!("the policy of target {name} {what}"));
        }
        if policy.images.is_some() && PodRole::BOTH.iter().any(|role| conf.image(*role).is_none()) {
            let message = format!("the policy of target {name} lists its images; name one of them");
            self.findings.error(["spec"], message);
        }
    }
}

fn matches(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(value))
}

fn stays_here(rule: Rule, master: &str) -> bool {
    let service = master.strip_prefix("spark://").and_then(|address| address.split_once(':'));
    match (rule, service) {
        (Rule::DriverMaster, _) => master == "local" || master.starts_with("local["),
        (Rule::Master, Some((name, port))) => {
            text::is_dns_label(name) && port.parse::<u16>().is_ok()
        }
        _ => false,
    }
}

fn is_outside_operator(uri: &str) -> bool {
    let scheme = uri.trim().split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    scheme
        .is_some_and(|s| s != "file" && s != "jar" && s.bytes().all(|b| b.is_ascii_alphanumeric()))
}

/// The service account that a pod template names.
pub fn template_account(template: &Value) -> Option<String> {
    template.text(&["spec", "serviceAccountName"]).or(template.text(&["spec", "serviceAccount"]))
}

pub fn property(key: &str) -> Rule {
    let parts: Vec<_> = key.split('.').collect();
    match parts.as_slice() {
        ["spark", "master"] => Rule::Master,
        ["spark", "remote"] | ["spark", "master", "url", "prefix"] => Rule::OtherCluster,
        ["spark", "submit", "deployMode"] => Rule::Only("cluster"),
        ["spark", "jars" | "files" | "archives"] | ["spark", "submit", "pyFiles"] => Rule::Uris,
        // spark-submit acts on these inside the operator's pod.
        ["spark", "jars" | "kerberos" | "yarn" | "security", ..]
        | ["spark", "driver", "extraJavaOptions" | "defaultJavaOptions"] => Rule::Unlisted,
        ["spark", "kubernetes", rest @ ..] => kubernetes_property(key, rest),
        _ => Rule::Allow,
    }
}

fn kubernetes_property(key: &str, path: &[&str]) -> Rule {
    let after = |marker| key.split_once(marker).unwrap_or_default().1;
    match path {
        ["namespace"] => Rule::Namespace,
        ["context"] => Rule::OtherCluster,
        ["driver", "master"] => Rule::DriverMaster,
        ["container", "image"] | ["driver" | "executor", "container", "image"] => Rule::Image,
        ["container", "image", "pullSecrets"] => Rule::Secret,
        ["authenticate", "driver" | "executor", "serviceAccountName"] => Rule::Account,
        ["driver" | "executor", rest @ ..] => match rest {
            ["label", ..] => label(after(".label.")),
            ["annotation", ..] => annotation(after(".annotation.")),
            ["secretKeyRef", ..] => Rule::Secret,
            ["volumes", "hostPath" | "nfs" | "persistentVolumeClaim", ..] => Rule::Host,
            ["volumes", "emptyDir", ..]
            | ["request" | "limit", "cores"]
            | ["node", "selector", ..]
            | ["scheduler", "name"]
            | ["deleteOnTermination" | "podTemplateContainerName" | "useDriverPodIP"] => {
                Rule::Allow
            }
            _ => Rule::Unlisted,
        },
        ["container", "image", "pullPolicy"]
        | ["node", "selector", ..]
        | ["scheduler", "name"]
        | ["driverEnv" | "allocation" | "dynamicAllocation", ..]
        | ["memoryOverheadFactor"]
        | ["local", "dirs", "tmpfs"] => Rule::Allow,
        _ => Rule::Unlisted,
    }
}

/// A label can grant a cloud identity, or make a pod pass for another job's.
pub fn label(key: &str) -> Rule {
    match key.split_once('/') {
        Some(("app.kubernetes.io" | "firesteel.dev", _)) => Rule::Allow,
        None if !key.starts_with("spark-") && key != "aadpodidbinding" => Rule::Allow,
        _ => Rule::Unlisted,
    }
}

/// Admission webhooks and node agents take their orders from annotations.
pub fn annotation(key: &str) -> Rule {
    match key.split_once('/') {
        Some(("prometheus.io" | "cluster-autoscaler.kubernetes.io" | "karpenter.sh", _)) => {
            Rule::Allow
        }
        _ => Rule::Unlisted,
    }
}

pub fn pod_template(path: &[&str]) -> Rule {
    match path {
        ["metadata", "namespace"] => Rule::Namespace,
        ["metadata", "labels", key] => label(key),
        ["metadata", "annotations", key] => annotation(key),
        ["spec", rest @ ..] => match rest {
            ["serviceAccountName" | "serviceAccount"] => Rule::Account,
            ["imagePullSecrets", ..] => Rule::Secret,
            ["containers" | "initContainers" | "ephemeralContainers", _, rest @ ..] => {
                container(rest)
            }
            ["volumes", _, rest @ ..] => volume(rest),
            ["securityContext", rest @ ..] => security_context(rest),
            [
                "hostNetwork"
                | "hostPID"
                | "hostIPC"
                | "hostAliases"
                | "nodeName"
                | "shareProcessNamespace"
                | "priorityClassName"
                | "runtimeClassName",
                ..,
            ] => Rule::Host,
            [
                "affinity"
                | "tolerations"
                | "nodeSelector"
                | "topologySpreadConstraints"
                | "schedulerName"
                | "dnsConfig"
                | "dnsPolicy"
                | "restartPolicy"
                | "terminationGracePeriodSeconds"
                | "activeDeadlineSeconds"
                | "enableServiceLinks"
                | "automountServiceAccountToken",
                ..,
            ] => Rule::Allow,
            _ => Rule::Unlisted,
        },
        _ => Rule::Unlisted,
    }
}

pub fn container(path: &[&str]) -> Rule {
    match path {
        ["image"] => Rule::Image,
        ["env", _, "valueFrom", "secretKeyRef", "name"] | ["envFrom", _, "secretRef", "name"] => {
            Rule::Secret
        }
        ["securityContext", rest @ ..] => security_context(rest),
        // The kubelet makes a probe's or a hook's request, from the node's own network.
        ["ports", _, "hostPort" | "hostIP"]
        | ["volumeMounts", _, "mountPropagation"]
        | [.., "httpGet" | "tcpSocket", "host"] => Rule::Host,
        [
            "name"
            | "command"
            | "args"
            | "workingDir"
            | "env"
            | "envFrom"
            | "resources"
            | "ports"
            | "volumeMounts"
            | "imagePullPolicy"
            | "lifecycle"
            | "livenessProbe"
            | "readinessProbe"
            | "startupProbe"
            | "restartPolicy"
            | "terminationMessagePolicy",
            ..,
        ] => Rule::Allow,
        _ => Rule::Unlisted,
    }
}

pub fn volume(path: &[&str]) -> Rule {
    match path {
        ["image", "reference"] => Rule::Image,
        ["secret", "secretName"] | ["projected", "sources", _, "secret", "name"] => Rule::Secret,
        ["hostPath" | "nfs" | "persistentVolumeClaim", ..] => Rule::Host,
        ["name" | "emptyDir" | "configMap" | "downwardAPI" | "secret" | "image", ..]
        | ["projected", "defaultMode"]
        | ["projected", "sources", _, "configMap" | "downwardAPI" | "secret", ..] => Rule::Allow,
        _ => Rule::Unlisted,
    }
}

/// Only what takes privileges away is allowed.
pub fn security_context(path: &[&str]) -> Rule {
    match path {
        ["runAsNonRoot"] => Rule::Hardened("true"),
        ["seccompProfile", "type"] => Rule::Hardened("RuntimeDefault"),
        ["runAsUser" | "runAsGroup" | "fsGroup"] => Rule::NotRoot,
        ["readOnlyRootFilesystem"] | ["capabilities", "drop", ..] => Rule::Allow,
        _ => Rule::Host,
    }
}
