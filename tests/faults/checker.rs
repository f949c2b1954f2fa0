//! Compares four accounts of one run, of which only the tables are the service's own.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

use serde::Deserialize;
use sqlx::types::Json;

use crate::{
    callers::{Place, Receipt, Told},
    operator::Life,
    support::*,
};

/// Makes the API server log every create of a SparkApplication in `folder`.
pub fn audit_flags(folder: &Path) -> Vec<String> {
    let resources =
        ["sparkoperator.k8s.io", "spark.apache.org"].map(|group| json!({"group": group}));
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "verbs": ["create"], "resources": resources}],
    });
    fs::write(folder.join("policy"), policy.to_string()).unwrap();
    vec![
        format!("--audit-policy-file={}", folder.join("policy").display()),
        format!("--audit-log-path={}", folder.join("log").display()),
        "--audit-log-maxsize=1000".to_owned(),
    ]
}

/// How often each name has been created.
pub fn creates_in(audit: &Path) -> HashMap<String, usize> {
    let mut creates = HashMap::<_, usize>::new();
    // A killed API server may leave half a line.
    let log = fs::read_to_string(audit.join("log")).unwrap();
    for entry in log.lines().filter_map(|line| line.parse::<Value>().ok()) {
        let is_dry_run = entry["requestURI"].as_str().is_some_and(|uri| uri.contains("dryRun="));
        if entry["responseStatus"]["code"] == 201 && !is_dry_run {
            let name = entry["objectRef"]["name"].as_str().unwrap();
            *creates.entry(name.to_owned()).or_default() += 1;
        }
    }
    creates
}

/// Every record has expired, but for those whose resources are still kept to meet a late create.
pub async fn wait_for_sweep(world: &World) {
    let unswept = "
        select coalesce(jsonb_agg(to_jsonb(jobs) || to_jsonb(attempts)), '[]')
        from jobs join attempts on (job_id, number) = (id, latest_attempt)
        where not (expired and due_for is null)
            and not (doubt_time is not null and delete_time is null and due_time > now())";
    let read = async || sqlx::query_scalar(unswept).fetch_one(&world.database).await.unwrap();
    eventually(async || {
        let jobs: Value = read().await;
        items(&jobs).first().map_or(Ok(()), |job| Err(format!("not swept: {job}")))
    })
    .await;
    let strays = "select count(*) from strays where guard_time is null or guard_time < now()";
    until(async || world.number(strays).await, |left| *left == 0).await;
}

#[derive(Deserialize)]
struct StoredJob {
    id: String,
    /// Nothing for the job of a schedule.
    request_id: Option<String>,
    /// Its attempts' resources.
    names: Vec<String>,
    state: String,
    reason: String,
    was_in_doubt: bool,
    had_log: bool,
    events: Vec<StoredEvent>,
}

#[derive(Deserialize)]
struct StoredEvent {
    index: i32,
    attempt: i32,
    source: String,
    reason: String,
    state: String,
}

impl StoredJob {
    fn has(&self, reason: &str) -> bool {
        self.events.iter().any(|event| event.reason == reason)
    }

    /// Of a job with one attempt, the events count the operator's own runs.
    fn transitions(&self, attempt: i32) -> Vec<&str> {
        let is_wanted = |event: &&StoredEvent| self.names.len() == 1 || event.attempt == attempt;
        let of_operator =
            self.events.iter().filter(is_wanted).filter(|event| event.source == "operator");
        of_operator.map(|event| event.reason.as_str()).collect()
    }
}

pub struct Evidence {
    told: Told,
    /// By resource name, as are the creates.
    lives: HashMap<String, Life>,
    creates: HashMap<String, usize>,
    /// By id.
    jobs: HashMap<String, StoredJob>,
    feed: Vec<Place>,
    resources_left: Vec<String>,
    /// How many jobs the sums of usage have.
    counted: i64,
}

impl Evidence {
    pub async fn gather(
        world: &World,
        audit: &Path,
        told: Told,
        lives: HashMap<String, Life>,
    ) -> Self {
        let creates = creates_in(audit);
        let mut resources_left = Vec::new();
        for path in world.collections() {
            resources_left.extend(world.names_in(&path).await);
        }
        let jobs = sqlx::query_scalar(
            "select to_json(j) from (
                select jobs.*, array(select resource_name from attempts where job_id = id order by number) as names,
                    doubt_time is not null as was_in_doubt,
                        id in (select job_id from had_logs) as had_log,
                    array(select e from events e where e.job_id = id order by index) as events
                from jobs join attempts on (job_id, number) = (id, latest_attempt)) j",
        );
        let jobs: Vec<Json<StoredJob>> = jobs.fetch_all(&world.database).await.unwrap();
        let jobs = jobs.into_iter().map(|Json(job)| (job.id.clone(), job)).collect();
        let feed = sqlx::query_as("select job_id::text, index from events order by cursor");
        let feed = feed.fetch_all(&world.database).await.unwrap();
        let counted = "select (select coalesce(sum(jobs), 0) from usage_sums)::bigint + (select count(*) from uncounted_jobs)";
        Self {
            told,
            lives,
            creates,
            jobs,
            feed,
            resources_left,
            counted: world.number(counted).await,
        }
    }

    pub fn summary(&self) -> String {
        let count =
            |holds: fn(&StoredJob) -> bool| self.jobs.values().filter(|job| holds(job)).count();
        format!(
            "{} jobs: {} cancelled, {} retried, {} with a create in doubt, {} with a WatchGap, {} with a stray\n\
             {} creates audited, at most {} live at once, {} transitions written, {} recorded, {} events",
            self.jobs.len(),
            count(|job| job.state == "CANCELLED"),
            count(|job| job.names.len() > 1),
            count(|job| job.was_in_doubt || job.has("CreateInDoubt")),
            count(|job| job.has("WatchGap")),
            count(|job| job.has("StrayResource")),
            self.creates.values().sum::<usize>(),
            self.most_live(),
            self.lives.values().map(|life| life.written).sum::<usize>(),
            self.jobs
                .values()
                .flat_map(|job| &job.events)
                .filter(|event| event.source == "operator")
                .count(),
            self.feed.len(),
        )
    }

    /// The first `of_release` jobs were begun on a release, which counted no usage.
    pub fn violations(&self, limit: usize, of_release: usize) -> Vec<String> {
        let mut found = Vec::from_iter(self.told.receipts.iter().filter_map(|receipt| {
            let id = &receipt.job_id;
            let violation = self.check(receipt, receipt.number < of_release).err()?;
            let events = self.jobs.get(id).into_iter().flat_map(|job| &job.events);
            let reasons = Vec::from_iter(events.map(|event| event.reason.as_str()));
            Some(format!("job {id}: {violation}; its events are {}", reasons.join(", ")))
        }));
        let requested = self.jobs.values().filter(|job| job.request_id.is_some()).count();
        if requested != self.told.receipts.len() {
            found.push(format!("{} requests made {requested} jobs", self.told.receipts.len()));
        }
        if !(self.jobs.len() - of_release..=self.jobs.len()).contains(&(self.counted as usize)) {
            found.push(format!("usage counts {} of {} jobs", self.counted, self.jobs.len()));
        }
        let twice = self.creates.iter().filter(|(_, creates)| **creates > 1);
        found.extend(twice.map(|(name, _)| format!("resource {name} was created twice")));
        if self.creates.len() * 2 < self.lives.len() {
            found.push("the audit log has missed most creates".to_owned());
        }
        if self.told.feeds.iter().any(|feed| *feed != self.feed) {
            found.push("a resumed stream of all events differs from the table".to_owned());
        }
        if self.most_live() > limit {
            found.push(format!("{} jobs were live at once", self.most_live()));
        }
        let in_doubt = self.jobs.values().filter(|job| job.was_in_doubt);
        let kept = HashSet::<&String>::from_iter(in_doubt.flat_map(|job| &job.names));
        let unswept = self.resources_left.iter().filter(|name| !kept.contains(name));
        found.extend(unswept.map(|name| format!("resource {name} was not swept")));
        found
    }

    fn check(&self, receipt: &Receipt, is_of_release: bool) -> anyhow::Result<()> {
        use anyhow::{Context, ensure};
        let job = self.jobs.get(&receipt.job_id).context("it was acknowledged, and is lost")?;
        ensure!(job.request_id.as_ref() == Some(&receipt.request_id), "it is another request's");
        let most_attempts = if receipt.script.is_retried() { 2 } else { 1 };
        ensure!(
            job.names.len() == most_attempts || (receipt.was_cancelled && job.names.len() == 1),
            "it had {} attempts",
            job.names.len()
        );
        // Its create arrived only after it had been cancelled.
        let came_too_late = receipt.was_cancelled && job.has("StrayResource");
        let unseen = Life::default();
        let (mut life, mut script) = (&unseen, receipt.script);
        for (number, name) in (1..).zip(&job.names) {
            (life, script) =
                (self.lives.get(name).unwrap_or(&unseen), receipt.script.for_attempt(number));
            let creates = self.creates.get(name).map_or(0, |count| *count).max(life.uids.len());
            ensure!(creates <= 1, "attempt {number} was created {creates} times");
            ensure!(!life.had_rival, "attempt {number} began beside the last");

            let recorded = job.transitions(number);
            let is_whole = (life.written..=life.perhaps_written)
                .any(|count| recorded == script.states[..count]);
            let mut written = script.states[..life.perhaps_written].iter();
            let is_in_order = recorded.iter().all(|state| written.any(|other| other == state));
            let is_marked = job.has("WatchGap") || came_too_late;
            ensure!(
                is_whole || (is_in_order && is_marked),
                "{:?} was written, and {recorded:?} recorded",
                &script.states[..life.written]
            );
        }

        let counts = match receipt.was_cancelled {
            true if came_too_late => 0..=0,
            true => life.before_deletion..=life.perhaps_written,
            false => script.states.len()..=life.perhaps_written,
        };
        let may_be_cut_short = *counts.start() < script.states.len();
        let mut outcomes = Vec::from_iter(counts.map(|count| script.outcome_after(count)));
        // A cancel also takes effect between two attempts.
        outcomes.extend(script.is_retried().then_some("CANCELLED"));
        // Release 5c9b868 lets a cancel win until the last state, even if the driver has succeeded.
        outcomes.extend((is_of_release && may_be_cut_short).then_some("CANCELLED"));
        ensure!(
            outcomes.contains(&job.state.as_str())
                && !["ResourceLost", "Timeout"].contains(&job.reason.as_str()),
            "it is {} ({}), and should have run and be one of {outcomes:?}",
            job.state,
            job.reason
        );

        ensure!(job.had_log || !script.leaves_log() || receipt.was_cancelled, "its log is lost");

        let end = job.events.iter().position(|event| event.state == job.state).unwrap_or(0);
        let table = job.events[..=end].iter().map(|event| (job.id.clone(), event.index));
        ensure!(
            table.eq(receipt.stream.iter().cloned()),
            "its resumed stream differs from the table"
        );
        Ok(())
    }

    fn most_live(&self) -> usize {
        let lives = self.lives.values().filter(|life| life.before_deletion > 0);
        let mut steps =
            Vec::from_iter(lives.flat_map(|life| [(life.versions.0, 1), (life.versions.1, -1)]));
        steps.sort_unstable();
        let live = steps.iter().scan(0_usize, |live, (_, step)| {
            *live = live.saturating_add_signed(*step);
            Some(*live)
        });
        live.max().unwrap_or(0)
    }
}
