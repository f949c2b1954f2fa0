//! Object stores, by their URLs. Each takes its credentials from its cloud's usual variables.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use object_store::{
    ObjectStore, ObjectStoreScheme, RetryConfig, aws::AmazonS3Builder,
    azure::MicrosoftAzureBuilder, gcp::GoogleCloudStorageBuilder, local::LocalFileSystem,
    path::Path,
};
use parking_lot::Mutex;
use url::Url;

use super::{Error, Result};

/// The library would try for three minutes, and a caller would long have given up.
const RETRY_TIME: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Bucket {
    pub objects: Arc<dyn ObjectStore>,
    pub prefix: Path,
    /// The same as `objects`, if those are the files of a folder. There an object is written as `NAME#1` and
    /// then renamed. The library neither lists nor removes such a draft, which stays if its writer is killed.
    folder: Option<Arc<LocalFileSystem>>,
}

impl Bucket {
    /// Removes objects that were each written at most once.
    pub async fn remove(&self, paths: Vec<Path>) -> Result<()> {
        if let Some(folder) = &self.folder {
            for path in &paths {
                let mut draft = folder.path_to_filesystem(path)?.into_os_string();
                draft.push("#1");
                unless_absent(tokio::fs::remove_file(draft).await)?;
            }
        }
        self.remove_each(stream::iter(paths).map(Ok).boxed()).await
    }

    pub async fn remove_all_under(&self, path: &Path) -> Result<()> {
        match &self.folder {
            Some(folder) => {
                unless_absent(tokio::fs::remove_dir_all(folder.path_to_filesystem(path)?).await)
            }
            None => {
                let paths = self.objects.list(Some(path)).map_ok(|object| object.location);
                self.remove_each(paths.boxed()).await
            }
        }
    }

    async fn remove_each(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> Result<()> {
        let mut removals = self.objects.delete_stream(paths);
        while let Some(removal) = removals.next().await {
            match removal {
                // It has never arrived, or another replica is at the same work.
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

fn unless_absent(removal: io::Result<()>) -> Result<()> {
    match removal {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::storage(error)),
        _ => Ok(()),
    }
}

/// A content or a log remembers its store, so one that is no longer configured can still be read.
#[derive(Default)]
pub struct Buckets(Mutex<HashMap<String, Bucket>>);

impl Buckets {
    pub fn open(&self, url: &str) -> Result<Bucket> {
        let mut known = self.0.lock();
        if let Some(bucket) = known.get(url) {
            return Ok(bucket.clone());
        }
        let (parsed, scheme, prefix) = parse(url).map_err(Error::storage)?;
        let bucket = connect(&parsed, scheme, prefix)?;
        known.insert(url.to_owned(), bucket.clone());
        Ok(bucket)
    }
}

/// Whether `url` names an object store. It calls nobody.
pub fn check_storage_url(url: &str) -> std::result::Result<(), String> {
    parse(url).map(drop)
}

fn parse(url: &str) -> std::result::Result<(Url, ObjectStoreScheme, Path), String> {
    let advice = "write it like s3://bucket/folder, gs://bucket, az://container or file:///folder";
    let url = Url::parse(url).map_err(|error| format!("is no URL ({error}); {advice}"))?;
    if url.password().is_some() || url.query().is_some() {
        return Err("is stored and shown, so it takes no credentials or options; set them in the environment".into());
    }
    match ObjectStoreScheme::parse(&url) {
        Ok((ObjectStoreScheme::Memory | ObjectStoreScheme::Http, _)) | Err(_) => {
            Err(format!("names no object store; {advice}"))
        }
        Ok((scheme, prefix)) => Ok((url, scheme, prefix)),
    }
}

fn connect(url: &Url, scheme: ObjectStoreScheme, prefix: Path) -> Result<Bucket> {
    let retry = RetryConfig { retry_timeout: RETRY_TIME, ..RetryConfig::default() };
    let objects: Arc<dyn ObjectStore> = match scheme {
        ObjectStoreScheme::AmazonS3 => {
            Arc::new(AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry).build()?)
        }
        ObjectStoreScheme::GoogleCloudStorage => Arc::new(
            GoogleCloudStorageBuilder::from_env()
                .with_url(url.as_str())
                .with_retry(retry)
                .build()?,
        ),
        ObjectStoreScheme::MicrosoftAzure => Arc::new(
            MicrosoftAzureBuilder::from_env().with_url(url.as_str()).with_retry(retry).build()?,
        ),
        _ => return open_folder(url),
    };
    Ok(Bucket { objects, prefix, folder: None })
}

fn open_folder(url: &Url) -> Result<Bucket> {
    use std::os::unix::fs::DirBuilderExt;
    let folder = url.to_file_path().map_err(|()| Error::storage("its URL is no folder's"))?;
    // Callers' files are nothing for the machine's other users.
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(Error::storage)?;
    let objects = Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true));
    Ok(Bucket { objects: objects.clone(), prefix: Path::default(), folder: Some(objects) })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_storage_is_a_bucket_or_a_folder_without_credentials() {
        let table = [
            ("s3://bucket/firesteel", ""),
            ("gs://bucket", ""),
            ("az://container/a/b", ""),
            ("abfss://container@account.dfs.core.windows.net/a", ""),
            ("file:///var/lib/files", ""),
            ("/var/lib/files", "is no URL"),
            ("file://files", "names no object store"),
            ("hdfs://namenode/files", "names no object store"),
            ("http://minio:9000/bucket", "names no object store"),
            ("memory:///", "names no object store"),
            ("s3://key:secret@bucket", "takes no credentials"),
            ("s3://bucket?region=eu-north-1", "takes no credentials or options"),
        ];
        for (url, expected) in table {
            let problem = super::check_storage_url(url).err().unwrap_or_default();
            let is_right = problem.contains(expected) && problem.is_empty() == expected.is_empty();
            assert!(is_right, "{url}: {problem}");
        }
    }
}
