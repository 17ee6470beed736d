//! Fits a round to its budget before anything is spent.

use skillopt_base::budget::Amount;

use super::Plan;
use crate::Spent;
use crate::gate::default_max_pairs;

/// A winner is measured afresh on so many cases at most.
const FRESH_CASES: usize = 30;
/// Each draft is screened on so many of the cases that the proposer saw.
pub const SCREEN_CASES: usize = 4;

/// What each part of a round costs.
#[derive(Debug, Clone, Copy, Default)]
pub struct Prices {
    pub replay: Spent,
    /// Once per case.
    pub criterion: Spent,
    /// Drafting one idea and checking it against the rules.
    pub draft: Spent,
}

/// What a round would do without a cap.
#[derive(Debug, Clone, Copy)]
pub struct Wishes {
    pub drafts: usize,
    pub seen: usize,
    /// Replays of the live version that show the proposer what goes wrong.
    pub probes: usize,
    pub gate_cases: usize,
    pub min_cases: usize,
    /// Whether the models are so slow that every replay is felt.
    pub is_slow: bool,
}

#[derive(Debug, Clone)]
pub struct Fitted {
    pub plan: Plan,
    pub fresh_cases: usize,
}

/// The fullest plan that `budget` pays for, or else what the barest one would take. The fresh
/// measurement shrinks first, then the drafts go one by one, then the gate's later looks.
pub fn fit(wishes: Wishes, prices: Prices, budget: Amount) -> Result<Fitted, Spent> {
    let Wishes { seen, gate_cases, min_cases, .. } = wishes;
    let first_look = min_cases.max(gate_cases.min(10));
    let all_pairs = default_max_pairs(gate_cases, min_cases).max(first_look);
    let cost = |drafts: usize, pairs: usize, fresh: usize| {
        let screening = if drafts > 1 { drafts * seen.min(SCREEN_CASES) } else { 0 };
        let replays = wishes.probes + screening + 2 * pairs + fresh;
        let criteria = seen + gate_cases.min(pairs + fresh);
        let parts =
            [(prices.draft, drafts.max(1)), (prices.replay, replays), (prices.criterion, criteria)];
        parts.into_iter().fold(Spent::default(), |sum, (price, n)| sum.plus(price.scaled(n as f64)))
    };
    let fits = |drafts, pairs, fresh| cost(drafts, pairs, fresh).amount().fits(budget);
    let all_fresh = if wishes.is_slow { first_look } else { FRESH_CASES.max(first_look) };
    let fair_gate = all_pairs.min(3 * first_look);
    let fewer = (2..=wishes.drafts).rev().map(|drafts| (drafts, first_look));
    let mut choices = [(wishes.drafts, all_fresh)].into_iter().chain(fewer);
    let (drafts, fresh_cases) = choices
        .find(|&(drafts, fresh)| fits(drafts, fair_gate, fresh))
        .unwrap_or((wishes.drafts.min(1), first_look));
    let pairs = (first_look..=all_pairs).rev().find(|&pairs| fits(drafts, pairs, fresh_cases));
    let pairs = pairs.ok_or_else(|| cost(drafts, first_look, fresh_cases))?;
    let plan = Plan {
        drafts,
        proposer_cases: seen,
        gate_cases,
        min_replays: 2 * first_look,
        max_replays: 2 * pairs,
        min_cost: cost(drafts, first_look, 0),
        max_cost: cost(drafts, pairs, fresh_cases),
    };
    Ok(Fitted { plan, fresh_cases })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(tokens: u64) -> Result<(usize, usize), u64> {
        let call = Spent { calls: 1, tokens: 1_000, ..Spent::default() };
        let wishes =
            Wishes { drafts: 3, seen: 2, probes: 0, gate_cases: 20, min_cases: 10, is_slow: false };
        let prices = Prices { replay: call, draft: call, ..Prices::default() };
        let plan =
            fit(wishes, prices, Amount { calls: 10_000, tokens }).map_err(|s| s.tokens)?.plan;
        assert!(plan.max_cost.tokens <= tokens);
        Ok((plan.drafts, plan.max_replays))
    }

    #[test]
    fn a_plan_shrinks_to_its_budget_and_then_is_refused() {
        assert_eq!(fitted(1_000_000), Ok((3, 2 * default_max_pairs(20, 10))));
        assert_eq!(fitted(119_000), Ok((3, 80)));
        assert_eq!(fitted(79_000), Ok((3, 60)));
        assert_eq!(fitted(76_000), Ok((2, 60)));
        assert_eq!(fitted(61_000), Ok((1, 50)));
        assert_eq!(fitted(30_000), Err(31_000));
    }
}
