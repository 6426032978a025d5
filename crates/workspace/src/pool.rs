use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Long enough to span a burst of requests, and short enough that a run waiting on its model holds no process.
const IDLE: Duration = Duration::from_millis(500);

/// Idle helper processes. One that is taken and not put back, as after an error or a cancellation, just ends.
pub(crate) struct Pool<T>(Arc<Mutex<Vec<(T, Instant)>>>);

impl<T: Send + 'static> Pool<T> {
    pub fn take(&self) -> Option<T> {
        locked(&self.0).pop().map(|(item, _)| item)
    }

    pub fn put(&self, item: T) {
        locked(&self.0).push((item, Instant::now()));
        let pool = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            tokio::time::sleep(IDLE).await;
            if let Some(pool) = pool.upgrade() {
                locked(&pool).retain(|(_, since)| since.elapsed() < IDLE);
            }
        });
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

/// Our mutexes guard caches and lists that are valid at every step, so a panic elsewhere does not spoil them.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
