//! Where the service is, and who is calling.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};

use super::input;
use crate::client::{self, Certificate, Client, Identity};

pub const DEFAULT_SERVER: &str = "127.0.0.1:50051";

/// The service's advice names fields of its API.
const FLAGS: [(&str, &str); 4] = [
    ("application.spark_version", "--spark-version, and then most likely --image"),
    ("set follow", "--follow"),
    ("spec's interval_end", "--interval-end"),
    ("drop_unknown_fields", "--drop-unknown-fields"),
];

#[derive(clap::Args)]
#[command(next_help_heading = "Connection (for commands that call a service)")]
pub struct Connection {
    /// The service's address; https:// for TLS, which a token implies beyond loopback
    #[arg(long, global = true, env = "FIRESTEEL_SERVER", value_name = "URL", default_value = DEFAULT_SERVER)]
    server: String,
    /// A static token, an OpenID provider's or a ServiceAccount's
    #[arg(long, global = true, env = "FIRESTEEL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Trust this authority in place of the system's
    #[arg(long, global = true, env = "FIRESTEEL_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Present this client certificate
    #[arg(long, global = true, env = "FIRESTEEL_CERT", value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The client certificate's key
    #[arg(long, global = true, env = "FIRESTEEL_KEY", value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl Connection {
    /// A wrong address must show quickly, so this client gives up soon. One that has found the
    /// service is made patient with [`patient`].
    pub fn client(&self) -> Result<Client> {
        let mut builder = Client::builder(&self.server).patience(Duration::from_secs(2));
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            builder = builder.token(token);
        }
        if let Some(path) = &self.ca_cert {
            builder = builder.ca_certificate(Certificate::from_pem(input::read(path)?));
        }
        if let Some((cert, key)) = self.cert.as_ref().zip(self.key.as_ref()) {
            builder = builder.identity(Identity::from_pem(input::read(cert)?, input::read(key)?));
        }
        Ok(builder.build()?)
    }

    /// Adds to an error what a person at a terminal can do about it.
    pub fn advise(&self, error: anyhow::Error) -> anyhow::Error {
        if error.downcast_ref().is_some_and(client::Error::is_unreachable) {
            let server = &self.server;
            return anyhow!("{error}\nIs it at {server}? Pass --server, or start `firesteel dev`.");
        }
        let text = format!("{error:#}");
        match FLAGS.iter().find(|(words, _)| text.contains(words)) {
            Some((_, flag)) => anyhow!("{text}\nOn the command line, that is {flag}."),
            None => error,
        }
    }
}

/// A client that outlasts a restart of the service.
pub fn patient(client: &Client) -> Client {
    client.with_patience(Duration::from_mins(10))
}
