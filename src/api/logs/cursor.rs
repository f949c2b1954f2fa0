//! Lines are told apart by their timestamps, which survive a new connection, the rotation of the
//! file, and the move from the pod to the saved copy.

use std::{fmt, str::FromStr};

use jiff::Timestamp;

use crate::{api::paging, model::LogLine, proto::StreamLogsResponse};

/// The last line that was delivered: the `count`th with its timestamp, in the pod with this UID.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    pod: String,
    time: Timestamp,
    count: usize,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.time, self.count, self.pod)
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [time, count, pod] = Vec::from_iter(text.splitn(3, ' '))[..] else { return Err(()) };
        Ok(Self {
            pod: pod.to_owned(),
            time: time.parse().map_err(drop)?,
            count: count.parse().map_err(drop)?,
        })
    }
}

/// One reading of one pod's log, which begins at or before the cursor.
pub struct Reading<'a> {
    cursor: &'a mut Option<Cursor>,
    pod: &'a str,
    to_skip: Option<Cursor>,
}

impl<'a> Reading<'a> {
    pub fn new(cursor: &'a mut Option<Cursor>, pod: &'a str) -> Self {
        Self { to_skip: cursor.clone().filter(|cursor| cursor.pod == pod), cursor, pod }
    }

    /// The time from which the log must be read, if not from its start.
    pub fn since(&self) -> Option<Timestamp> {
        self.to_skip.as_ref().map(|cursor| cursor.time)
    }

    /// The message for those of `lines` that are new, if any are.
    pub fn deliver(
        &mut self,
        lines: impl IntoIterator<Item = LogLine>,
    ) -> Option<StreamLogsResponse> {
        let mut new = Vec::new();
        for line in lines {
            match &mut self.to_skip {
                Some(skip) if line.time < skip.time && skip.count > 0 => continue,
                Some(skip) if line.time == skip.time && skip.count > 0 => {
                    skip.count -= 1;
                    continue;
                }
                _ => self.to_skip = None,
            }
            let same =
                self.cursor.take().filter(|last| last.pod == self.pod && last.time == line.time);
            let count = same.map_or(1, |last| last.count.saturating_add(1));
            *self.cursor = Some(Cursor { pod: self.pod.to_owned(), time: line.time, count });
            new.push(line.text);
        }
        (!new.is_empty()).then(|| message(new, self.cursor))
    }
}

pub fn message(lines: Vec<String>, cursor: &Option<Cursor>) -> StreamLogsResponse {
    StreamLogsResponse {
        lines,
        cursor: cursor.as_ref().map(|cursor| paging::encode("log", cursor)).unwrap_or_default(),
    }
}
