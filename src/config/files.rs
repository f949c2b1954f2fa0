//! `public_url`, `ui_url`, `storage` and the `files` section.

use std::time::Duration;

use url::Url;

use super::entry::Entry;
use crate::{
    model::{FileSettings, Findings, quantity, text},
    store,
};

pub fn read(entry: &Entry, public_url: Option<&String>, findings: &mut Findings) -> FileSettings {
    FileSettings {
        url: url(&entry.get("url"), findings).or(public_url.cloned()),
        max_size: size(&entry.get("max_size"), findings).unwrap_or(1 << 30),
        ttl: ttl(&entry.get("ttl"), findings).unwrap_or(Duration::from_hours(24)),
    }
}

/// An address of the service, to which a path can be appended.
pub fn url(entry: &Entry, findings: &mut Findings) -> Option<String> {
    let given = entry.text()?;
    let is_plain = |url: &Url| {
        let has_extras = url.query().or(url.fragment()).is_some() || url.authority().contains('@');
        // Spark splits its lists of files at a comma.
        ["http", "https"].contains(&url.scheme()) && !has_extras && !given.contains(',')
    };
    let url = Url::parse(&given).ok().filter(is_plain);
    if url.is_none() {
        entry.refuse("is no plain URL; write it like https://firesteel.example.com", findings);
    }
    Some(url?.as_str().trim_end_matches('/').to_owned())
}

/// A job's author decides what its Spark UI holds, scripts too, so it must not share the console's origin.
pub fn ui_url(entry: &Entry, public_url: Option<&str>, findings: &mut Findings) -> Option<String> {
    let origin = |url: &str| Some(Url::parse(url).ok()?.origin().ascii_serialization());
    let url = url(entry, findings)?;
    if origin(&url).as_ref() != Some(&url) {
        entry.refuse("cannot have a path; write it like https://spark.example.com", findings);
    } else if origin(&url) == public_url.and_then(origin) {
        entry.refuse("is the console's own origin; give it another host name", findings);
    }
    Some(url)
}

pub fn storage(entry: &Entry, findings: &mut Findings) -> Option<String> {
    let url = entry.text()?;
    store::check_storage_url(&url).map_err(|problem| entry.refuse(problem, findings)).ok()?;
    Some(url)
}

fn size(entry: &Entry, findings: &mut Findings) -> Option<u64> {
    let given = entry.text()?;
    let size = quantity::bytes_with_unit(&given).filter(|size| *size > 0);
    if size.is_none() {
        entry.refuse(
            format!("{} is not a size; write it like 500Mi or 2Gi", text::quote(&given)),
            findings,
        );
    }
    size.map(i64::unsigned_abs)
}

fn ttl(entry: &Entry, findings: &mut Findings) -> Option<Duration> {
    let ttl = entry.duration(findings)?;
    if ttl.is_zero() {
        entry.refuse(
            "a file would go before a job could name it; give a time, such as 1d",
            findings,
        );
    }
    Some(ttl)
}
