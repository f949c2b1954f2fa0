//! An operator that takes each resource through the states that its job names, and keeps a record
//! of what it wrote. It reaches the API server directly, so it works on while the service cannot.

use std::{cell::RefCell, collections::HashMap, pin::pin, time::Duration};

use futures::{StreamExt, TryStreamExt, channel::mpsc, future::join_all};
use tokio::time::sleep;

use crate::{hostility, support::*};

const HOSTILE: &str = "hostile";
const EVICTED: &str = "evicted-once";
const WITH_LOG: &str = "leaves-a-log";

pub struct Script {
    name: &'static str,
    is_apache: bool,
    pub states: &'static [&'static str],
    pub outcome: &'static str,
}

/// So many of the first scripts need nothing that a release lacks.
pub const PLAIN_SCRIPTS: usize = 5;

pub static SCRIPTS: [Script; 8] = [
    Script {
        name: "succeeds",
        is_apache: false,
        states: &["SUBMITTED", "RUNNING", "SUCCEEDING", "COMPLETED"],
        outcome: "SUCCEEDED",
    },
    Script {
        name: "fails",
        is_apache: false,
        states: &["SUBMITTED", "RUNNING", "FAILING", "FAILED"],
        outcome: "FAILED",
    },
    Script {
        name: "retries",
        is_apache: false,
        states: &["RUNNING", "FAILING", "PENDING_RERUN", "RUNNING", "COMPLETED"],
        outcome: "SUCCEEDED",
    },
    Script {
        name: "apache-succeeds",
        is_apache: true,
        states: &["Submitted", "RunningHealthy", "Succeeded", "ResourceReleased"],
        outcome: "SUCCEEDED",
    },
    Script {
        name: "apache-fails",
        is_apache: true,
        states: &["Submitted", "RunningHealthy", "Failed", "ResourceReleased"],
        outcome: "FAILED",
    },
    Script {
        name: HOSTILE,
        is_apache: true,
        states: &["Submitted", "RunningHealthy", "Failed", "ResourceReleased"],
        outcome: "FAILED",
    },
    Script { name: EVICTED, is_apache: false, states: &["RUNNING", "FAILED"], outcome: "FAILED" },
    Script { name: WITH_LOG, is_apache: false, states: &["RUNNING", "FAILED"], outcome: "FAILED" },
];

impl Script {
    pub fn job(&self) -> Value {
        let job = if self.is_apache { apache_job() } else { kubeflow_job() };
        let retry = self.is_retried().then(|| json!({"backoff": "0.2s"}));
        job.with(json!({"retry": retry, "object": {"metadata": {"labels": {"script": self.name}}}}))
    }

    pub fn is_retried(&self) -> bool {
        self.name == EVICTED
    }

    /// Every attempt after the first succeeds.
    pub fn for_attempt(&'static self, number: i32) -> &'static Self {
        if number > 1 { &SCRIPTS[0] } else { self }
    }

    pub fn leaves_log(&self) -> bool {
        self.name == WITH_LOG
    }

    /// How a job ends that is cancelled after so many states.
    pub fn outcome_after(&self, count: usize) -> &'static str {
        match self.states[..count] {
            _ if count == self.states.len() => self.outcome,
            [.., "SUCCEEDING" | "Succeeded"] => "SUCCEEDED",
            _ => "CANCELLED",
        }
    }

    fn status(&self, step: usize) -> Value {
        match self.is_apache {
            true if self.name == HOSTILE => hostility::spoil(apache_status(&self.states[..=step])),
            true => apache_status(&self.states[..=step]),
            false if self.is_retried() => kubeflow_status(self.states[step])
                .with(json!({"applicationState": {"errorMessage": "driver pod not found"}})),
            false => kubeflow_status(self.states[step]),
        }
    }
}

fn script_of(object: &Value) -> &'static Script {
    let labels = &object["metadata"]["labels"];
    let attempt =
        labels["firesteel.dev/attempt"].as_str().map_or(1, |number| number.parse().unwrap());
    SCRIPTS.iter().find(|script| labels["script"] == script.name).unwrap().for_attempt(attempt)
}

pub fn has_ended(object: &Value) -> bool {
    let states = ["/status/applicationState/state", "/status/currentState/currentStateSummary"];
    let state = states.iter().find_map(|pointer| object.pointer(pointer)?.as_str());
    state.as_ref() == script_of(object).states.last()
}

/// What the operator did with the resources of one name.
#[derive(Default)]
pub struct Life {
    pub uids: Vec<String>,
    /// How many of the script's states the API server has acknowledged.
    pub written: usize,
    /// One more if a write went unanswered, and the resource was gone by the next try.
    pub perhaps_written: usize,
    /// How many of them were certainly written before a deletion began.
    pub before_deletion: usize,
    /// The resource was certainly live between these versions, which etcd counts across kinds.
    pub versions: (u64, u64),
    /// The job's last resource was still there, and was not being deleted.
    pub had_rival: bool,
}

pub struct Operator<'a> {
    world: &'a World,
    kubelet: Kubelet,
    lives: RefCell<HashMap<String, Life>>,
    /// The resource that each job has had last.
    latest_names: RefCell<HashMap<String, String>>,
}

impl<'a> Operator<'a> {
    pub async fn new(world: &'a World) -> Self {
        let (lives, latest_names) = Default::default();
        Self { world, kubelet: world.kubelet().await, lives, latest_names }
    }

    pub fn lives(&self) -> HashMap<String, Life> {
        self.lives.take()
    }

    pub async fn run(&self) {
        let (found, new) = mpsc::unbounded();
        let watches = self.world.collections().map(async |path| {
            loop {
                let found =
                    |object: &Value| _ = found.unbounded_send((path.clone(), object.clone()));
                _ = self.watch(&path, found).await;
                sleep(Duration::from_millis(100)).await;
            }
        });
        let plays = new.for_each_concurrent(None, |(path, object)| self.play(path, object));
        tokio::join!(join_all(watches), plays);
    }

    async fn watch(&self, path: &str, found: impl Fn(&Value)) -> anyhow::Result<()> {
        let list = self.world.admin.get(path).await?;
        items(&list["items"]).iter().for_each(&found);
        let version = list["metadata"]["resourceVersion"].as_str().unwrap();
        let mut changes = pin!(self.world.admin.watch(path, version).await?);
        while let Some(change) = changes.try_next().await? {
            if change["type"] == "ADDED" {
                found(&change["object"]);
            }
        }
        Ok(())
    }

    async fn play(&self, collection: String, object: Value) {
        let metadata = &object["metadata"];
        let [name, uid] = ["name", "uid"].map(|field| metadata[field].as_str().unwrap().to_owned());
        let is_new = self.note(&name, |life| {
            let is_new = life.uids.is_empty();
            if !life.uids.contains(&uid) {
                life.uids.push(uid);
            }
            is_new
        });
        if !is_new {
            return;
        }
        let job = metadata["labels"]["firesteel.dev/job-id"].as_str().unwrap();
        let earlier = self.latest_names.borrow_mut().insert(job.to_owned(), name.clone());
        if let Some(earlier) = earlier
            && let Ok(other) = self.world.admin.get(&format!("{collection}/{earlier}")).await
        {
            let is_rival = other["metadata"]["deletionTimestamp"].is_null();
            self.note(&name, |life| life.had_rival = is_rival);
        }
        let script = script_of(&object);
        let (path, mut random) =
            (format!("{collection}/{name}"), fastrand::Rng::with_seed(version_of(&object)));
        if script.leaves_log() {
            hostility::fail_driver(self.world, &self.kubelet, &object).await;
        }
        for step in 0..script.states.len() {
            // Half of the writes follow the last at once, where a watch that merges would lose one.
            sleep(Duration::from_millis(random.u64(..600).saturating_sub(300))).await;
            let written = loop {
                match self.world.admin.set_status(&path, &script.status(step)).await {
                    Ok(written) => break written,
                    Err(error) if error.to_string().contains(&format!("\"{name}\" not found")) => {
                        return;
                    }
                    Err(_) => self.note(&name, |life| life.perhaps_written = step + 1),
                }
                sleep(Duration::from_millis(200)).await;
            };
            self.note(&name, |life| {
                (life.written, life.perhaps_written) = (step + 1, step + 1);
            });
            // An operator stops here, although a finalizer keeps the resource.
            if written["metadata"]["deletionTimestamp"].is_string() {
                return;
            }
            self.note(&name, |life| {
                life.before_deletion = step + 1;
                life.versions = (version_of(&object), version_of(&written));
            });
        }
    }

    fn note<T>(&self, name: &str, change: impl FnOnce(&mut Life) -> T) -> T {
        change(self.lives.borrow_mut().entry(name.to_owned()).or_default())
    }
}
