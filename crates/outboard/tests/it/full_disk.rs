//! A store whose disk fills up when a test says so.

use std::sync::{Arc, Mutex};

use outboard::{
    Error, ErrorKind, Store,
    store::{Batch, Lease, StoreFuture},
};

use crate::faulty_store::{Fault, store_with};

/// Clones share one schedule of failures.
#[derive(Clone, Debug, Default)]
pub(crate) struct Disk(Arc<Mutex<Schedule>>);

#[derive(Debug, Default)]
struct Schedule {
    successes: usize,
    failures: usize,
}

impl Disk {
    /// An empty store on this disk.
    pub(crate) fn store(&self) -> Store {
        store_with(self.clone())
    }

    /// Lets `after` more appends succeed, then fails the next `times`.
    pub(crate) fn fail_appends(&self, after: usize, times: usize) {
        *self.0.lock().unwrap() = Schedule { successes: after, failures: times };
    }
}

impl Fault for Disk {
    fn append<'a>(&self, lease: &'a mut dyn Lease, batch: Batch) -> StoreFuture<'a, ()> {
        let mut schedule = self.0.lock().unwrap();
        if schedule.successes > 0 {
            schedule.successes -= 1;
        } else if schedule.failures > 0 {
            schedule.failures -= 1;
            return Box::pin(async { Err(Error::new(ErrorKind::Store, "cannot write: the disk is full")) });
        }
        lease.append(batch)
    }
}
