// bank cross: two std::sync::Mutex in opposite orders.
// bank parked: a pool whose idle workers share one receiver behind a mutex.
use std::sync::{mpsc, Arc, Barrier, Mutex};
use std::thread;

static SAVINGS: Mutex<u32> = Mutex::new(0);
static CHECKING: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn transfer(from: &Mutex<u32>, to: &Mutex<u32>, both_hold: &Barrier) {
    let mut held = from.lock().unwrap();
    both_hold.wait();
    *held += *to.lock().unwrap();
}

fn main() {
    let (_sender, receiver) = mpsc::channel::<u32>();
    if std::env::args().any(|argument| argument == "cross") {
        let both_hold = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| transfer(&SAVINGS, &CHECKING, &both_hold));
            scope.spawn(|| transfer(&CHECKING, &SAVINGS, &both_hold));
        });
    }
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..4 {
        let receiver = Arc::clone(&receiver);
        thread::spawn(move || while receiver.lock().unwrap().recv().is_ok() {});
    }
    loop {
        thread::park();
    }
}
