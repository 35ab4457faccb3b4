//! Reads this process's CPU time and memory.

use std::process::{Command, Stdio};

use rustix::time::{ClockId, clock_gettime};

use crate::Result;

/// The milliseconds of CPU, user and system, that all threads use until `work` is done.
pub async fn cpu(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let before = clock_gettime(ClockId::ProcessCPUTime);
    work.await?;
    let used = clock_gettime(ClockId::ProcessCPUTime) - before;
    Ok(used.tv_sec as f64 * 1e3 + used.tv_nsec as f64 / 1e6)
}

/// The milliseconds of CPU that this process's children have used, counting those that it has waited for.
pub fn cpu_of_children() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let ticks = stat.split_whitespace().skip(15).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? * 10.0)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// A field of Linux's `/proc/self/status`: `VmRSS` is the resident memory, and `VmHWM` its peak.
pub fn kilobytes(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(value.ok_or("the kernel does not report memory")?.parse()?)
}

/// Lowers `VmHWM` to the memory that is resident now, and gives its kilobytes.
pub fn reset_peak() -> Result<f64> {
    std::fs::write("/proc/self/clear_refs", "5")?;
    kilobytes("VmHWM")
}

/// The figure that this program prints when given `arguments`. A new process has no freed memory to reuse.
pub fn in_new_process(arguments: &[&str]) -> Result<f64> {
    let output = Command::new(std::env::current_exe()?).args(arguments).stderr(Stdio::inherit()).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse().map_err(|_| format!("{arguments:?} failed"))?)
}
