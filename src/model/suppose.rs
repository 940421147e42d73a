//! Asks a question of the view as it would be after some writes, and leaves the view as it is.

use jiff::Timestamp;

use super::{Absent, Action, Answer, AnswerRef, Observation, Read, Seen, View};

impl View {
    /// Runs `ask` on a view that shows `actions`. What `ask` needs and this view lacks is noted here as wanted.
    ///
    /// Only the answers that are asked for are copied, so the cost does not grow with the size of this view.
    pub fn supposing<T>(&self, actions: &[Action], now: Timestamp, ask: impl Fn(&View) -> T) -> Seen<T> {
        let mut supposed = Self::default();
        self.copy_to(&mut supposed, actions.iter().flat_map(Action::basis))?;
        for action in actions {
            for (read, answer) in action.effects(&supposed, now)? {
                supposed.insert(read, Observation { answer: Ok(answer), began: 0, ended: 0 });
            }
        }
        loop {
            let result = ask(&supposed);
            let wanted = supposed.take_missed().wanted;
            if wanted.is_empty() {
                return Ok(result);
            }
            self.copy_to(&mut supposed, wanted)?;
        }
    }

    /// Asks for every read before it gives up on one that is pending, so that they are made together.
    fn copy_to(&self, other: &mut Self, reads: impl IntoIterator<Item = Read>) -> Seen<()> {
        let mut result = Ok(());
        for read in reads {
            let answer = if let Read::Records(zone, name) = &read {
                // A zone's listing may answer for it.
                self.records(zone, name).map(|sets| Answer::Records(sets.to_vec().into()))
            } else {
                self.answer(read.clone()).map(AnswerRef::owned)
            };
            match answer {
                Err(Absent::Pending) => result = Err(Absent::Pending),
                answer => other.insert(read, Observation { answer, began: 0, ended: 0 }),
            }
        }
        result
    }
}
