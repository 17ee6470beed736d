//! Measures as much as the budget pays for, and keeps what was paid for if it runs out.

use skillopt_model::session::{Failure, Spent};

use super::{Evaluator, Scored, Task};

/// A batch may cost so many times its estimate before a cap cuts it short.
const MARGIN: usize = 3;

impl Evaluator<'_> {
    /// Does each row of tasks, at about `each` a row. A row with a failed task is `None`. If a cap
    /// is reached, the result is shorter than `rows`.
    pub async fn run_rows(
        &self,
        mut rows: &[Vec<Task<'_>>],
        each: Spent,
    ) -> Result<Vec<Option<Vec<Scored>>>, Failure> {
        let (mut done, mut each) = (Vec::new(), each.amount());
        while let Some(first) = rows.first() {
            let size = self.session.remaining()?.pays_for(each) / MARGIN;
            // Near a cap, one row shows what they really cost.
            let size = if done.is_empty() && size < MARGIN * rows.len() { 1 } else { size };
            let before = self.session.spent().tokens;
            let batch = rows.split_off(..size.clamp(1, rows.len())).unwrap_or_default();
            // One column after the other, so that a server's prefix cache is hit.
            let tasks = (0..first.len()).flat_map(|at| batch.iter().map(move |row| row[at]));
            let results = match self.run(&tasks.collect::<Vec<_>>()).await {
                Err(failure) if failure.is_over_budget() && !done.is_empty() => break,
                results => results?,
            };
            let row = |at: usize| results.iter().skip(at).step_by(batch.len()).cloned().collect();
            each.tokens =
                each.tokens.max((self.session.spent().tokens - before) / batch.len() as u64);
            done.extend((0..batch.len()).map(row));
        }
        Ok(done)
    }

    /// What a reader should know of the rows that `wanted` ones gave.
    pub fn shortfall(&self, wanted: usize, done: &[Option<Vec<Scored>>]) -> Vec<String> {
        let mut notes = self.session.notes();
        if done.len() < wanted {
            let paid = done.len();
            notes.push(format!("The spending caps allowed {paid} of {wanted} cases."));
        }
        let failed = done.iter().filter(|row| row.is_none()).count();
        if failed > 0 {
            let why = self.why_too_few().error().to_string();
            let why = self.session.redactor().text(&why);
            notes.push(format!("{failed} of {} cases failed and do not count: {why}", done.len()));
        }
        notes
    }
}
