//! What one request may cost. Each refusal names its limit.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const TEMPLATE_BYTES: usize = 256 * KIB;
pub const PARAMETER_BYTES: usize = 256 * KIB;
pub const MANIFEST_BYTES: usize = MIB;
pub const MANIFEST_VALUES: usize = 100_000;
pub const NESTING: usize = 64;
pub const LABELS: usize = 64;
pub const OWNERS: usize = 64;
pub const RETRIED_CAUSES: usize = 64;
pub const ATTEMPTS: i64 = 20;
pub const PARALLEL_JOBS: u32 = 1000;
pub const CHANNELS: usize = 200;
pub const OWN_RULES: usize = 200;
pub const SUMMARY_DIMENSIONS: usize = 3;
pub const SUMMARY_GROUPS: usize = 1000;
pub const USAGE_LABELS: usize = 16;
pub const LISTED_REFUSALS: usize = 100;
/// How far a queued job's place is counted.
pub const JOBS_AHEAD: i64 = 1000;
pub const BATCH_JOBS: usize = 1000;
pub const MESSAGE_BYTES: usize = 16 * MIB;
pub const RENDER_TIME: Duration = Duration::from_secs(1);
pub const RENDER_MEMORY_BYTES: usize = 64 * MIB;
pub const RENDER_WORKERS: usize = 3;
/// What all calls together may hold, and what those of one caller may. With the render workers, the
/// first leaves a quarter of 512 MiB to the program itself, its connections and its allocator.
pub const CALLS_MEMORY_BYTES: usize = 192 * MIB;
pub const CALLER_MEMORY_BYTES: usize = 144 * MIB;
/// Longer messages from an operator or a cluster are cut.
pub const STATUS_MESSAGE_BYTES: usize = 16 * KIB;
/// Names, request ids, serial keys and labels are indexed, and an index entry must fit a page.
pub const IDENTIFIER_BYTES: usize = 512;
/// Keeps every time that is computed from a duration in range.
pub const LONGEST_DURATION: Duration = Duration::from_hours(100 * 365 * 24);
/// How much of the end of a driver's log is kept.
pub const SAVED_LOG_BYTES: usize = MIB;
/// How many running drivers have their logs followed by one replica, and how many more may once
/// their pods are being deleted.
pub const FOLLOWED_LOGS: usize = 400;
pub const FOLLOWED_LOGS_OF_DELETED_PODS: usize = 100;
/// How much of the end of a followed log is held in memory.
pub const FOLLOWED_LOG_BYTES: usize = 64 * KIB;
/// The most that is read of one running driver's log in [`FOLLOWED_LOG_PERIOD`].
pub const FOLLOWED_LOG_BYTES_PER_PERIOD: usize = 256 * KIB;
pub const FOLLOWED_LOG_PERIOD: Duration = Duration::from_secs(10);
/// An upload or a download that stands still for this long is given up.
pub const TRANSFER_SILENCE: Duration = Duration::from_mins(1);
