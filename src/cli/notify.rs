//! `notify`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::output::{safe, say};
use crate::{
    api,
    client::Client,
    config::Config,
    proto::TestChannelRequest,
    service::{Notification, find_channel},
    webhook,
};

#[derive(clap::Subcommand)]
pub enum Notify {
    /// Have the service send a sample to a channel
    Test {
        channel: String,
        /// Send it from here instead, as this configuration has the channel
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

impl Notify {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self::Test { channel, config } = self;
        match config {
            Some(file) => send_from_here(&channel, file).await?,
            None => {
                let request = TestChannelRequest { channel: channel.clone() };
                client.retry(async || client.admin().test_channel(request.clone()).await).await?;
            }
        }
        say!("The receiver of {} has taken the sample", safe(&channel))
    }
}

async fn send_from_here(name: &str, file: PathBuf) -> Result<()> {
    api::install_crypto_provider();
    let settings = Config::check(file).await?.settings;
    let channel = find_channel(&settings, name).map_err(anyhow::Error::msg)?;
    let sample = Notification::sample(channel);
    let (id, body) = (sample.id.clone(), (api::ENCODINGS.notification)(sample, channel.format));
    webhook::post(channel, &id, body).await.map_err(|problem| anyhow!("channel {name}: {problem}"))
}
