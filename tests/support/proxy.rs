//! Stands between the service and the real API server, and answers in its place when told to.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use firesteel::dev::Kubernetes;
use http::StatusCode;
use kube::config::Kubeconfig;
use tokio::{net::TcpListener, sync::Notify};
use tokio_util::task::AbortOnDropHandle;

use super::*;

#[derive(Clone)]
pub enum Action {
    Pass,
    /// Answers with this code and message, and passes nothing on.
    Refuse(u16, &'static str),
    /// Passes the request on, and breaks the connection in place of the answer.
    LoseAnswer,
    /// Passes the request on once it is notified.
    Hold(Arc<Notify>),
    /// Asks for a watch from a position that the server no longer has.
    ExpirePosition,
    /// Passes the request on, and lets this have the answer's body.
    Edit(Arc<dyn Fn(Body) -> Body + Send + Sync>),
    /// Answers in the place of a pod, which the API server cannot reach on loopback.
    Answer(fn(&http::request::Parts) -> Response),
}

/// Is given a request's method and URL, such as `GET /api/v1/pods?watch=true`. A dry run or
/// a review has the method `ASK`, and the write of a mark `MARK`, so that `POST` means a create.
type Rule = Box<dyn FnMut(&str) -> Action + Send>;

struct Shared {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<String>>,
}

pub struct Proxy {
    /// For faults of the connection itself.
    pub relay: Relay,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl World {
    pub async fn proxy(&self) -> Proxy {
        self.proxy_to(&Servers::shared().kubernetes).await
    }

    /// Sends the replicas that start from now on through a proxy, with the token in the file `token`.
    pub async fn proxy_to(&self, kubernetes: &Kubernetes) -> Proxy {
        let anonymous =
            Kubeconfig::from_yaml(&kubernetes.kubeconfig_for(kubernetes.port, &json!({}))).unwrap();
        let mut config =
            kube::Config::from_custom_kubeconfig(anonymous, &Default::default()).await.unwrap();
        (config.proxy_url, config.default_retry) = (None, false);
        let rule: Mutex<Rule> = Mutex::new(Box::new(|_| Action::Pass));
        let shared = Arc::new(Shared {
            upstream: config.try_into().unwrap(),
            rule,
            requests: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Relay::to(listener.local_addr().unwrap().port()).await;
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| {
            _ = connection.set_nodelay(true)
        });
        let server =
            axum::serve(listener, Router::new().fallback(handle).with_state(shared.clone()));

        let user = json!({"tokenFile": self.write("token", &self.token)});
        self.write(
            "kubeconfig",
            kubernetes.kubeconfig_for(relay.port, &user).replace("https:", "http:"),
        );
        Proxy { relay, shared, _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())) }
    }
}

impl Proxy {
    pub fn rule(&self, rule: impl FnMut(&str) -> Action + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// Does `action` to every request that holds `part`, and passes the rest.
    pub fn on(&self, part: &'static str, action: Action) {
        self.rule(
            move |request| if request.contains(part) { action.clone() } else { Action::Pass },
        );
    }

    /// Treats the next creates as `actions` says, one each, and passes all else.
    pub fn on_creates(&self, actions: impl IntoIterator<Item = Action>) {
        let mut actions = Vec::from_iter(actions).into_iter();
        self.rule(move |request| {
            request.starts_with("POST").then(|| actions.next()).flatten().unwrap_or(Action::Pass)
        });
    }

    /// Loses the answer to each create. The mirror is blinded, or it would adopt the resource first.
    pub fn leave_creates_in_doubt(&self) {
        self.rule(|request| match request {
            _ if request.starts_with("POST") => Action::LoseAnswer,
            _ if request.contains("labelSelector") => Action::Refuse(500, "blind"),
            _ => Action::Pass,
        });
    }

    /// The requests that would change something in the cluster.
    pub fn writes(&self) -> Vec<String> {
        let mut requests = self.requests("");
        requests.retain(|request| !request.starts_with("GET") && !request.starts_with("ASK"));
        requests
    }

    pub fn requests(&self, part: &str) -> Vec<String> {
        self.shared
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.contains(part))
            .cloned()
            .collect()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let url = request.uri().to_string();
    let is_question = url.contains("dryRun=") || url.contains("/selfsubject");
    let method = match request.method().as_str() {
        _ if is_question => "ASK",
        "POST" | "PUT" if url.contains("/leases") => "MARK",
        method => method,
    };
    let line = format!("{method} {url}");
    let action = (shared.rule.lock().unwrap())(&line);
    shared.requests.lock().unwrap().push(line);
    let (mut head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return broken() };
    match &action {
        Action::Refuse(code, message) => {
            let status =
                json!({"kind": "Status", "status": "Failure", "code": code, "message": message});
            let retry_after = if *code == 429 { "2" } else { "0" };
            return (
                StatusCode::from_u16(*code).unwrap(),
                [("retry-after", retry_after)],
                status.to_string(),
            )
                .into_response();
        }
        Action::Answer(answer) => return answer(&head),
        Action::Hold(release) => release.notified().await,
        Action::ExpirePosition => {
            head.uri = head
                .uri
                .to_string()
                .replace("resourceVersion=", "resourceVersion=1&was=")
                .parse()
                .unwrap();
        }
        Action::Pass | Action::LoseAnswer | Action::Edit(_) => {}
    }
    head.headers.remove(http::header::HOST);
    let answer = shared.upstream.send(http::Request::from_parts(head, body.into())).await;
    match (answer, action) {
        (Err(_), _) | (_, Action::LoseAnswer) => broken(),
        (Ok(response), Action::Edit(edit)) => response.map(|body| edit(Body::new(body))),
        (Ok(response), _) => response.map(Body::new),
    }
}

fn broken() -> Response {
    Response::new(Body::from_stream(futures::stream::iter([Err::<String, _>(
        "the answer is lost",
    )])))
}
