//! `file`, and the upload that other commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::{
    input,
    output::{self, Output, safe, say},
    pages,
};
use crate::{
    client::Client,
    model::quantity::spell_size,
    proto::{self, DeleteFileRequest, ListFilesRequest, ListFilesResponse},
};

#[derive(clap::Subcommand)]
pub enum File {
    /// Store local files, and print the URI of each
    Upload {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Whose jobs they are for [default: as for a job]
        #[arg(short, long, value_parser = input::word)]
        target: Option<String>,
    },
    /// List your files in a target, or for its admins all of them, newest first
    #[command(visible_alias = "ls")]
    List {
        /// [default: as for a job]
        #[arg(short, long, value_parser = input::word)]
        target: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Remove files now, unless a live job or a template names them
    Delete {
        #[arg(required = true, value_name = "URI")]
        uris: Vec<String>,
    },
}

impl File {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Upload { files, target } => {
                let target = target.unwrap_or_default();
                for path in files {
                    let file = upload(client, &path, &target).await?;
                    say!("{}", safe(&file.uri))?;
                }
            }
            Self::List { target, output } => {
                output.show(&list(client, target.unwrap_or_default()).await?, show)?;
            }
            Self::Delete { uris } => {
                for uri in uris {
                    delete(client, &uri).await?;
                    say!("Deleted {}", safe(uri.rsplit('/').next().unwrap_or_default()))?;
                }
            }
        }
        Ok(())
    }
}

/// Shows a progress bar meanwhile, if there is a terminal.
pub async fn upload(client: &Client, path: &Path, target: &str) -> Result<proto::File> {
    let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
    let style = ProgressStyle::with_template(
        "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
    );
    let bar = ProgressBar::new(size)
        .with_style(style.expect("a valid template"))
        .with_message(safe(&path.display().to_string()));
    bar.tick();
    let shown = bar.clone();
    let uploaded =
        client.upload_with_progress(path, target, move |sent| shown.set_position(sent)).await;
    bar.finish_and_clear();
    match uploaded {
        Err(error) if !error.field_violations().is_empty() => {
            Err(error).with_context(|| format!("cannot upload {}", path.display()))
        }
        uploaded => Ok(uploaded?),
    }
}

pub async fn delete(client: &Client, uri: &str) -> Result<()> {
    let request = DeleteFileRequest { uri: uri.to_owned() };
    client.retry(async || client.files().delete_file(request.clone()).await).await?;
    Ok(())
}

async fn list(client: &Client, target: String) -> Result<ListFilesResponse> {
    let files = pages::read_all(async |page_token, page_size| {
        let request = ListFilesRequest { target: target.clone(), page_size, page_token };
        let page = client.retry(async || client.files().list_files(request.clone()).await).await?;
        Ok((page.files, page.next_page_token))
    });
    Ok(ListFilesResponse { files: files.await?, ..Default::default() })
}

fn show(list: &ListFilesResponse) -> Result<()> {
    let row = |file: &proto::File| {
        let (size, age) = (spell_size(file.size.unsigned_abs()), output::age(file.create_time));
        [safe(&file.name), size, age, safe(&file.creator), safe(&file.uri)]
    };
    output::table(["NAME", "SIZE", "AGE", "CREATOR", "URI"], list.files.iter().map(row))
}
