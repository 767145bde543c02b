//! Carries out a worker's tasks, and keeps what they share. It serves one device, or one split.

use std::sync::Arc;

use itertools::Itertools;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::commands::Commands;
use super::inputs::InputCache;
use super::sampling::Aim;
use super::screening::Screener;
use super::session::Session;
use super::stopwatch::Stopwatch;
use super::storage::Storage;
use super::visit::VisitPlan;
use super::{Action, Answer, Result, Task, Turn, calibration, event_timer, type_sizes};
use crate::job::{Calibration, Job, Screening, Share, Variant};
use crate::model::cell::Scope;
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::model::visit::Status;
use crate::sensors::{self, Probes};

#[derive(Default)]
pub struct Executor {
    /// Each device that does the work has a session, but for the host.
    pub(super) sessions: Vec<Option<Session>>,
    /// A split has one thread for each device.
    pub(super) threads: Option<ThreadPool>,
    /// A split has no sensors.
    pub(super) probes: Option<Arc<Probes>>,
    is_inspected: bool,
    /// This is set once idle power has been read, which may have given no figure.
    idle_watts: Option<Option<f64>>,
    pub(super) storage: Storage,
    pub(super) inputs: InputCache,
    pub(super) screener: Screener,
    /// This is the size of the latest job's largest buffer.
    pub(super) largest_block: Bytes,
    calibrated: Vec<(Calibration, u32)>,
}

impl Executor {
    /// Calls `on_progress` between samples, builds and checks, and never during one.
    pub fn execute(&mut self, task: &Task, on_progress: &mut dyn FnMut()) -> Result<Answer> {
        let job = &task.job;
        let mut startup = Stopwatch::new(Scope::Process);
        if self.sessions.is_empty() {
            self.open(job, &mut startup)?;
            on_progress();
        }
        // Checking the timer would warm the compiler and the device, and it must not run beside a builder.
        if !self.is_inspected
            && !task.needs_fresh_process()
            && matches!(task.action, Action::Time { .. } | Action::ReadSensors)
        {
            self.inspect_devices(job)?;
            self.is_inspected = true;
            on_progress();
        }
        let (aim, check) = match &task.action {
            Action::Open => return Ok(Answer::Done),
            Action::Build => return self.build(screening(job)?),
            Action::WarmUp => return self.warm_up(&screening(job)?.variant),
            Action::LaunchReference => return self.launch_reference(screening(job)?),
            Action::Screen { against } => {
                return self.screen(screening(job)?, against.as_ref(), on_progress);
            }
            Action::Time { turn, check } => (Aim::Time(*turn), check.as_ref()),
            Action::ReadSensors => (Aim::Sensors, None),
        };
        if aim == Aim::Sensors && self.idle_watts.is_none() {
            self.idle_watts =
                self.probes.as_ref().map(|probes| sensors::idle_watts(probes, on_progress));
        }
        let calibrated = self.calibrate(task, on_progress)?;
        let job = calibrated.as_ref().unwrap_or(job);
        let visit = VisitPlan { job, aim, check, spare_memory: task.spare_memory };
        let mut measurement = self.visit(visit, startup, on_progress)?;
        if let Some(energy) = &mut measurement.energy {
            energy.idle_watts = self.idle_watts.flatten();
        }
        Ok(Answer::Measured(Box::new(measurement)))
    }

    fn open(&mut self, job: &Job, startup: &mut Stopwatch) -> Result<()> {
        let open = |share: &Share| {
            let has_driver = share.device.class != Class::Host;
            has_driver.then(|| Session::open(&share.device, startup)).transpose()
        };
        self.sessions = job.shares.iter().map(open).try_collect()?;
        if self.sessions.len() > 1 {
            let threads = ThreadPoolBuilder::new().num_threads(self.sessions.len()).build();
            self.threads = Some(threads.map_err(|error| Status::Error.because(error.to_string()))?);
        }
        Ok(())
    }

    /// Checks each event timer, and finds the sensors.
    fn inspect_devices(&mut self, job: &Job) -> Result<()> {
        for session in self.sessions.iter_mut().flatten() {
            session.false_events = event_timer::find_fault(session)?;
        }
        if let [Share { device, .. }] = &job.shares[..] {
            let address = self.sessions[0].as_ref().and_then(|session| session.address);
            self.probes = Some(Probes::find(device.class, &device.vendor, address).into());
        }
        Ok(())
    }

    fn build(&self, screening: &Screening) -> Result<Answer> {
        let session = only_session(&self.sessions)?;
        let build = |variant: &Variant| -> Result<Vec<_>> {
            let commands = Commands::new(session, &session.queues[0], &variant.part)?;
            let mut usages = Vec::new();
            for (launch, kernel) in variant.part.launches().zip(commands.kernels()) {
                type_sizes::check(session, &variant.part, launch, kernel)?;
                usages.push(kernel.usage(&*session.program(&launch.program)?, &launch.entry));
            }
            Ok(usages)
        };
        let usages = build(&screening.variant)?;
        if let Some(reference) = &screening.reference {
            build(reference)?;
        }
        Ok(Answer::Built(usages))
    }

    fn warm_up(&mut self, variant: &Variant) -> Result<Answer> {
        let inputs = self.inputs.checked(&variant.part)?;
        self.screener.warm_up(only_session(&self.sessions)?, variant, &inputs)?;
        Ok(Answer::Done)
    }

    fn launch_reference(&mut self, screening: &Screening) -> Result<Answer> {
        self.storage.release_buffers();
        if let Some(reference) = &screening.reference {
            let inputs = self.inputs.checked(&reference.part)?;
            self.screener.recording(only_session(&self.sessions)?, reference, &inputs)?;
        }
        Ok(Answer::Done)
    }

    fn screen(
        &mut self,
        screening: &Screening,
        against: Option<&Variant>,
        on_progress: &mut dyn FnMut(),
    ) -> Result<Answer> {
        self.storage.release_buffers();
        let session = only_session(&self.sessions)?;
        let variant = &screening.variant;
        let mut recording = None;
        if let Some(other) = against {
            // A rival kernel may take other inputs.
            let inputs = self.inputs.checked(&other.part)?;
            recording = Some(self.screener.recording(session, other, &inputs)?);
        }
        let inputs = self.inputs.checked(&variant.part)?;
        on_progress();
        self.screener.screen(session, variant, &inputs, recording.as_deref()).map(Answer::Screened)
    }

    /// Returns the job with the steps that give its kernel the duration asked for, if one is.
    fn calibrate(&mut self, task: &Task, on_progress: &mut dyn FnMut()) -> Result<Option<Job>> {
        let Some(calibration) = task.job.calibration.as_deref() else { return Ok(None) };
        let known = self.calibrated.iter().find(|(known, _)| known == calibration);
        let steps = match known {
            Some(&(_, steps)) => steps,
            None => {
                let steps = calibration::steps_for(calibration.duration, |steps| {
                    let job = &calibration.trial.with_steps(steps);
                    let aim = Aim::Time(Turn::whole(calibration::QUOTA));
                    let visit =
                        VisitPlan { job, aim, check: None, spare_memory: task.spare_memory };
                    self.visit(visit, Stopwatch::new(Scope::Process), on_progress)
                })?;
                self.calibrated.push((calibration.clone(), steps));
                steps
            }
        };
        Ok(Some(task.job.with_steps(steps)))
    }
}

fn screening(job: &Job) -> Result<&Screening> {
    Ok(job.screening.as_ref().ok_or_else(|| Status::Error.because("this job is not screened"))?)
}

pub(super) fn only_session(sessions: &[Option<Session>]) -> Result<&Session> {
    match sessions {
        [Some(session)] => Ok(session),
        _ => Err(Status::Error.because("this job needs one OpenCL device").into()),
    }
}
