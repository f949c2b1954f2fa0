//! The browser that has sent a request: where it takes us to be, and the cookies that it keeps.

use std::time::Duration;

use cookie::{Cookie, SameSite};
use http::{HeaderName, header, request::Parts};
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use url::Url;

use crate::api::gate;

pub type SetCookie = (HeaderName, String);

#[derive(Clone)]
pub struct Browser {
    /// Such as `https://firesteel.example.com`.
    pub origin: String,
    cookies: Vec<Cookie<'static>>,
}

impl Browser {
    /// Behind a proxy that ends TLS, only `configured_url` tells that the browser speaks it.
    pub fn of(request: &Parts, configured_url: Option<&str>) -> Self {
        let host = gate::host_of(&request.uri, &request.headers);
        let has_tls = request.extensions.get::<TlsConnectInfo<TcpConnectInfo>>().is_some()
            || request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
            || configured_url.and_then(|url| url.strip_prefix("https://")) == Some(host);
        let lines = request.headers.get_all(header::COOKIE).iter();
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        Self {
            origin: format!("{}://{host}", if has_tls { "https" } else { "http" }),
            cookies: lines.flat_map(Cookie::split_parse).flatten().collect(),
        }
    }

    /// The same host at another port.
    pub fn origin_with_port(&self, port: u16) -> Option<String> {
        let mut url = Url::parse(&self.origin).ok()?;
        url.set_port(Some(port)).ok()?;
        Some(url.origin().ascii_serialization())
    }

    /// Of two with one name, one has been planted from another port of this host, so neither counts.
    pub fn cookie(&self, name: &str, path: &str) -> Option<&str> {
        let name = self.full_name(name, path);
        let mut named = self.cookies.iter().filter(|cookie| cookie.name() == name);
        named.next().filter(|_| named.next().is_none()).map(Cookie::value)
    }

    /// No script can read it, and no other site's form sends it.
    pub fn set_cookie(&self, name: &str, path: &str, value: &str, lifetime: Duration) -> SetCookie {
        let cookie = Cookie::build((self.full_name(name, path), value))
            .path(path)
            .http_only(true)
            .secure(self.has_tls())
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        (header::SET_COOKIE, cookie.to_string())
    }

    pub fn remove_cookie(&self, name: &str, path: &str) -> SetCookie {
        self.set_cookie(name, path, "", Duration::ZERO)
    }

    /// The prefix keeps a neighbouring host, such as that of the Spark UIs, from planting the cookie.
    fn full_name(&self, name: &str, path: &str) -> String {
        let prefix = if self.has_tls() && path == "/" { "__Host-" } else { "" };
        format!("{prefix}firesteel-{name}")
    }

    fn has_tls(&self) -> bool {
        self.origin.starts_with("https:")
    }
}
