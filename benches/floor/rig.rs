//! A service as it is deployed, with auth, a policy and metrics, and the job that it is given.

use std::{
    ops::Deref,
    pin::Pin,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use firesteel::{
    client::{self, new_request_id, to_struct},
    dev::Admin,
    proto::{BatchSubmitJobsRequest, Event, SubmitJobRequest, job_spec::Source},
};
use futures::{Stream, StreamExt, stream};

use crate::support::*;

pub const TOKEN: &str = "benchmark";

pub struct Rig {
    pub world: World,
    pub replica: Replica,
    service: Service,
    /// A client of the cluster with the service's own account, as another gateway would have one.
    gateway: Admin,
}

impl Deref for Rig {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}

impl Rig {
    /// `changes` is merged into the configuration.
    pub async fn start(world: World, changes: Value) -> Self {
        let command = world.command(&Self::config(changes));
        Self::of(command, world).await
    }

    pub async fn of_release(servers: &Servers) -> Self {
        let world = World::on(servers).await;
        let command = world.release_command(&Self::config(json!({})));
        Self::of(command.expect("FIRESTEEL_RELEASE_BIN must name a release's binary"), world).await
    }

    fn config(changes: Value) -> String {
        let config = json!({
            "clusters": {"default": {"max_backlog": 0}},
            "targets": {"etl": {
                "namespace": "$NS",
                "service_account": "spark",
                "limits": {"queued": 10_000_000},
                "policy": {"images": ["registry.example.com/*"]},
            }},
            "auth": {"tokens": {"bench": [digest(TOKEN)]}, "grants": [{"who": ["token:bench"], "role": "admin"}]},
        });
        serde_saphyr::to_string(&config.with(changes)).unwrap()
    }

    async fn of(command: Command, world: World) -> Self {
        let replica = Replica::start(command, &world).await;
        replica.mirrors(&world).await;
        let gateway = Admin::connect(&world.folder().join("kubeconfig")).await.unwrap();
        Self { service: replica.as_holder_of(TOKEN), gateway, world, replica }
    }

    pub async fn on(servers: &Servers) -> Self {
        Self::start(World::on(servers).await, json!({})).await
    }

    pub async fn pause(&self) {
        self.ask("Pause", json!({"target": "etl"})).await;
    }

    pub async fn resume(&self) {
        self.ask("Resume", json!({"target": "etl"})).await;
    }

    pub async fn enqueue(&self, count: usize) -> Vec<Job> {
        let batches = stream::iter(0..count / 500).map(|_| submit_batch(self, 500));
        batches.buffered(2).concat().await
    }

    pub async fn wait_for_resources(&self, count: usize) {
        let created = "select count(*) from jobs where state <> 'QUEUED'";
        while self.world.number(created).await < count as i64 {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    }

    /// Every event from now on, or every event of `job`.
    pub async fn events_of(&self, job: Option<&Job>) -> Events {
        let request = match job {
            Some(job) => json!({"jobId": job.id}),
            None => json!({"cursor": self.ask("WatchEvents", json!({})).await["cursor"]}),
        };
        Events::of(self.client.events(message(request)))
    }

    /// The manifest of a new job, as another gateway would create it.
    pub async fn bare_manifest(&self) -> Value {
        let request =
            firesteel::proto::RenderJobRequest { spec: request().spec, server_dry_run: false };
        let manifest = self.client.jobs().render_job(request).await.unwrap().into_inner().manifest;
        let metadata = json!({"name": null, "generateName": "bare-", "labels": {"firesteel.dev/installation": "none"}});
        manifest.parse::<Value>().unwrap().with(json!({"metadata": metadata}))
    }

    pub async fn create_directly(&self, manifest: &Value) {
        let path = format!("{}?fieldValidation=Strict", self.world.collection());
        self.gateway.post(&path, manifest).await.unwrap();
    }
}

pub struct Events(Pin<Box<dyn Stream<Item = Result<Event, client::Error>> + Send>>);

impl Events {
    pub fn of(stream: impl Stream<Item = Result<Event, client::Error>> + Send + 'static) -> Self {
        Self(Box::pin(stream))
    }

    pub async fn next(&mut self, reason: &str) -> Event {
        loop {
            let event = self.0.next().await.unwrap().unwrap();
            if event.reason == reason {
                return event;
            }
        }
    }
}

/// The parameters and the team of a job that differs from every other.
fn next_job() -> (Value, String) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let team = format!("team-{}", number % 20);
    let parameters = json!({"table": format!("t{}", number % 1000), "team": team, "shard": number, "executors": 1 + number % 8});
    (parameters, team)
}

pub fn request() -> SubmitJobRequest {
    let (parameters, team) = next_job();
    let spec = JobSpec {
        source: Some(Source::Text(include_str!("job.yaml").to_owned())),
        parameters: Some(to_struct(parameters)),
        labels: [("team".to_owned(), team)].into(),
        ..JobSpec::default()
    };
    SubmitJobRequest { spec: Some(spec), request_id: new_request_id() }
}

pub fn json_request() -> Value {
    let (parameters, team) = next_job();
    let spec = json!({"text": include_str!("job.yaml"), "parameters": parameters, "labels": {"team": team}});
    json!({"spec": spec, "requestId": new_request_id()})
}

/// The request is made at once, so that timing the future times only the call.
pub fn submit(service: &Service) -> impl Future<Output = Job> {
    let (mut jobs, request) = (service.client.jobs(), request());
    async move { jobs.submit_job(request).await.unwrap().into_inner().job.unwrap() }
}

pub async fn submit_batch(service: &Service, size: usize) -> Vec<Job> {
    let requests = Vec::from_iter((0..size).map(|_| request()));
    let answer = service.client.jobs().batch_submit_jobs(BatchSubmitJobsRequest { requests }).await;
    answer.unwrap().into_inner().responses.into_iter().flat_map(|response| response.job).collect()
}
