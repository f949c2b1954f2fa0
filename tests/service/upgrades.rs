//! What a release has stored opens in this one, and replicas of two releases do each other no harm.

use std::{fs, path::Path};

use firesteel::{
    dev::{self, Kubernetes, Postgres, Process, Scratch, free_port},
    proto::SubmitJobRequest,
};
use nix::sys::signal::Signal;
use prost::Message;
use sqlx::{AssertSqlSafe, PgPool};

use crate::support::*;

/// What `firesteel dev` of release 5c9b868 left behind. The folder's README says how it was made.
struct Release {
    /// Each job, and all else that the release answered, as a method, a request and its answer.
    calls: Vec<Value>,
}

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new("tests/data/5c9b868").join(name)).unwrap()
}

impl Release {
    /// Creates its resources anew in `namespace`, and gives its database their new UIDs and versions.
    async fn restore(admin: &dev::Admin, namespace: &str, database: &PgPool) -> Self {
        let mut texts = ["database.sql", "calls.json"].map(fixture);
        let resources: Vec<Value> = serde_json::from_str(&fixture("resources.json")).unwrap();
        let all =
            format!("/apis/sparkoperator.k8s.io/v1beta2/namespaces/{namespace}/sparkapplications");
        for resource in &resources {
            let name = resource["metadata"]["name"].as_str().unwrap();
            admin.post(&all, resource).await.unwrap();
            let created =
                admin.set_status(&format!("{all}/{name}"), &resource["status"]).await.unwrap();
            let uid = created["metadata"]["uid"].as_str().unwrap();
            for text in &mut texts {
                *text = text.replace(&format!("$UID({name})"), uid);
                *text =
                    text.replace(&format!("$VERSION({name})"), &version_of(&created).to_string());
            }
        }
        let [dump, calls] = texts.map(|text| text.replace("$NS", namespace));
        sqlx::migrate!().run_to(1, database).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(dump)).execute(database).await.unwrap();
        Self { calls: serde_json::from_str(&calls).unwrap() }
    }

    /// The answer that the release gave about the job with this name.
    fn job(&self, name: &str) -> Job {
        let call = self.calls.iter().find(|call| call["answer"]["job"]["name"] == name).unwrap();
        message(call["answer"]["job"].clone())
    }

    /// Asks all that the release was asked, and expects its very answers.
    async fn assert_is_whole(&self, service: &Service, except_jobs: &[Job]) {
        assert_eq!(self.calls.len(), 28);
        for call in &self.calls {
            let (method, request) = (call["method"].as_str().unwrap(), &call["request"]);
            let answer = service.call(method, request.clone()).await;
            let answer =
                answer.map(without_additions).map_err(|status| status.message().to_owned());
            let both = format!("{call} {answer:?}");
            if except_jobs.iter().any(|job| both.contains(&job.id)) {
                continue;
            }
            let expected = match call["answer"]["error"].as_str() {
                Some(error) => Err(error.to_owned()),
                None => Ok(Service::respell(method, &call["answer"])),
            };
            assert_eq!(answer, expected, "{method} {request}");
        }
    }
}

#[tokio::test]
async fn a_database_of_the_release_opens_whole_and_its_jobs_go_on() {
    let world = World::new().await;
    let release = Release::restore(&world.admin, &world.namespace, &world.database).await;
    let service = world.serve(&fixture("config.yaml")).await;
    service.mirrors(&world).await;
    release.assert_is_whole(&service, &[]).await;

    let of_user_code =
        async || service.ask("ListJobs", json!({"filter": {"cause": "UserCode"}})).await;
    until(of_user_code, |found| items(&found["jobs"]).len() == 2).await;

    let [running, next] = ["running", "next-in-turn"].map(|name| release.job(name));
    world.play(&running, &["COMPLETED"]).await;
    service.reaches(&running, JobState::Succeeded).await;
    service.ask("Resume", json!({"target": "etl"})).await;
    service.reaches(&next, JobState::Submitted).await;
}

#[tokio::test]
async fn a_request_id_of_the_release_matches_its_spec_in_any_encoding() {
    let world = World::new().await;
    let release = Release::restore(&world.admin, &world.namespace, &world.database).await;
    let service = world.serve(&fixture("config.yaml")).await;
    // Messages that follow each other are merged, so this is the spec back to front.
    let pieces = [
        json!({"requestId": "succeeded"}),
        json!({"spec": {"logicalTime": "2026-03-01T00:00:00Z"}}),
        json!({"spec": {"labels": {"tier": "gold"}}}),
        json!({"spec": {"labels": {"team": "data"}}}),
        json!({"spec": {"parameters": {"rows": 3}}}),
        json!({"spec": {"parameters": {"mode": "pass"}}}),
        json!({"spec": {"template": {"name": "script"}, "name": "succeeded"}}),
    ];
    let pieces = pieces.map(|piece| message::<SubmitJobRequest>(piece).encode_to_vec());
    let answer = service.call_encoded("SubmitJob", &pieces.concat()).await.unwrap();
    assert_eq!(answer["job"]["id"], release.job("succeeded").id);

    let again = "submit --template script --name succeeded --request-id succeeded \
                 -p rows:=3 -p mode=pass -l tier=gold -l team=data --date 2026-03-01";
    assert_eq!(Shell(&world, &service).job(again).await.id, release.job("succeeded").id);
}

#[tokio::test]
async fn a_dev_folder_of_the_release_opens_whole() {
    let folder = Scratch::new().unwrap();
    let data = folder.path().join("data");
    let release = {
        let postgres = Postgres::start(&data, &[]).await.unwrap();
        let kubernetes = Kubernetes::start(&data, &[]).await.unwrap();
        let admin = kubernetes.admin().await.unwrap();
        admin.install(&dev::definitions()).await.unwrap();
        let database = PgPool::connect(&postgres.url("postgres")).await.unwrap();
        Release::restore(&admin, "default", &database).await
    };
    // The servers' own files are not text, so they are made anew. They must lie where the release
    // put them, and be of a version that reads the release's.
    for path in fixture("files.txt").lines() {
        assert!(data.join(path).exists(), "{path} is no longer kept");
    }
    assert_eq!(
        fs::read_to_string(data.join("postgres/data/PG_VERSION")).unwrap(),
        fixture("PG_VERSION")
    );

    let (config, log) = (folder.path().join("config.yaml"), folder.path().join("log"));
    fs::write(&config, fixture("config.yaml").replace("$NS", "default")).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_firesteel"));
    command
        .args(["dev", "--listen", &address, "--data-dir"])
        .arg(&data)
        .arg("--config")
        .arg(config);
    let is_ready =
        || async { fs::read_to_string(&log).is_ok_and(|log| log.contains("listens on")) };
    let _dev = Process::serve(&mut command, Signal::SIGTERM, &log, is_ready).await.unwrap();
    // A job that ran when the stack was stopped has lost its driver, and is failed by the runner.
    // The next job under its serial key then has its turn.
    let changed = ["running", "next-in-turn"].map(|name| release.job(name));
    release.assert_is_whole(&Service::at(&address, None), &changed).await;
}

/// The statements are the release's own. It tells its callers to try again on the code 55000.
#[tokio::test]
async fn a_replica_of_the_release_is_not_ready_holds_no_lease_reads_no_feed_and_writes_no_job() {
    let (world, _service) = World::served().await;
    world.expire_leases().await;
    let table = [
        ("select to_json(id) from installation", "42703"),
        (
            "insert into leases select 'default', 'old', 1, now() on conflict (cluster) do nothing",
            "23502",
        ),
        ("select json_build_object('horizon', feed_horizon) from installation", "55000"),
        ("select queue_wait(null::jobs, null)", "55000"),
        ("select insert_jobs('[]', '{}', '{}', '{}', '{}', '[]')", "55000"),
        ("select change_jobs('[]', '[]', '{}')", "55000"),
    ];
    for (statement, code) in table {
        let refusal = sqlx::query(statement).execute(&world.database).await.unwrap_err();
        assert_eq!(refusal.as_database_error().unwrap().code().unwrap(), code, "{statement}");
    }
}

#[tokio::test]
async fn a_replica_runs_on_a_later_format_until_that_shuts_it_out() {
    let (world, mut service) = World::served().await;
    let later = "
        insert into _sqlx_migrations values (9999, 'later', now(), true, '', 0);
        alter function feed_head set application_name = 'later'";
    world.execute(later).await;
    service.terminate().await;
    service.restart().await;
    service.reaches(&service.submit(kubeflow_job()).await, JobState::Submitted).await;
    let kept = "select count(proconfig) from pg_proc where proname = 'feed_head'";
    assert_eq!(world.number(kept).await, 1);

    world.execute("update installation set oldest_writer = 9999").await;
    let submitted = service.call("SubmitJob", json!({"spec": kubeflow_job()})).await;
    assert_eq!(submitted.unwrap_err().code(), Code::Unavailable);
    let readiness = service.http("/readyz").await;
    assert_contains(&readiness, "503");
    assert_contains(&readiness, "migrated to a later release");
    assert_refused(service.call("ListJobs", json!({})).await, Code::Unavailable, "a later release");
    until(async || service.log(), |log| log.contains("gives up the cluster")).await;
    assert_eq!(world.number("select count(*) from jobs").await, 1);
}

/// Nothing but rows may carry state, since logical replication copies nothing else.
#[tokio::test]
async fn a_queue_of_format_1_keeps_its_order_ahead_of_new_jobs_and_no_sequence_is_left() {
    let world = World::new().await;
    sqlx::migrate!().run_to(1, &world.database).await.unwrap();
    world.execute(&include_str!("../data/format-1.sql").replace("$NS", &world.namespace)).await;
    let config = "targets: {etl: {namespace: $NS, limits: {jobs: 1}}}";
    let service = world.serve(config).await;
    assert_eq!(world.number("select count(*) from pg_sequences").await, 0);

    let new = service.submit(kubeflow_job().with(json!({"name": "third"}))).await;
    service.ask("Resume", json!({"target": "etl"})).await;
    for name in ["first", "second", "third"] {
        let live = json!({"filter": {"states": ["JOB_STATE_SUBMITTED"]}});
        let live = until(
            async || service.ask("ListJobs", live.clone()).await["jobs"][0].clone(),
            Value::is_object,
        );
        let job: Job = message(live.await);
        assert_eq!(job.name, name);
        world.play(&job, &["COMPLETED"]).await;
        service.reaches(&job, JobState::Succeeded).await;
    }
    assert_eq!(service.get(&new).await.state(), JobState::Succeeded);

    let failed = service.ask("ListJobs", json!({"filter": {"states": ["JOB_STATE_FAILED"]}})).await;
    let failed: Job = message(failed["jobs"][0].clone());
    assert_eq!(failed.diagnosis.unwrap().cause, "UserCode");
    assert_contains(
        service.log_of(json!({"jobId": failed.id})).await.unwrap().join("\n"),
        "ValueError",
    );
}

/// The release showed no signature, no priority outside a spec, and no place in the queue.
fn without_additions(value: Value) -> Value {
    match value {
        Value::Object(mut fields) => {
            fields.shift_remove("signature");
            if fields.contains_key("creator") {
                fields.shift_remove("priority");
            }
            fields.into_iter().map(|(key, value)| (key, without_additions(value))).collect()
        }
        Value::String(text) if text.ends_with("ahead of it") => {
            text.rsplit_once("; ").unwrap().0.into()
        }
        Value::Array(items) => items.into_iter().map(without_additions).collect(),
        other => other,
    }
}
