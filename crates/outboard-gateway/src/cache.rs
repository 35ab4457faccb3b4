//! A map that forgets what has not been used lately.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Entries are put into the newer of two maps. When that is full, the older is dropped.
pub(crate) struct Cache<V> {
    /// How much the newer map may weigh.
    capacity: usize,
    maps: Mutex<Maps<V>>,
}

struct Maps<V> {
    newer: HashMap<String, (V, usize)>,
    older: HashMap<String, (V, usize)>,
    weight: usize,
}

impl<V: Clone> Cache<V> {
    /// It holds at most twice `capacity`.
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, maps: Mutex::new(Maps { newer: HashMap::new(), older: HashMap::new(), weight: 0 }) }
    }

    pub(crate) fn get(&self, key: &str) -> Option<V> {
        let mut maps = self.lock();
        if let Some((value, _)) = maps.newer.get(key) {
            return Some(value.clone());
        }
        let (value, weight) = maps.older.remove(key)?;
        drop(maps);
        self.put(key.into(), value.clone(), weight);
        Some(value)
    }

    pub(crate) fn put(&self, key: String, value: V, weight: usize) {
        if weight > self.capacity {
            return;
        }
        let mut maps = self.lock();
        maps.weight -= maps.newer.remove(&key).map_or(0, |(_, weight)| weight);
        if maps.weight + weight > self.capacity {
            (maps.older, maps.weight) = (std::mem::take(&mut maps.newer), 0);
        }
        maps.weight += weight;
        maps.newer.insert(key, (value, weight));
    }

    fn lock(&self) -> MutexGuard<'_, Maps<V>> {
        self.maps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_used_stays_and_the_rest_goes() {
        let cache = Cache::new(4);
        cache.put("used".into(), 0, 1);
        for number in 1..20 {
            cache.put(number.to_string(), number, 1);
            assert_eq!(cache.get("used"), Some(0));
        }
        cache.put("heavy".into(), 20, 5);
        assert_eq!([cache.get("1"), cache.get("19"), cache.get("heavy")], [None, Some(19), None]);
    }
}
