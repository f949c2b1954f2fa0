//! Takes a file in, a few chunks at a time.

use std::time::Duration;

use futures::{Stream, StreamExt};
use prost::bytes::Bytes;
use ring::digest::{Context, SHA256};
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};
use uuid::Uuid;

use super::{FileView, entry_for};
use crate::{
    model::{self, Caller, File, FileContent, FileKey, Settings, Target, limits, quantity},
    service::{Error, Result, Service, Share, audit, memory},
    store::{self, CHUNK_BYTES, Store},
};

/// What the chunks may take that are being written while the next is received.
const WRITING_BYTES: usize = 4 * CHUNK_BYTES;
/// After this long without a new chunk, the sweeper takes an upload for one whose replica has died.
const UPLOAD_LEASE: Duration = Duration::from_mins(15);
const RENEWAL_INTERVAL: Duration = Duration::from_mins(1);

/// What a caller says of a file before it sends the data.
pub struct Upload {
    pub name: String,
    pub target: Option<String>,
    /// In lower-case hex.
    pub sha256: Option<String>,
}

impl Service {
    /// An error in `data` is handed back as it is, and leaves nothing stored.
    pub async fn upload_file<E: From<Error>>(
        &self,
        caller: &Caller,
        upload: Upload,
        data: impl Stream<Item = std::result::Result<Vec<u8>, E>> + Unpin,
    ) -> std::result::Result<FileView, E> {
        let settings = self.settings.current();
        let target = self.target_for_files(caller, &settings, upload.target.as_deref())?;
        let file_with = |sha256: &str, size| {
            let now = model::now();
            File {
                id: Uuid::now_v7(),
                key: FileKey::random(),
                name: upload.name.clone(),
                target: target.name.clone(),
                creator: caller.name.clone(),
                size,
                sha256: sha256.to_owned(),
                create_time: now,
                expire_time: now + settings.files.ttl,
            }
        };

        let entry = |file: &File| entry_for("UploadFile", caller, file);

        // Only the caller's own: to know a digest is not to have the content.
        let mut stored = None;
        if let Some(sha256) = &upload.sha256
            && let Some(size) = self.size_of_stored(&target, sha256, Some(&caller.name)).await?
        {
            let file = file_with(sha256, size);
            stored = self.store.add_file(&file, None, &entry(&file)).await.map_err(Error::from)?;
        }
        let file = match stored {
            Some(file) => file,
            None => {
                let mut writer = Writer::begin(&self.store, &settings, &target).await?;
                let sha256 = writer.write_all(data, settings.files.max_size).await?;
                if let Some(given) = upload.sha256.as_ref().filter(|given| **given != sha256) {
                    let problem = format!(
                        "is {given}, but the data that came has {sha256}; \
                         send the file again, and do not change it meanwhile"
                    );
                    return Err(Error::invalid("sha256", problem).into());
                }
                // Only so that a twin which has lost its bytes is set aside.
                self.size_of_stored(&target, &sha256, None).await?;
                let file = file_with(&sha256, writer.size);
                let stored =
                    self.store.add_file(&file, Some(writer.content.id), &entry(&file)).await;
                stored.map_err(Error::from)?.ok_or_else(too_slow)?
            }
        };
        audit::log(&entry(&file));
        Ok(self.view_file(&settings, file))
    }

    /// The size of the target's content with this digest. One that has lost its bytes is set aside,
    /// so that it takes no new upload's place.
    async fn size_of_stored(
        &self,
        target: &Target,
        sha256: &str,
        creator: Option<&str>,
    ) -> Result<Option<u64>> {
        let found = self.store.content_with_digest(&target.name, sha256, creator).await?;
        let Some((content, size)) = found else { return Ok(None) };
        if self.store.has_chunks(&content, size).await? {
            return Ok(Some(size));
        }
        self.store.disown_content(content.id).await?;
        Ok(None)
    }
}

/// One content on its way into storage. If it is dropped before it has a file, the sweeper removes it.
struct Writer {
    store: Store,
    content: FileContent,
    size: u64,
    chunks: u32,
    writes: JoinSet<store::Result<()>>,
    renewed: Instant,
    /// Taken at the first write, so that a large upload is refused early or not at all.
    writing_memory: Option<Share>,
}

impl Writer {
    async fn begin(store: &Store, settings: &Settings, target: &Target) -> Result<Self> {
        let storage = settings.storage_of(&target.name).map(str::to_owned);
        let content = FileContent { id: Uuid::now_v7(), target: target.name.clone(), storage };
        let (writes, renewed) = (JoinSet::new(), Instant::now());
        let writer = Self {
            store: store.clone(),
            content,
            size: 0,
            chunks: 0,
            writes,
            renewed,
            writing_memory: None,
        };
        store.begin_content(&writer.content, model::now() + UPLOAD_LEASE).await?;
        Ok(writer)
    }

    /// Gives the digest of what it has written.
    async fn write_all<E: From<Error>>(
        &mut self,
        mut data: impl Stream<Item = std::result::Result<Vec<u8>, E>> + Unpin,
        max_size: u64,
    ) -> std::result::Result<String, E> {
        let _receiving_memory = memory::reserve(CHUNK_BYTES)?;
        let (mut digest, mut chunk) = (Context::new(&SHA256), Vec::with_capacity(CHUNK_BYTES));
        while let Some(piece) =
            timeout(limits::TRANSFER_SILENCE, data.next()).await.map_err(|_| silent())?
        {
            let mut piece = Bytes::from(piece?);
            self.size += piece.len() as u64;
            if self.size > max_size {
                return Err(too_large(max_size).into());
            }
            digest.update(&piece);
            while !piece.is_empty() {
                let room = CHUNK_BYTES - chunk.len();
                chunk.extend_from_slice(&piece.split_to(room.min(piece.len())));
                if chunk.len() == CHUNK_BYTES {
                    self.write(chunk).await?;
                    chunk = Vec::with_capacity(CHUNK_BYTES);
                }
            }
            memory::release_request();
        }
        if !chunk.is_empty() {
            self.write(chunk).await?;
        }
        self.wait_for_writes(0).await?;
        Ok(hex::encode(digest.finish()))
    }

    async fn write(&mut self, chunk: Vec<u8>) -> Result<()> {
        if self.chunks == 0 {
            let is_whole_file = chunk.len() < CHUNK_BYTES;
            let bytes = if is_whole_file { self.copies() * chunk.len() } else { WRITING_BYTES };
            self.writing_memory = memory::reserve(bytes)?;
        }
        self.wait_for_writes(WRITING_BYTES / (self.copies() * CHUNK_BYTES) - 1).await?;
        if self.renewed.elapsed() > RENEWAL_INTERVAL {
            self.renewed = Instant::now();
            if !self.store.set_content_due(self.content.id, model::now() + UPLOAD_LEASE).await? {
                return Err(too_slow());
            }
        }
        let (store, content, index) = (self.store.clone(), self.content.clone(), self.chunks);
        self.chunks += 1;
        self.writes.spawn(async move { store.write_chunk(&content, index, chunk.into()).await });
        Ok(())
    }

    /// How often a chunk is in memory while it is written. The driver for Postgres copies it twice.
    fn copies(&self) -> usize {
        if self.content.storage.is_some() { 1 } else { 3 }
    }

    async fn wait_for_writes(&mut self, most_left: usize) -> Result<()> {
        while self.writes.len() > most_left
            && let Some(written) = self.writes.join_next().await
        {
            written.expect("a write does not panic")?;
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let (store, id, writes) =
            (self.store.clone(), self.content.id, std::mem::take(&mut self.writes));
        let memory = self.writing_memory.take();
        tokio::spawn(async move {
            // A chunk that landed after the removal would stay for good.
            writes.join_all().await;
            drop(memory);
            // This leaves a content alone that has got its file. If it fails, the lease runs out.
            _ = store.set_content_due(id, model::now()).await;
        });
    }
}

fn too_large(max_size: u64) -> Error {
    let limit = quantity::spell_size(max_size);
    let problem = format!(
        "is larger than the limit of {limit}; put the file in a bucket, or have files.max_size raised"
    );
    Error::invalid("data", problem)
}

fn silent() -> Error {
    Error::Aborted(
        "no data has come for a minute, and nothing is stored; upload the file again".to_owned(),
    )
}

fn too_slow() -> Error {
    Error::Aborted(
        "less than 4 MiB came in 15 minutes, and nothing is stored; upload the file again"
            .to_owned(),
    )
}
