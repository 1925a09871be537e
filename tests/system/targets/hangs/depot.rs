// The locks of parking_lot.
// depot cross: two mutexes in opposite orders.
// depot rwlock: a writer behind a reader, and a reader behind the writer.
// depot parked: workers that wait on a condition.
use parking_lot::{const_mutex, const_rwlock, Condvar, Mutex, RwLock};
use std::sync::Barrier;
use std::thread;

static INBOUND: Mutex<u32> = const_mutex(0);
static OUTBOUND: Mutex<u32> = const_mutex(0);
static SHELVES: RwLock<u32> = const_rwlock(0);
static MORE: Condvar = Condvar::new();

#[inline(never)]
fn carry(from: &Mutex<u32>, to: &Mutex<u32>, both_hold: &Barrier) {
    let mut held = from.lock();
    both_hold.wait();
    *held += *to.lock();
}

#[inline(never)]
fn restock() {
    *SHELVES.write() += 1;
}

#[inline(never)]
fn count_stock() -> u32 {
    while SHELVES.try_read().is_some() {}
    *SHELVES.read()
}

fn main() {
    let both_hold = Barrier::new(2);
    let _reading = SHELVES.read();
    thread::scope(|scope| match std::env::args().nth(1).unwrap().as_str() {
        "cross" => {
            scope.spawn(|| carry(&INBOUND, &OUTBOUND, &both_hold));
            scope.spawn(|| carry(&OUTBOUND, &INBOUND, &both_hold));
        }
        "rwlock" => {
            scope.spawn(restock);
            scope.spawn(count_stock);
        }
        _ => {
            for _ in 0..3 {
                scope.spawn(|| MORE.wait(&mut INBOUND.lock()));
            }
        }
    });
}
