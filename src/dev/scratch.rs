//! A temporary folder that goes even if this process is killed.

use std::{
    path::{Path, PathBuf},
    process::Child,
};

use anyhow::Result;

pub struct Scratch {
    path: PathBuf,
    watchdog: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let path = tempfile::Builder::new().prefix("firesteel-").tempdir()?.keep();
        // The pause lets the servers that write here stop first.
        let watchdog = super::process::watchdog(r#"sleep 2; rm -rf -- "$1""#, &path)?;
        Ok(Self { path, watchdog })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.path);
        _ = self.watchdog.kill();
        _ = self.watchdog.wait();
    }
}
