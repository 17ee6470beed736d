//! The gate on any cases, limits and scores. [`run`] checks what holds of every result: the interval
//! has width and holds the gain, and a verdict has its `min_cases` and stays within the budget.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::gate::tests::run;
use crate::gate::{Aim, Comparison, Gate, Pair, Rules, Stratum, Verdict};

/// Cases with their usual scores, and how replays of them scatter and fail.
#[derive(Debug, Clone)]
struct World {
    cases: Vec<(Stratum, f64)>,
    weight: f64,
    noise: f64,
    failures: f64,
    rules: Rules,
    seed: u64,
}

fn world() -> impl Strategy<Value = World> {
    let stratum = select(&[Stratum::Complaint, Stratum::Praised, Stratum::Other][..]);
    let rules =
        (1..14_usize, 0.0..0.3, 5..200_usize).prop_map(|(min_cases, max_drop, max_pairs)| Rules {
            min_cases,
            max_drop,
            max_pairs,
            aim: Aim::Gain,
        });
    let (noise, failures) = (select(&[0.0, 0.05, 0.4][..]), select(&[0.0, 0.0, 0.2, 0.9][..]));
    (vec((stratum, 0.0..0.8), 0..40), 0.0..=1.0, noise, failures, rules, any::<u64>()).prop_map(
        |(cases, weight, noise, failures, rules, seed)| World {
            cases,
            weight,
            noise,
            failures,
            rules,
            seed,
        },
    )
}

impl World {
    /// `candidate` turns a baseline's score and a random number from 0 to 1 into its own. A failed
    /// replay gives `failure`.
    fn compare(&self, candidate: impl Fn(f64, f64) -> f64, failure: Option<Pair>) -> Comparison {
        let strata = self.cases.iter().map(|(stratum, _)| *stratum).collect();
        let gate = Gate::new(strata, vec![self.weight, 1.0 - self.weight], self.rules, self.seed);
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let replay = |case: usize| {
            let [luck, a, b, c, d]: [f64; 5] = random.random();
            let baseline = [a, b].map(|x| (self.cases[case].1 + self.noise * (x - 0.5)).max(0.0));
            let candidate = [(baseline[0], c), (baseline[1], d)]
                .map(|(score, x)| candidate(score, x).clamp(0.0, 1.0));
            let pair = Pair { baseline: baseline.into(), candidate: candidate.into() };
            if luck < self.failures { failure.clone() } else { Some(pair) }
        };
        run(gate, replay).0
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn an_edit_that_never_wins_is_never_kept(world in world(), loss in select(&[0.0_f64, 0.01, 0.5][..])) {
        prop_assert_ne!(world.compare(|score, x| score - loss * x, None).verdict, Verdict::Better);
    }

    #[test]
    fn an_edit_that_never_loses_is_never_called_worse(world in world(), gain in 0.0..0.5_f64) {
        prop_assert_ne!(world.compare(|score, x| score + gain * x, None).verdict, Verdict::Worse);
    }

    #[test]
    fn a_steady_gain_is_kept(world in world()) {
        let rules = Rules { max_pairs: 200, ..world.rules };
        let cases = world.cases.iter().chain(&[(Stratum::Other, 0.5); 14]).copied().collect();
        let world = World { cases, failures: 0.0, noise: 0.05, rules, ..world };
        prop_assert_eq!(world.compare(|score, _| score + 0.15, None).verdict, Verdict::Better);
    }

    #[test]
    fn a_keep_has_a_gain_and_nonsense_counts_as_a_failure(
        world in world(), effect in -0.2..0.3_f64, nonsense in select(&[f64::NAN, -0.1, 7.0][..]),
    ) {
        let candidate = |score: f64, x: f64| score + effect + world.noise * (x - 0.5);
        let result = world.compare(candidate, None);
        prop_assert!(result.verdict != Verdict::Better || result.candidate > result.baseline);
        let nonsense = Pair { baseline: vec![0.0; 2], candidate: vec![1.0, nonsense] };
        prop_assert_eq!(world.compare(candidate, Some(nonsense)), result);
    }
}
