//! What calls to receivers of notifications and to OpenID providers have in common.

use std::{path::Path, time::Duration};

use reqwest::{Client, redirect::Policy};
use tokio::sync::OnceCell;

use crate::model::text;

const ANSWER_TIME: Duration = Duration::from_secs(10);

/// It is made on first use, since that reads the system's certificates.
pub async fn client() -> reqwest::Result<&'static Client> {
    static CLIENT: OnceCell<Client> = OnceCell::const_new();
    let agent = concat!("firesteel/", env!("CARGO_PKG_VERSION"));
    let builder =
        || Client::builder().redirect(Policy::none()).timeout(ANSWER_TIME).user_agent(agent);
    CLIENT.get_or_try_init(async || builder().build()).await
}

/// Leaves out the URL, which can be a secret.
pub fn describe(peer: &str, error: reqwest::Error) -> String {
    match error.is_timeout() {
        true => format!("{peer} did not answer within 10 s"),
        false => format!("{peer} cannot be reached: {}", text::root_cause(&error.without_url())),
    }
}

pub async fn read_secret(path: &Path) -> Result<String, String> {
    let bytes = tokio::fs::read(path).await.map_err(|error| error.to_string());
    let content = bytes.and_then(|bytes| text::decode(&bytes));
    let content =
        content.map_err(|problem| format!("cannot read {}: {problem}", path.display()))?;
    Ok(content.trim().to_owned())
}
