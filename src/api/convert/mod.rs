//! Between generated types and the model's. What comes in is checked field by field.

mod application;
mod fields;
mod file;
mod filter;
mod job;
mod parameters;
mod reports;
mod retry;
mod schedule;
mod spec;
mod status;
mod streams;
mod template;
mod update;

pub use fields::{job_ref, message, timeout, timestamp};
pub use file::{file, file_key, more_data, target_name, upload};
pub use filter::filter;
pub use job::{event, job, state, submitted};
pub use reports::{audit_entry, audit_filter, summary, summary_dimensions, usage_query, usage_row};
pub use retry::{bulk_rerun, bulk_rerun_request, rerun_request};
pub use schedule::{
    new_schedule, preview, schedule, schedule_name, scheduled_request, tick, trigger_time,
};
pub use spec::submit_request;
pub use status::{status, target};
pub use streams::{event_batch, event_query, log_chunk, log_request};
pub use template::{new_template, template, template_name};
pub use update::updates;
