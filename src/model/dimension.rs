//! What jobs, and their usage, can be grouped by.

use std::fmt;

use super::{did_you_mean, limits, text};

#[derive(Clone, Debug, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum Dimension {
    State,
    Reason,
    Cause,
    Signature,
    Target,
    Cluster,
    Creator,
    Name,
    Template,
    Schedule,
    Day,
    Outcome,
    /// With the label's key.
    Label(String),
}

use Dimension::*;

impl Dimension {
    /// These, and any label.
    pub const OF_JOBS: &[Self] =
        &[State, Reason, Cause, Signature, Target, Cluster, Creator, Name, Template, Schedule];
    /// These, and the labels in `usage_labels`.
    pub const OF_USAGE: &[Self] = &[Day, Target, Cluster, Creator, Template, Outcome];

    /// Reads one of `known`, or a label.
    pub fn parse(given: &str, known: &[Self]) -> Result<Self, String> {
        if let Some(key) = given.strip_prefix("label:").filter(|key| !key.is_empty()) {
            text::check_storable(key, limits::IDENTIFIER_BYTES)?;
            return Ok(Label(key.to_owned()));
        }
        known.iter().find(|each| each.as_ref() == given).cloned().ok_or_else(|| {
            let names = Vec::from_iter(known.iter().map(Self::as_ref));
            let advice = did_you_mean(given, names.iter().copied())
                .unwrap_or_else(|| format!("use {} or label:KEY", names.join(", ")));
            format!("nothing is grouped by {}; {advice}", text::quote(given))
        })
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Label(key) => write!(f, "label:{key}"),
            _ => f.write_str(self.as_ref()),
        }
    }
}
