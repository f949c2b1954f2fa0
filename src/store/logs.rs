//! The saved ends of drivers' logs, in Postgres or in an object store.

use std::{
    io::{Read, Write},
    time::Duration,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use object_store::{ObjectStoreExt, path::Path};
use prost::bytes::Bytes;
use serde::Deserialize;
use sqlx::{Row, types::Json};
use uuid::Uuid;

use super::{Error, Result, Store, buckets::Bucket};
use crate::model::{AttemptId, SavedLog, text};

/// A job that is being stopped waits for its log, and only for three seconds.
const PUT_TIME: Duration = Duration::from_secs(2);
/// How long an object that is on its way is safe from the sweeper.
const ARRIVAL_TIME: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
pub struct LogObject {
    pub id: Uuid,
    /// The URL of its object store.
    pub storage: String,
}

fn path(bucket: &Bucket, id: Uuid) -> Path {
    bucket.prefix.clone().join("logs").join(format!("{id}.json.gz"))
}

impl Store {
    /// Replaces what was saved of an earlier run. Nothing is saved for a job that has expired.
    ///
    /// Postgres takes the log while `storage` fails, since the pod will not wait with it.
    pub async fn save_log(
        &self,
        attempt: AttemptId,
        log: &SavedLog,
        storage: Option<&str>,
    ) -> Result<()> {
        let gzipped = compress(log).await?;
        let mut object = None;
        if let Some(storage) = storage {
            match self.put_log(storage, gzipped.clone()).await {
                Err(error @ Error::Storage(_)) => {
                    let error = text::with_root_cause(&error);
                    tracing::warn!(job = %attempt.job, error, "a log is kept in the database");
                }
                put => object = Some(put?),
            }
        }
        let query = sqlx::query("select keep_log($1, $2, $3, $4)");
        let query = query.bind(attempt.job).bind(attempt.number);
        self.run(query.bind(object.is_none().then_some(&*gzipped)).bind(object)).await.map(drop)
    }

    async fn put_log(&self, storage: &str, gzipped: Bytes) -> Result<Uuid> {
        // Random, so that object stores spread the writes, and a copy of the database overwrites nothing.
        let (bucket, id) = (self.buckets.open(storage)?, Uuid::new_v4());
        let query = "insert into log_objects (id, storage, due_time) values ($1, $2, now() + $3)";
        self.run(sqlx::query(query).bind(id).bind(storage).bind(ARRIVAL_TIME)).await?;
        let path = path(&bucket, id);
        let put = tokio::time::timeout(PUT_TIME, bucket.objects.put(&path, gzipped.into()));
        put.await.map_err(|_| Error::storage("it did not answer in time"))??;
        Ok(id)
    }

    pub async fn saved_log(&self, attempt: AttemptId) -> Result<Option<SavedLog>> {
        let query = "
            select gzipped_json, null::json from logs where (job_id, attempt) = ($1, $2)
            union all
            select null, to_json(log_objects) from log_objects where (job_id, attempt) = ($1, $2)";
        let query = sqlx::query(query).bind(attempt.job).bind(attempt.number);
        let Some(row) = self.run(query).await?.pop() else { return Ok(None) };
        let Some(Json(LogObject { id, storage })) = row.try_get(1)? else {
            return decompress(row.try_get(0)?).map(Some);
        };
        let bucket = self.buckets.open(&storage)?;
        match bucket.objects.get(&path(&bucket, id)).await {
            // A restored database may know of an object that has since been removed.
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            object => decompress(&object?.bytes().await?).map(Some),
        }
    }

    /// Takes objects that are no job's log, for the sweeper to remove. If it has not within seconds, they are
    /// due again. So the replicas share the work, and a storage that fails holds up no other's.
    pub async fn take_log_objects_due(&self, limit: usize) -> Result<Vec<LogObject>> {
        let query = "
            update log_objects set due_time = now() + interval '10 seconds', is_being_removed = true
            where id = any (array(select id from log_objects where job_id is null and due_time <= now()
                                  order by due_time limit $1 for update skip locked))
            returning to_json(log_objects)";
        self.all(sqlx::query(query).bind(limit as i64)).await
    }

    /// Removes objects from `storage`, and then forgets them.
    pub async fn remove_log_objects(&self, storage: &str, ids: &[Uuid]) -> Result<()> {
        let bucket = self.buckets.open(storage)?;
        bucket.remove(ids.iter().map(|id| path(&bucket, *id)).collect()).await?;
        self.run(sqlx::query("delete from log_objects where id = any ($1)").bind(ids))
            .await
            .map(drop)
    }
}

async fn compress(log: &SavedLog) -> Result<Bytes> {
    let json = serde_json::to_vec(log).map_err(Error::internal)?;
    let compress = move || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&json).and_then(|()| encoder.finish())
    };
    let gzipped = tokio::task::spawn_blocking(compress).await.map_err(Error::internal)?;
    gzipped.map(Bytes::from).map_err(Error::internal)
}

fn decompress(gzipped: &[u8]) -> Result<SavedLog> {
    let mut json = Vec::new();
    GzDecoder::new(gzipped).read_to_end(&mut json).map_err(Error::internal)?;
    serde_json::from_slice(&json).map_err(Error::internal)
}
