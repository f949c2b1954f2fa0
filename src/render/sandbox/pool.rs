//! The parent's side: a few warm children. No caller can occupy them all, and the callers whose templates
//! have lately been costly share just one, so an ordinary template never waits behind theirs.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Weak},
    time::Duration,
};

use moka::sync::Cache;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit},
    time::{Instant, sleep, timeout},
};

use super::{Reply, Task, WORKER_COMMAND, gauges::Gauges};
use crate::model::{Fault, limits};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const WORKERS_PER_CALLER: usize = limits::RENDER_WORKERS - 1;
/// A template is costly if it takes this long, or leaves its worker unfit for another.
const COSTLY_TIME: Duration = Duration::from_millis(250);
const COSTLY_NICENESS: i32 = 10;
const COSTLY_FOR: Duration = Duration::from_secs(10);
/// A worker that has grown past this is ended, so that the next template has all of its limit.
const IDLE_BYTES: usize = 12 << 20;
const REPLY_BYTES: usize = 8 * limits::MANIFEST_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error("every render worker is busy")]
    Busy,
    #[error("a render worker could not be started: {0}")]
    Start(#[from] io::Error),
}

pub struct Pool {
    places: Semaphore,
    shares: Mutex<HashMap<String, Weak<Semaphore>>>,
    idle: Mutex<Vec<Worker>>,
    costly_callers: Cache<String, ()>,
    place_for_costly: Semaphore,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            places: Semaphore::new(limits::RENDER_WORKERS),
            shares: Mutex::default(),
            idle: Mutex::default(),
            costly_callers: Cache::builder().time_to_live(COSTLY_FOR).build(),
            place_for_costly: Semaphore::new(1),
        }
    }
}

/// The right to one worker.
pub struct Turn<'a> {
    pool: &'a Pool,
    /// While it has tasks, with the number of replies that are still to come.
    busy: Option<(Worker, usize)>,
    caller: String,
    is_costly: bool,
    /// The caller's share and the pool's place, until the worker is idle again.
    place: Option<(OwnedSemaphorePermit, SemaphorePermit<'a>)>,
    /// Kept to the end, since a large manifest takes as long to check as to render.
    place_for_costly: Option<SemaphorePermit<'a>>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.is_costly || self.busy.is_some() {
            self.pool.costly_callers.insert(std::mem::take(&mut self.caller), ());
        }
    }
}

impl Turn<'_> {
    /// Whether the caller's templates have lately been costly.
    pub fn may_be_costly(&self) -> bool {
        self.place_for_costly.is_some()
    }

    pub(in crate::render) async fn send(&mut self, tasks: &[Task]) -> io::Result<()> {
        if !tasks.is_empty() {
            // A costly turn uses its worker up, and the next ordinary one would wait for a new one.
            let warm = if self.may_be_costly() {
                // There must be room for the one that it starts.
                self.pool.idle.lock().truncate(self.pool.places.available_permits());
                None
            } else {
                self.pool.take_idle()?
            };
            let mut worker = match warm {
                Some(worker) => worker,
                // On a thread of the runtime: a child takes its parent's priority, and a large call's is low.
                None => tokio::spawn(async { Worker::start() }).await??,
            };
            if self.may_be_costly() {
                worker.lower_priority();
            }
            worker.input.write_all(&frame(&tasks)?).await?;
            self.busy = Some((worker, tasks.len()));
        }
        Ok(())
    }

    /// Gives a reply per task, in order. A task that kills its worker gives the last reply.
    pub(in crate::render) async fn reply(&mut self) -> Option<Reply> {
        let (mut worker, awaited) = self.busy.take()?;
        let (asked, used_before) = (Instant::now(), worker.gauges.cpu_time());
        let reply = worker.reply(used_before).await;
        // On a busy host any template can take long by the clock.
        self.is_costly |= asked.elapsed() > COSTLY_TIME
            && worker.gauges.cpu_time_since(used_before) > COSTLY_TIME;
        if reply.is_ok() && awaited > 1 {
            self.busy = Some((worker, awaited - 1));
        } else if reply.is_ok() && worker.gauges.own_memory() < Some(IDLE_BYTES) {
            // A process cannot get its priority back.
            self.pool.idle.lock().extend((!self.may_be_costly()).then_some(worker));
            self.place = None;
            // Whoever gets the place starts its render now, and not once this reply has been checked.
            tokio::task::yield_now().await;
        } else {
            self.is_costly = true;
        }
        Some(reply.unwrap_or_else(|limit| Reply::Fault(Fault::on_line(None, limit))))
    }
}

impl Pool {
    /// Callers, by name, take turns.
    pub async fn turn(&self, caller: &str) -> Result<Turn<'_>, PoolError> {
        let share = self.share_of(caller);
        let admission = async {
            let own = share.acquire_owned().await.ok()?;
            let as_costly = match self.costly_callers.contains_key(caller) {
                true => Some(self.place_for_costly.acquire().await.ok()?),
                false => None,
            };
            Some(((own, self.places.acquire().await.ok()?), as_costly))
        };
        let (place, place_for_costly) =
            timeout(LONGEST_WAIT, admission).await.ok().flatten().ok_or(PoolError::Busy)?;
        let (caller, place) = (caller.to_owned(), Some(place));
        Ok(Turn { pool: self, busy: None, caller, is_costly: false, place, place_for_costly })
    }

    fn share_of(&self, caller: &str) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        shares.get(caller).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(WORKERS_PER_CALLER));
            shares.retain(|_, share| share.strong_count() > 0);
            shares.insert(caller.to_owned(), Arc::downgrade(&share));
            share
        })
    }

    fn take_idle(&self) -> io::Result<Option<Worker>> {
        while let Some(mut worker) = self.idle.lock().pop() {
            if worker.process.try_wait()?.is_none() {
                return Ok(Some(worker));
            }
        }
        Ok(None)
    }
}

pub fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

/// Dropping a worker kills it, so one that was left in mid-task is never used again.
struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    gauges: Gauges,
}

impl Worker {
    fn start() -> io::Result<Self> {
        // On Linux this stays the running binary even after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") {
            PathBuf::from("/proc/self/exe")
        } else {
            std::env::current_exe()?
        };
        let mut process = Command::new(program)
            .arg0("firesteel")
            .arg(WORKER_COMMAND)
            .env_clear()
            // The allocator would reserve a GiB before the child could limit its address space.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            // With huge pages, a worker that has done next to nothing would look grown.
            .env("MIMALLOC_ALLOW_THP", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let input = process.stdin.take().expect("piped above");
        let output = BufReader::new(process.stdout.take().expect("piped above"));
        Ok(Self { gauges: Gauges::of(process.id()), process, input, output })
    }

    fn lower_priority(&self) {
        let process =
            self.process.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        if process.is_some() {
            _ = rustix::process::setpriority_process(process, COSTLY_NICENESS);
        }
    }

    /// Fails with the limit that the task broke.
    async fn reply(&mut self, used_before: Option<Duration>) -> Result<Reply, &'static str> {
        let read = async {
            let length = self.output.read_u32().await.ok().map(|length| length as usize);
            let mut frame = vec![0; length.filter(|length| *length <= REPLY_BYTES)?];
            self.output.read_exact(&mut frame).await.ok()?;
            postcard::from_bytes(&frame).ok()
        };
        tokio::select! {
            biased;
            reply = read => reply.ok_or(
                "rendering needs more than its limit of 64 MiB of memory, or nests too deeply"
            ),
            () = overrun(&self.gauges, used_before) => Err("rendering takes longer than its limit of 1 s"),
        }
    }
}

/// Completes when the process has computed for the limit. On a busy host that takes longer than
/// the limit by the clock, which is not the template's fault.
async fn overrun(gauges: &Gauges, used_before: Option<Duration>) {
    let (started, mut left) = (Instant::now(), limits::RENDER_TIME);
    while left > Duration::from_millis(10) && started.elapsed() < LONGEST_WAIT {
        sleep(left).await;
        left = limits::RENDER_TIME.saturating_sub(gauges.cpu_time_since(used_before));
    }
}
