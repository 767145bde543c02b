//! Ctrl-C during a sweep: the visit in hand is dropped, and what was measured is still reported.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use anyhow::{Context, Result};

use super::child::Message;

pub const EXIT_STATUS: u8 = 130;

/// While this is set, the next Ctrl-C only ends the sweep.
static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
static WAS_PRESSED: AtomicBool = AtomicBool::new(false);
/// Wakes the parent, which would disturb samples if it polled.
static WAITING: Mutex<Vec<Sender<Message>>> = Mutex::new(Vec::new());

/// Catches Ctrl-C until it is dropped. After that, and at a second press, the program ends at once.
pub struct Catching;

impl Catching {
    pub fn start() -> Result<Self> {
        IS_CAUGHT.store(true, Ordering::SeqCst);
        let on_press = || {
            if !IS_CAUGHT.swap(false, Ordering::SeqCst) {
                std::process::exit(EXIT_STATUS.into());
            }
            WAS_PRESSED.store(true, Ordering::SeqCst);
            for waiting in WAITING.lock().expect("no thread panics").iter() {
                let _ = waiting.send(Message::Interrupted);
            }
        };
        ctrlc::set_handler(on_press).context("cannot catch Ctrl-C")?;
        Ok(Self)
    }
}

impl Drop for Catching {
    fn drop(&mut self) {
        IS_CAUGHT.store(false, Ordering::SeqCst);
    }
}

pub fn was_pressed() -> bool {
    WAS_PRESSED.load(Ordering::SeqCst)
}

/// This error unwinds the sweep after Ctrl-C.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub fn check() -> Result<(), Interrupted> {
    if was_pressed() { Err(Interrupted) } else { Ok(()) }
}

pub(super) fn wake_through(sender: Sender<Message>) {
    let mut waiting = WAITING.lock().expect("no thread panics");
    // Only a send shows that a worker is gone. Unless Ctrl-C was pressed, the others ignore it.
    waiting.retain(|other| other.send(Message::Interrupted).is_ok());
    waiting.push(sender);
}
