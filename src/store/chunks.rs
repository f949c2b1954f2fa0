//! The bytes of uploaded files, in Postgres or in an object store.
//!
//! Either holds a content as numbered chunks. A multipart upload would make one object of them, but
//! nobody could find its parts after a crash, and pods fetch through the service anyway.

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use object_store::{ObjectStoreExt, path::Path};
use prost::bytes::Bytes;
use sqlx::Row;

use super::{Error, Result, Store, buckets::Bucket};
use crate::model::FileContent;

/// Every chunk but a content's last has this size. Stored contents depend on it.
pub const CHUNK_BYTES: usize = 4 << 20;
/// How much is read from Postgres at once, so that hundreds of executors can fetch side by side.
pub const PIECE_BYTES: usize = 256 << 10;
/// Few enough for one statement.
const CHUNKS_PER_DELETE: i64 = 16;

fn chunk_count(size: u64) -> u32 {
    size.div_ceil(CHUNK_BYTES as u64) as u32
}

fn folder(bucket: &Bucket, content: &FileContent) -> Path {
    bucket.prefix.clone().join("files").join(content.id.to_string())
}

fn path(bucket: &Bucket, content: &FileContent, index: u32) -> Path {
    folder(bucket, content).join(format!("{index:06}"))
}

impl Store {
    pub async fn write_chunk(&self, content: &FileContent, index: u32, data: Bytes) -> Result<()> {
        if let Some(bucket) = self.bucket_of(content)? {
            bucket.objects.put(&path(&bucket, content, index), data.into()).await?;
        } else {
            let query = sqlx::query("insert into chunks values ($1, $2, $3)").bind(content.id);
            self.run(query.bind(index as i32).bind(&*data)).await?;
        }
        Ok(())
    }

    /// All `size` bytes of a content, or else an error.
    pub fn read_content(
        &self,
        content: FileContent,
        size: u64,
    ) -> BoxStream<'static, Result<Bytes>> {
        let store = self.clone();
        Box::pin(async_stream::try_stream! {
            let mut read = 0;
            for index in 0..chunk_count(size) {
                let mut pieces = store.read_chunk(&content, index).await?;
                while let Some(piece) = pieces.try_next().await? {
                    read += piece.len() as u64;
                    yield piece;
                }
            }
            if read != size {
                Err(Error::internal(format!("content {} has {read} of its {size} bytes", content.id)))?;
            }
        })
    }

    async fn read_chunk(
        &self,
        content: &FileContent,
        index: u32,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        if let Some(bucket) = self.bucket_of(content)? {
            let object = bucket.objects.get(&path(&bucket, content, index)).await?;
            return Ok(object.into_stream().err_into().boxed());
        }
        let (store, id) = (self.clone(), content.id);
        Ok(Box::pin(async_stream::try_stream! {
            for offset in (0..CHUNK_BYTES).step_by(PIECE_BYTES) {
                let query = "select substring(data from $3 + 1 for $4) from chunks
                             where (content_id, index) = ($1, $2)";
                let query = sqlx::query(query).bind(id).bind(index as i32);
                let query = query.bind(offset as i32).bind(PIECE_BYTES as i32);
                let turn = store.stream_turn().await;
                let Some(row) = store.run(query).await?.pop() else { break };
                drop(turn);
                let piece = Bytes::from(row.try_get::<Vec<u8>, _>(0)?);
                let is_last = piece.len() < PIECE_BYTES;
                yield piece;
                if is_last {
                    break;
                }
            }
        }))
    }

    /// A restored database may know of a content that has since been removed from its object store.
    pub async fn has_chunks(&self, content: &FileContent, size: u64) -> Result<bool> {
        let Some(bucket) = self.bucket_of(content)? else { return Ok(true) };
        let folder = folder(&bucket, content);
        let add = async |sum, object: object_store::ObjectMeta| Ok(sum + object.size);
        Ok(bucket.objects.list(Some(&folder)).try_fold(0, add).await? == size)
    }

    pub async fn remove_chunks(&self, content: &FileContent) -> Result<()> {
        if let Some(bucket) = self.bucket_of(content)? {
            return bucket.remove_all_under(&folder(&bucket, content)).await;
        }
        let query = "delete from chunks where content_id = $1
                     and index in (select index from chunks where content_id = $1 limit $2) returning index";
        let delete = || self.run(sqlx::query(query).bind(content.id).bind(CHUNKS_PER_DELETE));
        while !delete().await?.is_empty() {}
        Ok(())
    }

    fn bucket_of(&self, content: &FileContent) -> Result<Option<Bucket>> {
        content.storage.as_deref().map(|url| self.buckets.open(url)).transpose()
    }
}
