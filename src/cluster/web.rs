//! Pages that a pod serves, fetched through the API server.
//!
//! The request bears the service's own credentials. So nothing of a viewer's is passed on but a path
//! that stays below the pod's, a query and a form.

use std::time::Duration;

use http::{Method, Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use percent_encoding::utf8_percent_encode;
use tokio::time::timeout;

use super::{Cluster, Error, Result, connection::Url};
use crate::model::text::URL_RESERVED;

/// A thread dump of a busy executor takes a while.
const ANSWER_TIME: Duration = Duration::from_secs(30);
const MOST_BYTES: usize = 16 << 20;

type Charge = fn(usize) -> std::result::Result<(), String>;

pub struct WebRequest {
    /// The body of a POST. Without one, it is a GET.
    pub form: Option<String>,
    /// The path under which the browser finds the pod's pages.
    pub root: String,
    /// Below that, decoded, and without a slash at the start.
    pub path: String,
    /// As it was sent.
    pub query: Option<String>,
}

pub struct WebPage {
    pub status: StatusCode,
    pub content_type: Option<String>,
    /// Always below the request's root.
    pub location: Option<String>,
    pub body: Vec<u8>,
}

impl WebRequest {
    pub fn stays_inside(&self) -> bool {
        !self.path.split(['/', '\\', ';']).any(|part| part == "." || part == "..")
    }
}

impl WebPage {
    pub fn is(&self, content_type: &str) -> bool {
        self.content_type.as_ref().is_some_and(|given| given.starts_with(content_type))
    }
}

impl Cluster {
    /// `charge` is told the size of each piece as it arrives, and may refuse it.
    pub async fn web_page(
        &self,
        namespace: &str,
        pod: &str,
        port: i32,
        request: &WebRequest,
        charge: Charge,
    ) -> Result<WebPage> {
        let pod = Url::in_namespace("/api/v1", namespace, "pods").join(pod);
        let proxy = format!("{}:{port}/proxy", pod.as_str());
        timeout(ANSWER_TIME, self.fetch(&proxy, request, charge)).await.map_err(Error::no_answer)?
    }

    // Not through `Connection::call`, where a pod's 401 would drop the client that all jobs share.
    async fn fetch(&self, proxy: &str, request: &WebRequest, charge: Charge) -> Result<WebPage> {
        let WebRequest { form, root, path, query } = request;
        let parts = path.split('/').map(|part| utf8_percent_encode(part, URL_RESERVED).to_string());
        let query = query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
        let request = Request::builder()
            .method(if form.is_some() { Method::POST } else { Method::GET })
            .uri(format!("{proxy}/{}{query}", Vec::from_iter(parts).join("/")))
            // Spark begins its links with this.
            .header("x-forwarded-context", root)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.clone().unwrap_or_default().into_bytes().into())
            .map_err(Error::not_sent)?;
        let (head, body) = self.connection.client().await?.send(request).await?.into_parts();
        let (mut frames, mut body) = (Limited::new(body, MOST_BYTES), Vec::new());
        while let Some(frame) = frames.frame().await {
            let piece = frame.map_err(Error::no_answer)?.into_data().unwrap_or_default();
            charge(piece.len()).map_err(Error::no_answer)?;
            body.extend(piece);
        }
        if !head.status.is_success()
            && let Ok(status) = serde_json::from_slice::<kube::core::Status>(&body)
            && status.code == head.status.as_u16()
        {
            return Err(Error::status(status, None));
        }

        let header = |name| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        let mut page = WebPage {
            status: head.status,
            content_type: header(header::CONTENT_TYPE),
            location: header(header::LOCATION).and_then(|given| below_root(&given, proxy, root)),
            body,
        };
        if page.is("text/html") {
            // The API server has put its own path before each link.
            let html = String::from_utf8_lossy(&page.body).replace(&format!("{proxy}{root}"), root);
            page.body = html.replace(proxy, root).into_bytes();
        }
        Ok(page)
    }
}

/// Spark redirects to the host that it has been called by, which is none that a browser knows.
fn below_root(location: &str, proxy: &str, root: &str) -> Option<String> {
    let location: Uri = location.parse().ok()?;
    let path = location.path_and_query()?.as_str();
    let path = path.split_once(proxy).map_or(path, |(_, rest)| rest);
    Some(format!("{root}{}", path.strip_prefix(root).unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_redirect_stays_below_the_root() {
        let proxy = "/api/v1/namespaces/etl/pods/d:4040/proxy";
        for (given, expected) in [
            ("http://10.244.0.7:4040/jobs/", "/ui/jobs/"),
            ("/ui/stages/?id=1", "/ui/stages/?id=1"),
            ("https://api.example.com/api/v1/namespaces/etl/pods/d:4040/proxy/SQL/", "/ui/SQL/"),
            ("/api/v1/namespaces/etl/pods/d:4040/proxy/ui/jobs/", "/ui/jobs/"),
            ("https://elsewhere.example.com/", "/ui/"),
        ] {
            assert_eq!(super::below_root(given, proxy, "/ui").unwrap(), expected);
        }
    }
}
