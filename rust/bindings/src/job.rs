//! The one place for the thread pool, the GIL, Ctrl-C, progress and panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use nludiv_core::simd::Simd;
use nludiv_core::{Control, Error};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::import_exception!(nludiv.base.errors, InputError);

const POLL: Duration = Duration::from_millis(50);

/// The Python exception for a kernel's error.
pub fn raise(error: Error) -> PyErr {
    InputError::new_err(error.to_string())
}

/// The names of the instruction sets that this processor can run, the widest last.
#[pyfunction]
pub fn instruction_sets() -> Vec<&'static str> {
    Simd::available().map(Simd::name).collect()
}

/// `nludiv.base.runtime.Job`: how one call is to run.
#[derive(FromPyObject)]
pub struct Job {
    threads: usize,
    progress: Option<Py<PyAny>>,
    instruction_set: Option<String>,
}

/// The thread pools that no call is using, each with the id of the process that started it.
///
/// A forked child inherits this list without the threads, so it must not use its parent's pools. It may also
/// inherit the mutex in a locked state, so the code only ever uses `try_lock`.
///
/// Pools are kept because an old thread reuses its memory, while a new one needs freshly zeroed pages.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// Takes an idle pool with this many threads, or builds one. No two running calls share a pool.
fn take_pool(threads: usize) -> PyResult<ThreadPool> {
    let fits = |(owner, pool): &(u32, ThreadPool)| {
        *owner == std::process::id() && pool.current_num_threads() == threads
    };
    if let Ok(mut idle) = IDLE.try_lock()
        && let Some(at) = idle.iter().rposition(fits)
    {
        return Ok(idle.remove(at).1);
    }
    let built = ThreadPoolBuilder::new().num_threads(threads).build();
    built.map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

impl Job {
    /// Runs `work` without the GIL, while the calling thread watches for signals and reports progress.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Control) -> nludiv_core::Result<T> + Send,
    ) -> PyResult<T> {
        let chosen = Simd::available().find(|simd| Some(simd.name()) == self.instruction_set.as_deref());
        let control = Control::new(chosen.unwrap_or_default());
        let pool = take_pool(self.threads)?;
        let outcome = py.detach(|| {
            let (sender, receiver) = channel();
            pool.in_place_scope(|scope| {
                scope.spawn(|_| drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(&control))))));
                loop {
                    match receiver.recv_timeout(POLL) {
                        Ok(outcome) => return Ok(outcome),
                        Err(RecvTimeoutError::Disconnected) => unreachable!("the sender outlives the scope"),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(|py| self.poll(py, &control)).inspect_err(|_| control.cancel())?
                        }
                    }
                }
            })
        });
        if let Ok(mut idle) = IDLE.try_lock() {
            idle.push((std::process::id(), pool));
        }
        let result = outcome.and_then(|outcome| outcome.map_err(internal_error))?.map_err(raise)?;
        self.poll(py, &control)?;
        Ok(result)
    }

    fn poll(&self, py: Python<'_>, control: &Control) -> PyResult<()> {
        py.check_signals()?;
        if let Some(progress) = &self.progress {
            progress.call1(py, (control.take_progress(),))?;
        }
        Ok(())
    }
}

fn internal_error(panic: Box<dyn std::any::Any + Send>) -> PyErr {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    PyRuntimeError::new_err(format!("a bug in nludiv: {}", message.unwrap_or("a kernel failed")))
}
