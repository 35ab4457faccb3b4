//! The HTTP clients that all models share.
//!
//! A client's connections are driven by tasks on the runtime that opened them, and hang or fail when it is idle or
//! gone. So each runtime has clients of its own, which are dropped with it.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError},
};

use tokio::runtime::{Handle, Id};

/// For plain and for secure URLs. Loading the system's certificates is slow, so it waits for a need.
type Clients = Arc<[OnceLock<reqwest::Client>; 2]>;

fn by_runtime() -> MutexGuard<'static, HashMap<Id, Clients>> {
    static CLIENTS: LazyLock<Mutex<HashMap<Id, Clients>>> = LazyLock::new(Mutex::default);
    CLIENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The current runtime's client.
pub(super) fn shared(is_secure: bool) -> Result<reqwest::Client, String> {
    let clients = of_runtime(&Handle::current());
    let slot = &clients[usize::from(is_secure)];
    match slot.get() {
        Some(client) => Ok(client.clone()),
        None => super::client(is_secure).map(|client| slot.get_or_init(|| client).clone()),
    }
}

fn of_runtime(runtime: &Handle) -> Clients {
    let mut owner = None;
    let create = || {
        owner = Some(Owner(runtime.id()));
        Clients::default()
    };
    let clients = by_runtime().entry(runtime.id()).or_insert_with(create).clone();
    // The lock must be free by now: a runtime that is shutting down drops a new task at once.
    if let Some(owner) = owner {
        runtime.spawn(async move {
            let _owner = owner;
            std::future::pending::<()>().await;
        });
    }
    clients
}

/// Lives in a task that never ends, and so is dropped when its runtime shuts down.
struct Owner(Id);

impl Drop for Owner {
    fn drop(&mut self) {
        by_runtime().remove(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runtime_has_its_own_clients_until_it_is_dropped() {
        let [first, second] = [(); 2].map(|()| tokio::runtime::Builder::new_current_thread().build().unwrap());
        let clients = of_runtime(first.handle());

        assert!(Arc::ptr_eq(&clients, &of_runtime(first.handle())));
        assert!(!Arc::ptr_eq(&clients, &of_runtime(second.handle())));
        drop(first);
        assert_eq!(Arc::strong_count(&clients), 1);
    }
}
