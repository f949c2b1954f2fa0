//! Between generated types and the model's.

mod answers;
mod fields;
mod spec;
mod template;

pub use answers::{capacity, event, hold, job, timestamp};
pub use fields::{Fields, job_ref};
pub use spec::{Requested, filter, spec};
pub use template::{template_from, template_to};
