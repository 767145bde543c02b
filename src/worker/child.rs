//! One worker process, as the parent sees it.

use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use super::{Reply, Request, SUBCOMMAND, send};
use crate::model::cell::HostAllocator;
use crate::model::visit::{Status, Unmeasured};
use crate::os::allocator;

/// How long a worker that has closed its replies may take to pass on its last words.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Child {
    process: process::Child,
    replies: Receiver<Reply>,
    /// Yields the last line that the drivers printed, once the worker has ended.
    last_printed: Receiver<String>,
}

impl Child {
    pub fn spawn(host_allocator: HostAllocator) -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        allocator::configure(&mut command, host_allocator);
        let mut process = command.spawn()?;

        let (sender, replies) = mpsc::channel();
        let stdout = process.stdout.take().expect("stdout is piped");
        thread::spawn(move || {
            let mut replies = lines(stdout).filter_map(|line| serde_json::from_str(&line).ok());
            replies.try_for_each(|reply| sender.send(reply))
        });
        let (sender, last_printed) = mpsc::channel();
        let stderr = process.stderr.take().expect("stderr is piped");
        thread::spawn(move || {
            let printed = lines(stderr).inspect(|line| log::debug!("driver: {line}"));
            printed.filter(|line| !line.is_empty()).last().map(|line| sender.send(line))
        });
        Ok(Self { process, replies, last_printed })
    }

    /// Waits for the reply, for as long as the worker is never silent for `patience`.
    /// After an error the worker is of no more use.
    pub fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, Silence> {
        // A worker that cannot be written to has died, which the wait below reports.
        let _ = send(self.process.stdin.as_mut().expect("stdin is piped"), request);
        loop {
            match self.replies.recv_timeout(patience) {
                Ok(Reply::Alive) => {}
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Timeout) => return Err(Silence::Hung),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Silence::Died(self.cause_of_death()));
                }
            }
        }
    }

    fn cause_of_death(&mut self) -> String {
        let printed = self.last_printed.recv_timeout(LAST_WORDS).ok();
        let _ = self.process.kill();
        let ending =
            self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        match printed {
            Some(line) => format!("{ending}, after printing: {line:.300}"),
            None => ending,
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Why no reply came.
pub enum Silence {
    Hung,
    Died(String),
}

impl Silence {
    pub fn explain(self, timeout: Duration) -> Unmeasured {
        match self {
            Self::Hung => {
                let timeout = humantime::format_duration(timeout);
                Status::Timeout.because(format!("the driver gave no answer within {timeout}"))
            }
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
