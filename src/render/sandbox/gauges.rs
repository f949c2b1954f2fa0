//! What a child has used. Only Linux tells. They are read for each template, so each is looked up once.

use std::{fs::File, os::unix::fs::FileExt, time::Duration};

use nix::time::ClockId;

pub struct Gauges {
    clock: Option<ClockId>,
    memory: Option<File>,
}

impl Gauges {
    pub fn of(process: Option<u32>) -> Self {
        let memory = process.and_then(|id| File::open(format!("/proc/{id}/statm")).ok());
        Self { clock: process.and_then(cpu_clock), memory }
    }

    /// What it holds besides the program itself.
    pub fn own_memory(&self) -> Option<usize> {
        let mut line = [0; 128];
        let length = self.memory.as_ref()?.read_at(&mut line, 0).ok()?;
        let mut pages =
            str::from_utf8(&line[..length]).ok()?.split(' ').skip(1).map(str::parse::<usize>);
        let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
        Some(resident.saturating_sub(shared) * rustix::param::page_size())
    }

    pub fn cpu_time(&self) -> Option<Duration> {
        Some(self.clock?.now().ok()?.into())
    }

    /// Where that cannot be told, it counts as endless, so that the time by the clock decides.
    pub fn cpu_time_since(&self, before: Option<Duration>) -> Duration {
        self.cpu_time()
            .zip(before)
            .map_or(Duration::MAX, |(now, before)| now.saturating_sub(before))
    }
}

#[cfg(target_os = "linux")]
fn cpu_clock(process: u32) -> Option<ClockId> {
    nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(process.try_into().ok()?)).ok()
}

#[cfg(not(target_os = "linux"))]
fn cpu_clock(_: u32) -> Option<ClockId> {
    None
}
