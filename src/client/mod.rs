//! A thin layer over the generated clients, which survives the restart of a replica.
//!
//! ```no_run
//! use firesteel::{client::{Client, to_struct}, proto::{JobSpec, job_spec::Source}};
//!
//! # async fn run(template: String) -> Result<(), firesteel::client::Error> {
//! let client = Client::builder("http://127.0.0.1:50051").build()?;
//! let spec = JobSpec {
//!     source: Some(Source::Text(template)),
//!     parameters: Some(to_struct(serde_json::json!({"table": "orders"}))),
//!     ..JobSpec::default()
//! };
//! let job = client.submit(spec).await?;
//! println!("{}", client.wait(&job.id).await?.state().name());
//! # Ok(())
//! # }
//! ```

mod error;
mod files;
mod streams;
mod values;

use std::{net::IpAddr, time::Duration};

use tokio::time::Instant;
use tonic::{
    Request, Response, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint, Uri},
};

pub use error::Error;
pub use tonic::transport::{Certificate, Identity};
pub use values::{to_struct, to_value};

use crate::proto::{
    self, admin_service_client::AdminServiceClient, file_service_client::FileServiceClient,
    job_service_client::JobServiceClient, schedule_service_client::ScheduleServiceClient,
    template_service_client::TemplateServiceClient,
};

const MESSAGE_BYTES: usize = 16 << 20;

/// A channel that sends the client's token with each call.
pub type Transport = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(Option<MetadataValue<Ascii>>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

#[must_use]
pub struct Builder {
    url: String,
    token: Option<String>,
    authority: Option<Certificate>,
    identity: Option<Identity>,
    patience: Duration,
}

impl Builder {
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Trusts this authority in place of the system's.
    pub fn ca_certificate(self, authority: Certificate) -> Self {
        Self { authority: Some(authority), ..self }
    }

    /// Presents a client certificate.
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// How long a call is retried while the service is away or busy. The default is a minute.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Makes no call; it must run inside a Tokio runtime.
    pub fn build(self) -> Result<Client, Error> {
        let wants_tls = self.authority.is_some() || self.identity.is_some();
        let url = match self.url.split_once("://") {
            // A token leaves this machine in the clear only if the caller has written http://.
            None if wants_tls || (self.token.is_some() && !is_loopback(&self.url)) => {
                format!("https://{}", self.url)
            }
            None => format!("http://{}", self.url),
            Some(("https", _)) => self.url,
            Some(("http", _)) if !wants_tls => self.url,
            Some(_) => {
                return Err(Error::Setup(
                    "the server's URL must begin with https://, or without TLS http://".into(),
                ));
            }
        };
        let unusable = |error: tonic::transport::Error| {
            Error::Setup(format!("cannot use {url}: {}", error::root_cause(&error)))
        };
        let mut endpoint = Endpoint::from_shared(url.clone())
            .map_err(unusable)?
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(15))
            .keep_alive_timeout(Duration::from_secs(10));
        if url.starts_with("https://") {
            let mut tls = match self.authority {
                Some(authority) => ClientTlsConfig::new().ca_certificate(authority),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some(identity) = self.identity {
                tls = tls.identity(identity);
            }
            endpoint = endpoint.tls_config(tls).map_err(unusable)?;
        }
        let header = self
            .token
            .map(|token| format!("Bearer {}", token.trim()).parse::<MetadataValue<Ascii>>());
        let mut header = header
            .transpose()
            .map_err(|_| Error::Setup("the token holds a character that no token has".into()))?;
        header.iter_mut().for_each(|header| header.set_sensitive(true));
        Ok(Client {
            transport: InterceptedService::new(endpoint.connect_lazy(), Bearer(header)),
            url: url.trim_end_matches('/').to_owned(),
            patience: self.patience,
        })
    }
}

fn is_loopback(address: &str) -> bool {
    let Ok(uri) = address.parse::<Uri>() else { return false };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Cheap to clone; clones share one connection.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    url: String,
    patience: Duration,
}

impl Client {
    pub fn builder(url: impl Into<String>) -> Builder {
        Builder {
            url: url.into(),
            token: None,
            authority: None,
            identity: None,
            patience: Duration::from_mins(1),
        }
    }

    /// The same connection, with another [`patience`](Builder::patience).
    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// The job's page in the console, at the address that this client calls.
    pub fn link_to(&self, job_id: &str) -> String {
        format!("{}/jobs/{job_id}", self.url)
    }

    pub fn jobs(&self) -> JobServiceClient<Transport> {
        JobServiceClient::new(self.transport.clone()).max_decoding_message_size(MESSAGE_BYTES)
    }

    pub fn templates(&self) -> TemplateServiceClient<Transport> {
        TemplateServiceClient::new(self.transport.clone()).max_decoding_message_size(MESSAGE_BYTES)
    }

    pub fn schedules(&self) -> ScheduleServiceClient<Transport> {
        ScheduleServiceClient::new(self.transport.clone()).max_decoding_message_size(MESSAGE_BYTES)
    }

    pub fn files(&self) -> FileServiceClient<Transport> {
        FileServiceClient::new(self.transport.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.transport.clone())
    }

    /// Submits `spec` under a new request id, so that however often it is retried it makes one job.
    pub async fn submit(&self, spec: proto::JobSpec) -> Result<proto::Job, Error> {
        Ok(self.submit_as(spec, &new_request_id()).await?.job.unwrap_or_default())
    }

    /// Submits `spec` under the caller's own request id, which also survives the caller's restart.
    pub async fn submit_as(
        &self,
        spec: proto::JobSpec,
        request_id: &str,
    ) -> Result<proto::SubmitJobResponse, Error> {
        let request_id =
            if request_id.is_empty() { new_request_id() } else { request_id.to_owned() };
        let request = &proto::SubmitJobRequest { spec: Some(spec), request_id };
        self.retry(|| async { self.jobs().submit_job(request.clone()).await }).await
    }

    pub async fn get(&self, job_id: &str) -> Result<proto::Job, Error> {
        let request = || proto::GetJobRequest { job_id: job_id.to_owned() };
        Ok(self
            .retry(|| async { self.jobs().get_job(request()).await })
            .await?
            .job
            .unwrap_or_default())
    }

    pub async fn cancel(&self, job_id: &str, message: &str) -> Result<proto::Job, Error> {
        let request = || proto::CancelJobRequest {
            job_id: job_id.to_owned(),
            message: message.to_owned(),
            force: false,
        };
        Ok(self
            .retry(|| async { self.jobs().cancel_job(request()).await })
            .await?
            .job
            .unwrap_or_default())
    }

    /// Returns when the job has ended, however long that takes.
    pub async fn wait(&self, job_id: &str) -> Result<proto::Job, Error> {
        // Short calls pass proxies that end long ones.
        let timeout = Some(prost_types::Duration { seconds: 30, nanos: 0 });
        let request = || proto::WaitJobRequest { job_id: job_id.to_owned(), timeout };
        loop {
            let answer = self.retry(|| async { self.jobs().wait_job(request()).await }).await?;
            if let Some(job) = answer.job.filter(|job| job.state().is_final()) {
                return Ok(job);
            }
        }
    }

    /// Repeats `call`, which must be safe to repeat, while the service is away or asks for it.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let mut backoff = self.backoff();
        loop {
            match call().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => backoff.wait(status).await?,
            }
        }
    }

    fn backoff(&self) -> Backoff {
        Backoff { patience: self.patience, since: None, delay: Duration::from_millis(50) }
    }
}

pub fn new_request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

struct Backoff {
    patience: Duration,
    since: Option<Instant>,
    delay: Duration,
}

impl Backoff {
    /// Waits before the next try, or gives the error if there should be none.
    async fn wait(&mut self, status: Status) -> Result<(), Error> {
        let since = *self.since.get_or_insert_with(Instant::now);
        let Some(least) = error::retry_delay(&status).filter(|_| since.elapsed() < self.patience)
        else {
            return Err(status.into());
        };
        tokio::time::sleep(least.max(self.delay).mul_f64(1.0 + fastrand::f64() / 2.0)).await;
        self.delay = (2 * self.delay).min(Duration::from_secs(2));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_this_machine_is_loopback() {
        let local = ["localhost:1", "LOCALHOST", "127.0.0.2:1", "[::1]:1"];
        let remote = ["localhost.example.com:1", "127.0.0.1.example.com", "10.0.0.1:1", "a b"];
        assert_eq!(local.map(super::is_loopback), [true; 4]);
        assert_eq!(remote.map(super::is_loopback), [false; 4]);
    }
}
