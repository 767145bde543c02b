//! One worker process, as the parent sees it.

use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::drivers::Drivers;
use super::{Reply, Request, SUBCOMMAND, interrupt, send};
use crate::model::visit::{Status, Unmeasured};
use crate::opencl::loader;
use crate::os;

/// How long a worker that has ended, or was stopped with its parent, may take to be heard.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// A process that is stuck in a kernel driver outlives even a kill, and is not waited for.
const LONGEST_DEATH: Duration = Duration::from_secs(10);

pub struct Child {
    process: process::Child,
    messages: Receiver<Message>,
    /// Yields the last line that the drivers printed, once the worker has ended.
    last_printed: Receiver<String>,
    /// Its end is waited for this long.
    patience: Duration,
}

pub enum Message {
    Reply(Reply),
    Ended,
    Interrupted,
}

impl Child {
    pub fn spawn(drivers: &Drivers, configure: impl FnOnce(&mut Command)) -> Result<Self> {
        let mut command = Command::new(os::process::current_program()?);
        command.arg(SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        configure(&mut command);
        drivers.show_to(&mut command);
        loader::name_libraries(&mut command);
        os::process::shield_from_ctrl_c(&mut command);
        let mut process = command.spawn().context("cannot start a worker process")?;

        let (sender, messages) = mpsc::channel();
        interrupt::wake_through(sender.clone());
        let stdout = process.stdout.take().expect("stdout is piped");
        thread::spawn(move || {
            let replies = lines(stdout).filter_map(|line| serde_json::from_str(&line).ok());
            replies
                .map(Message::Reply)
                .chain([Message::Ended])
                .try_for_each(|message| sender.send(message))
        });
        let (sender, last_printed) = mpsc::channel();
        let stderr = process.stderr.take().expect("stderr is piped");
        thread::spawn(move || {
            let printed = lines(stderr).inspect(|line| log::debug!("driver: {line}"));
            printed.filter(|line| !line.is_empty()).last().map(|line| sender.send(line))
        });
        Ok(Self { process, messages, last_printed, patience: LONGEST_DEATH })
    }

    /// Waits for the reply, for as long as the worker is never silent for `patience`.
    /// After an error the worker is of no more use.
    pub fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, Silence> {
        // A worker that cannot be written to has died, which the wait below reports.
        let _ = send(self.process.stdin.as_mut().expect("stdin is piped"), request);
        while !interrupt::was_pressed() {
            // The second wait is for a parent that was suspended, as by Ctrl-Z, through the first.
            let message = self
                .messages
                .recv_timeout(patience)
                .or_else(|_| self.messages.recv_timeout(LAST_WORDS));
            match message.map_err(|_| Silence::Hung)? {
                Message::Reply(Reply::Alive) | Message::Interrupted => {}
                Message::Reply(reply) => return Ok(reply),
                Message::Ended => return Err(Silence::Died(self.cause_of_death())),
            }
        }
        Err(Silence::Interrupted)
    }

    /// Kills the worker, and does not wait.
    pub fn abandon(mut self) {
        self.patience = Duration::ZERO;
    }

    /// Kills the worker, and waits until its memory is free for the next one.
    fn end(&mut self) -> Option<process::ExitStatus> {
        let _ = self.process.kill();
        let start = Instant::now();
        while start.elapsed() < if interrupt::was_pressed() { LAST_WORDS } else { self.patience } {
            match self.process.try_wait().ok()? {
                None => thread::sleep(Duration::from_micros(500)),
                ended => return ended,
            }
        }
        None
    }

    fn cause_of_death(&mut self) -> String {
        let printed = self.last_printed.recv_timeout(LAST_WORDS).ok();
        let ending = self.end().map_or("no status".into(), |status| status.to_string());
        match printed {
            Some(line) => format!("{ending}, after printing: {line:.300}"),
            None => ending,
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// Why no reply came.
pub enum Silence {
    Hung,
    Died(String),
    Interrupted,
}

impl Silence {
    pub fn explain(self, timeout: Duration) -> Unmeasured {
        match self {
            Self::Hung => {
                let timeout = humantime::format_duration(timeout);
                Status::Timeout.because(format!("the driver gave no answer within {timeout}"))
            }
            Self::Interrupted => Status::Skipped.because("interrupted"),
            Self::Died(how) => {
                Status::Crashed.because(format!("the driver's process ended with {how}"))
            }
        }
    }
}

fn lines(stream: impl io::Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(stream).split(b'\n').map_while(io::Result::ok);
    lines.map(|line| String::from_utf8_lossy(&line).trim().to_owned())
}
