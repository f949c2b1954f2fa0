//! The saved ends of drivers' logs.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use sqlx::Row;
use uuid::Uuid;

use super::{Error, Result, Store};
use crate::model::SavedLog;

impl Store {
    /// Replaces what was saved of an earlier run. Nothing is saved for a job that has expired.
    pub async fn save_log(&self, job: Uuid, log: &SavedLog) -> Result<()> {
        let json = serde_json::to_vec(log).map_err(internal)?;
        let compress = move || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&json).and_then(|()| encoder.finish())
        };
        let compressed =
            tokio::task::spawn_blocking(compress).await.map_err(internal)?.map_err(internal)?;
        let query =
            "insert into logs select job_id, $2 from documents where job_id = $1 for key share
                     on conflict (job_id) do update set gzipped_json = excluded.gzipped_json";
        self.run(sqlx::query(query).bind(job).bind(compressed)).await.map(drop)
    }

    pub async fn saved_log(&self, job: Uuid) -> Result<Option<SavedLog>> {
        let query = sqlx::query("select gzipped_json from logs where job_id = $1").bind(job);
        let Some(row) = self.run(query).await?.pop() else { return Ok(None) };
        let mut json = Vec::new();
        GzDecoder::new(row.try_get::<&[u8], _>(0)?).read_to_end(&mut json).map_err(internal)?;
        serde_json::from_slice(&json).map_err(internal)
    }
}

fn internal(error: impl ToString) -> Error {
    Error::Internal(error.to_string())
}
