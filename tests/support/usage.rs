//! What a process and its children use, as Linux's `/proc` tells it.

use std::{fs, time::Duration};

/// The unit of `/proc`'s times, whatever the kernel's own tick is.
const TICK: Duration = Duration::from_millis(10);

/// The proportional set size, in MB.
pub fn memory(process: u32) -> f64 {
    let kib = |sums: &String| {
        let size = sums.lines().find_map(|line| line.strip_prefix("Pss:"))?;
        size.trim_end_matches("kB").trim().parse::<f64>().ok()
    };
    family_files(process, "smaps_rollup").iter().filter_map(kib).sum::<f64>() * 1024.0 / 1e6
}

/// The processor time so far, also of children that have ended.
pub fn processor_time(process: u32) -> Duration {
    let ticks = |stat: &String| {
        // The name before these fields may hold spaces. They are utime, stime, cutime and cstime.
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(4);
        fields.map(|field| field.parse::<u32>().unwrap()).sum::<u32>()
    };
    TICK * family_files(process, "stat").iter().map(ticks).sum()
}

/// The file `name` of a process and of each of its children. One that ends meanwhile is left out.
fn family_files(process: u32, name: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).expect("this needs Linux");
    let lists = threads.flat_map(|thread| fs::read_to_string(thread?.path().join("children")));
    let ids = format!("{process} {}", String::from_iter(lists));
    ids.split_whitespace().flat_map(|id| fs::read_to_string(format!("/proc/{id}/{name}"))).collect()
}
