//! Sharing between threads, and work that may never end.

use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

/// A panic in another thread ends the tool anyway, so it is not repeated here.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The result of `work`, unless it takes longer than `limit`. A wedged driver blocks its callers
/// whatever flags they pass, so the work is done on a thread that can be left behind.
pub fn within<T: Send + 'static>(limit: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    receiver.recv_timeout(limit).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_blocks_is_left_behind() {
        let (_never_sends, blocked) = mpsc::channel::<()>();
        assert_eq!(within(Duration::from_millis(20), move || blocked.recv()), None);
        assert_eq!(within(Duration::from_secs(600), || 7), Some(7));
    }
}
