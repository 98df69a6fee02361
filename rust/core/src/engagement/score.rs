//! The user engagement score of a run of statuses.

use super::Status;
use crate::Result;

/// The counts that a score follows from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// Turns that hold a request.
    pub requests: u32,
    /// Turns with status R.
    pub reformulations: u32,
    /// Tasks, including one that is still open at the end.
    pub tasks: u32,
    /// Tasks that end in F.
    pub successes: u32,
    /// The position of the first R or A, or else of the last request of a task that is left open.
    pub wrong: Option<u32>,
    effort: f64,
}

impl Tally {
    /// Counts status codes. `alpha` is the number of turns that a task may take without tiring the user.
    pub fn of(codes: &[u8], alpha: f64) -> Result<Self> {
        let (mut tally, mut open, mut last) = (Self::default(), 0, 0);
        for (position, &code) in (0..).zip(codes) {
            let status = Status::try_from(code)?;
            if status == Status::NoRequest {
                continue;
            }
            (tally.requests, open, last) = (tally.requests + 1, open + 1, position);
            tally.reformulations += u32::from(status == Status::Reformulation);
            tally.successes += u32::from(status == Status::Fulfilment);
            if matches!(status, Status::Reformulation | Status::Abandonment) {
                tally.wrong.get_or_insert(position);
            }
            if matches!(status, Status::Fulfilment | Status::Abandonment) {
                tally.end_task(std::mem::take(&mut open), alpha);
            }
        }
        if open > 0 {
            tally.end_task(open, alpha);
            tally.wrong.get_or_insert(last);
        }
        Ok(tally)
    }

    fn end_task(&mut self, turns: u32, alpha: f64) {
        self.tasks += 1;
        self.effort += (f64::from(turns) - alpha).max(1.0);
    }

    /// The score, success rate, reformulation rate, fatigue and efficiency. All are NaN without a request.
    pub fn rates(&self) -> [f64; 5] {
        let success = f64::from(self.successes) / f64::from(self.tasks);
        let reform = f64::from(self.reformulations) / f64::from(self.requests);
        let fatigue = self.effort / f64::from(self.tasks);
        let efficiency = (1.0 - reform) / fatigue;
        [(success + efficiency) / 2.0, success, reform, fatigue, efficiency]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dialogue_of_meng_et_al() {
        let rates = Tally::of(&[2, 1, 0, 0, 0, 2, 3, 4], 1.0).unwrap().rates();
        assert_eq!(rates.map(|rate| (rate * 1000.0).round()), [661.0, 750.0, 286.0, 1250.0, 571.0]);
    }

    #[test]
    fn an_unknown_code_is_an_error() {
        assert!(Tally::of(&[5], 1.0).is_err());
    }
}
