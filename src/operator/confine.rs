//! Keeps a finished manifest inside its target, by judging every leaf of it by its [`Rule`].

use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    Dialect, Tree, conf,
    policy::{Rule, label},
    uri::is_outside_operator,
};
use crate::model::{Findings, Path, PodRole, Policy, Target, text};

/// Reports every way in which `manifest`, which comes to `conf`, leaves `target` or breaks its policy.
pub fn confine(
    dialect: &dyn Dialect,
    manifest: &Value,
    conf: &conf::Conf,
    target: &Target,
) -> Findings {
    let spark_version = manifest.text(&["spec", "runtimeVersions", "sparkVersion"]);
    let mut judge = Judge { dialect, target, spark_version, findings: Findings::default() };
    judge.walk(manifest, &mut Vec::new());
    if let Some(policy) = &target.policy
        && judge.findings.errors.is_empty()
    {
        judge.check_unsaid(conf, policy);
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
    fn walk<'v>(&mut self, value: &'v Value, path: &mut Vec<&'v str>) {
        match value {
            Value::Object(map) => {
                for (key, value) in map {
                    path.push(key);
                    self.walk(value, path);
                    path.pop();
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.walk(item, &mut [path.as_slice(), &[&index.to_string()]].concat());
                }
            }
            scalar => self.leaf(path, scalar),
        }
    }

    fn leaf(&mut self, path: &[&str], value: &Value) {
        if let Err(refusal) = self.judge(path, value) {
            self.findings.error(Path::from_iter(path), refusal);
        }
    }

    fn judge(&self, path: &[&str], scalar: &Value) -> Result<(), String> {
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
        if matches!(rule, Rule::Allow) {
            return Ok(());
        }
        let value = &scalar.text(&[]).unwrap_or_default();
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
            // Text that reads "false" can be the name of a claim, a node or a path.
            (Rule::Host, _) if scalar == false => Ok(()),
            (_, Some(policy)) => match self.apply(policy, rule, value) {
                Err(what) if !self.is_exempt(policy, path, value) => {
                    Err(format!("the policy of target {name} {what}"))
                }
                _ => Ok(()),
            },
            (_, None) => Ok(()),
        }
    }

    /// What the policy allows by name, and what the target itself sets.
    fn is_exempt(&self, policy: &Policy, path: &[&str], value: &str) -> bool {
        if let ["spec", "sparkConf", key] = path {
            let default = self.target.defaults.spark_conf.get(*key);
            return default.is_some_and(|default| default == value) || matches(&policy.allow, key);
        }
        // In a rerun's manifest, such a property of the target's has moved to a field.
        let moved = match path {
            ["spec", "image"] => Some(conf::IMAGE),
            ["spec", role, "image"] => PodRole::named(role).map(conf::image_key),
            ["spec", role, "serviceAccount"] => PodRole::named(role).map(conf::account_key),
            _ => None,
        };
        if moved
            .and_then(|key| self.target.defaults.spark_conf.get(key))
            .is_some_and(|own| own == value)
        {
            return true;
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
            Rule::Image | Rule::Account | Rule::Secret | Rule::Uris if value.contains("${") => {
                return Err(
                    "cannot judge ${…}, which Spark fills in later; write the value out".into()
                );
            }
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
                return Err("allows only local:// files, from the image, and remote ones, as valid URIs without spaces".into());
            }
            Rule::Exactly(allowed) if value == allowed => false,
            Rule::Unlisted | Rule::Master | Rule::Exactly(_) => {
                return Err("does not allow this; an admin can list it under policy.allow".into());
            }
            Rule::Host => true,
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
        let driver = conf.get(conf::account_key(PodRole::Driver)).unwrap_or("default");
        let executor = conf.get(conf::account_key(PodRole::Executor)).unwrap_or(driver);
        let allowed = |account| self.apply(policy, Rule::Account, account);
        if let Err(what) = allowed(driver).and(allowed(executor)) {
            self.findings.error(["spec"], format!("the policy of target {name} {what}"));
        }
        if policy.images.is_some() && !conf.has_images() {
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
