//! The console's guards, and the Spark UI's. `tests/browser` has its pages.

use axum::response::{Html, IntoResponse, Response};
use http::{StatusCode, request::Parts};

use crate::support::*;

const AUTH: &str = "auth:
  grants:
    - {who: ['token:viewer'], role: viewer}
    - {who: ['token:submitter', 'token:colleague'], role: submitter}
  tokens:";

fn config(callers: &[&str]) -> String {
    let token = |name| format!("\n    {name}: [{}]", digest(&format!("secret-{name}")));
    format!("{AUTH}{}", String::from_iter(callers.iter().map(token)))
}

fn header<'a>(answer: &'a Answer, name: &str) -> &'a str {
    answer.headers[name][0].as_str().unwrap_or_else(|| panic!("no {name} in {answer:?}"))
}

/// What a browser would send back.
fn cookie_in(answer: &Answer) -> String {
    header(answer, "set-cookie").split(';').next().unwrap().to_owned()
}

/// Someone who has signed in.
struct Visitor {
    origin: String,
    cookie: String,
}

impl Visitor {
    async fn of(service: &Replica, name: &str) -> Self {
        let mut visitor =
            Self { origin: format!("http://{}", service.address), cookie: String::new() };
        visitor.cookie =
            cookie_in(&visitor.post("/sign-in", &format!("token=secret-{name}")).await);
        visitor
    }

    async fn get(&self, path: &str) -> Answer {
        curl(&["--path-as-is", "--cookie", &self.cookie, &format!("{}{path}", self.origin)]).await
    }

    async fn post(&self, path: &str, form: &str) -> Answer {
        let (url, origin) = (format!("{}{path}", self.origin), format!("origin: {}", self.origin));
        curl(&["--cookie", &self.cookie, "--header", &origin, "--data", form, &url]).await
    }

    /// Gives who it is at the Spark UIs' origin, and the path of the job's UI there.
    async fn enter_spark_ui(&self, job: &Job) -> (Self, String) {
        let opened = self.post(&format!("/jobs/{}/spark-ui", job.id), "").await;
        let url = header(&opened, "location");
        let entered = curl(&[url]).await;
        assert_eq!(curl(&[url]).await.status, 401, "a pass is taken once");
        let origin = url.split_once("/enter").unwrap().0.to_owned();
        (Self { origin, cookie: cookie_in(&entered) }, header(&entered, "location").to_owned())
    }
}

#[tokio::test]
async fn a_session_opens_pages_and_no_call_and_ends_with_its_time_or_its_token() {
    let (world, service) = World::configured(&config(&["viewer", "submitter", "colleague"])).await;
    let job = caller(&service, "submitter").submit(kubeflow_job()).await;
    let (viewer, submitter) =
        (Visitor::of(&service, "viewer").await, Visitor::of(&service, "submitter").await);
    let page = submitter.get("/jobs").await;
    assert_contains(page.text(), &job.id);
    assert_eq!(
        header(&page, "content-security-policy"),
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
    );
    let cookie = ["--cookie", &submitter.cookie];
    assert_eq!(service.post("ListJobs", &json!({}), &cookie).await.status, 401);

    let cancel = format!("/jobs/{}/cancel", job.id);
    let url = format!("{}{cancel}", submitter.origin);
    for from in ["origin:", "origin: http://127.0.0.1:1", "sec-fetch-site: same-site"] {
        let answer = curl(&[cookie[0], cookie[1], "--header", from, "--data", "", &url]).await;
        assert_eq!(answer.status, 403, "{from}");
    }
    let as_image = ["--header", "sec-fetch-site: same-site", "--header", "sec-fetch-dest: image"];
    assert_eq!(curl(&[&cookie[..], &as_image, &[&submitter.origin]].concat()).await.status, 403);
    let planted = format!("{}; {}", viewer.cookie, submitter.cookie);
    assert_eq!(curl(&["--cookie", &planted, &submitter.origin]).await.status, 303);
    assert_eq!(viewer.post("/sign-in", &"x".repeat(70_000)).await.status, 413);
    for filter in ["state=active&labels=team%3Dads", "state=failed&state=active"] {
        assert_eq!(submitter.post(&format!("/jobs/cancel?{filter}"), "").await.status, 400);
    }
    assert_eq!(viewer.post(&cancel, "").await.status, 403);
    assert_eq!(submitter.get(&cancel).await.status, 405);
    assert_eq!(
        world.number("select count(*) from audit_entries where action = 'CancelJob'").await,
        0
    );
    assert_eq!(submitter.post(&cancel, "").await.status, 303);
    let cancels = "select count(*) from audit_entries where action = 'CancelJob' and actor = 'token:submitter'";
    assert_eq!(world.number(cancels).await, 1);

    assert_eq!(viewer.get("/usage").await.status, 200);
    world.execute("update sessions set expire_time = now() where caller = 'token:viewer'").await;
    assert_eq!(header(&viewer.get("/usage").await, "location"), "/sign-in?next=%2Fusage");

    let rotated = config(&["viewer", "submitter", "colleague"])
        .replace(&digest("secret-submitter"), &digest("rotated"));
    std::fs::rename(world.write("next.yaml", rotated), service.config_file()).unwrap();
    until(async || submitter.get("/jobs").await.status, |status| *status == 303).await;
}

/// It shows all that has reached it, and tries to set a cookie.
fn driver(request: &Parts) -> Response {
    if request.uri.path().ends_with("/proxy/") {
        return (StatusCode::FOUND, [("location", "http://10.244.0.7:4040/jobs/")]).into_response();
    }
    if request.uri.path().ends_with("/executors") {
        return r#"[{"id": "hunter2-hunter2", "cores": 1024, "argument": "token="}]"#
            .into_response();
    }
    let page = format!(
        "<head></head>{} {} {:?} hunter2-hunter2",
        request.method, request.uri, request.headers
    );
    ([("set-cookie", "planted=1")], Html(page)).into_response()
}

#[tokio::test]
async fn the_spark_ui_is_one_drivers_and_learns_nothing_of_its_viewer() {
    let world = World::new().await;
    let (proxy, kubelet) = (world.proxy().await, world.kubelet().await);
    proxy.on("/proxy/", Action::Answer(driver));
    let mut command = world.command(&config(&["viewer", "submitter", "colleague"]));
    command.args(["--ui-listen", "127.0.0.1:0"]);
    let service = Replica::start(command, &world).await;
    let creator = caller(&service, "submitter");
    let secret =
        json!({"sparkConf": {"spark.db.password": "hunter2-hunter2", "spark.max.tokens": "1024"}});
    let jobs = creator.submit_many(2, kubeflow_job().with_spec(secret)).await;
    let (job, open) = (&jobs[0], format!("/jobs/{}/spark-ui", jobs[0].id));
    let colleague = Visitor::of(&service, "colleague").await;
    assert_contains(colleague.post(&open, "").await.text(), "has no running driver");

    let pod = world.pod(&kubelet, job, "driver").await;
    pod.start().await;
    world.pod(&kubelet, &jobs[1], "driver").await.start().await;
    assert_eq!(Visitor::of(&service, "viewer").await.post(&open, "").await.status, 403);
    let (inside, root) = colleague.enter_spark_ui(job).await;
    assert_ne!(inside.origin, colleague.origin);
    assert_eq!(header(&inside.get(&root).await, "location"), format!("{root}jobs/"));

    let both = format!("{}; {}", inside.cookie, colleague.cookie);
    let with_both = Visitor { origin: inside.origin.clone(), cookie: both };
    let page = with_both.get(&format!("{root}stages/?id=1")).await;
    assert_contains(page.text(), "(redacted)");
    assert!(!page.text().contains("hunter2") && !page.text().contains("cookie"), "{page:?}");
    assert_eq!(page.headers["set-cookie"], Value::Null);
    assert_contains(page.text(), "<head><script>");
    assert_eq!(
        inside.get(&format!("{root}executors")).await.json(),
        json!([{"id": "*********(redacted)", "cores": 1024, "argument": "token="}])
    );
    let asked = proxy.requests("/proxy/");
    assert_eq!(asked[1], format!("GET {}:4040/proxy/stages/?id=1", pod.path));

    let unused = colleague.post(&open, "").await;
    world
        .execute("update sessions set pass_expire_time = pass_expire_time - interval '1 minute'")
        .await;
    assert_eq!(curl(&[header(&unused, "location")]).await.status, 401);

    let other_job = root.replace(&job.id, &jobs[1].id);
    let from_console = Visitor { origin: inside.origin.clone(), cookie: colleague.cookie.clone() };
    let in_console = Visitor {
        origin: colleague.origin.clone(),
        cookie: inside.cookie.replace("spark-ui", "session"),
    };
    let refusals = [
        inside.get(&format!("{root}../../../../secrets")).await,
        inside.get(&format!("{root}%2e%2e/log")).await,
        inside.get(&format!("{root}a%2f..%2f..%2flog")).await,
        inside.post(&format!("{root}jobs/"), "").await,
        inside.get(&other_job).await,
        inside.get("/jobs").await,
        from_console.get(&root).await,
        in_console.get("/jobs").await,
    ];
    assert_eq!(refusals.map(|answer| answer.status), [400, 400, 400, 403, 401, 401, 401, 303]);
    assert_eq!(proxy.requests("/proxy/"), asked);

    assert_contains(
        inside.post(&format!("{root}stages/stage/kill/?id=1"), "").await.text(),
        "POST",
    );
    inside.get(&format!("{root}stages/stage/kill;x/?id=1")).await;
    let kills = "select count(*) from audit_entries where action = 'KillInSparkUi' and actor = 'token:colleague'";
    assert_eq!(world.number(kills).await, 2);

    colleague.post("/sign-out", "").await;
    assert_eq!(inside.get(&root).await.status, 401);
}

#[tokio::test]
async fn the_overview_counts_a_failure_by_when_it_came() {
    let (world, service) = World::served().await;
    let job = service.submit(kubeflow_job()).await;
    world.play(&job, &["FAILED"]).await;
    service.reaches(&job, JobState::Failed).await;
    let is_calm = async || curl(&[&service.address]).await.text().contains("Nothing has failed");
    world.execute("update jobs set create_time = now() - interval '3 days'").await;
    assert!(!is_calm().await);
    world.execute("update jobs set end_time = now() - interval '25 hours'").await;
    assert!(is_calm().await);
}
