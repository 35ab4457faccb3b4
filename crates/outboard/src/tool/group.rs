//! A child process with all that it started. Only Unix has such groups.

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;

/// Kills the process group when dropped.
pub(super) struct Group {
    leader: Option<u32>,
}

impl Group {
    /// The group of a child that was started in one of its own.
    pub(super) fn of(child: &Child) -> Self {
        Self { leader: child.id() }
    }

    /// Lets what is left of the group run on.
    pub(super) fn release(mut self) {
        self.leader = None;
    }

    /// Asks each process to exit.
    #[cfg(feature = "mcp")]
    pub(super) fn terminate(&self) {
        #[cfg(unix)]
        self.send(Signal::TERM);
    }

    #[cfg(unix)]
    fn send(&self, signal: Signal) {
        if let Some(leader) = self.leader.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // It fails only if the group is gone already.
            let _ = kill_process_group(leader, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        self.send(Signal::KILL);
    }
}
