//! A Spark job described without reference to either operator.

use std::collections::BTreeMap;

use super::PerRole;

#[derive(Clone, Debug, Default)]
pub struct Application {
    pub main_file: String,
    pub main_class: Option<String>,
    pub arguments: Vec<String>,
    pub spark_version: Option<String>,
    pub image: Option<String>,
    pub spark_conf: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    /// Each variable with the name of a Secret and a key in it.
    pub secret_env: BTreeMap<String, (String, String)>,
    pub jars: Vec<String>,
    pub py_files: Vec<String>,
    pub files: Vec<String>,
    pub archives: Vec<String>,
    pub packages: Vec<String>,
    pub sizes: PerRole<PodSize>,
    pub executors: Option<i32>,
    /// Set only if it is above `executors`, and then turns dynamic allocation on.
    pub max_executors: Option<i32>,
    pub retries: i32,
}

#[derive(Clone, Debug, Default)]
pub struct PodSize {
    pub cores: Option<i32>,
    pub memory: Option<String>,
    pub memory_overhead: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Jvm,
    Python,
    R,
}

impl Application {
    /// As `spark-submit` decides it: by the main file's ending.
    pub fn language(&self) -> Language {
        match self.main_file_name().rsplit_once('.') {
            Some((_, "py")) => Language::Python,
            Some((_, "r" | "R")) => Language::R,
            _ => Language::Jvm,
        }
    }

    /// What to call the job if its spec does not say.
    pub fn default_name(&self) -> &str {
        let name = self.main_file_name();
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    fn main_file_name(&self) -> &str {
        let path = self.main_file.split(['?', '#']).next().unwrap_or_default();
        path.rsplit('/').next().unwrap_or_default()
    }
}
