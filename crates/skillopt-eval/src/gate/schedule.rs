//! Which cases to replay next.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::tally::Tally;
use super::{STAGE, Stratum};

/// Places in the first stage, so that scarce complaints and praised cases are not missed.
const RESERVED: [(Stratum, usize); 3] =
    [(Stratum::Complaint, 4), (Stratum::Praised, 2), (Stratum::Other, 1)];

/// Replays count as deterministic once this many repeats of a difference all came out the same.
const PROBES: usize = 4;

/// What the next step should find out more about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Need {
    /// Every case alike.
    All,
    /// One stratum.
    Only(Stratum),
    /// The cases of one stratum that have no pair yet.
    Unseen(Stratum),
    /// The noise outside one stratum, which only repeats can show.
    Besides(Stratum),
}

/// A random order of the cases: the reserved places, then each stratum in proportion to its size.
pub(super) fn order(strata: &[Stratum], seed: u64) -> Vec<usize> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut places = Vec::with_capacity(strata.len());
    for (stratum, reserved) in RESERVED {
        let mut cases: Vec<usize> = (0..strata.len()).filter(|&i| strata[i] == stratum).collect();
        cases.shuffle(&mut random);
        let place =
            |rank| if rank < reserved { 0.0 } else { (rank as f64 + 0.5) / cases.len() as f64 };
        places.extend(cases.iter().enumerate().map(|(rank, &case)| (place(rank), case)));
    }
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    places.into_iter().map(|(_, case)| case).collect()
}

/// Chooses among the cases that still work.
pub(super) struct Schedule<'a> {
    pub tallies: &'a [Tally],
    pub order: &'a [usize],
}

impl Schedule<'_> {
    /// Cases without a pair. Those never tried come first, and so replace the ones that failed.
    pub fn unseen(&self, need: Need) -> Vec<usize> {
        let mut cases = self.usable(need);
        cases.retain(|&case| !self.tallies[case].seen());
        cases.sort_by_key(|&case| self.tallies[case].failures);
        cases
    }

    /// About a stage of replays that serve `need`; none if more would tell nothing new.
    pub fn step(&self, need: Need) -> Vec<usize> {
        let mut unseen = self.unseen(need);
        if !unseen.is_empty() || matches!(need, Need::Unseen(_)) {
            unseen.truncate(STAGE);
            return unseen;
        }
        let cases = self.usable(need);
        if self.tallies.iter().any(Tally::varies) {
            self.repeats(cases, need)
        } else {
            self.probes(cases)
        }
    }

    /// Repeats for the cases that have had the fewest.
    fn repeats(&self, mut cases: Vec<usize>, need: Need) -> Vec<usize> {
        let pairs = |case: usize| self.tallies[case].pairs.len();
        cases.sort_by_key(|&case| pairs(case));
        let size = if matches!(need, Need::Only(_)) { STAGE / 2 } else { STAGE };
        // Steps end where a pass does, since the mean is sharpest when cases are evenly repeated.
        let behind = cases.iter().take_while(|&&case| pairs(case) == pairs(cases[0])).count();
        let size = match (behind + size / 2) / size {
            0 => size,
            steps => behind.div_ceil(steps),
        };
        cases.into_iter().cycle().take(size).collect()
    }

    /// The repeats still needed to learn whether replays vary at all. A tie repeats by chance too
    /// easily to show that, so these go to cases that told the versions apart.
    fn probes(&self, mut cases: Vec<usize>) -> Vec<usize> {
        cases.retain(|&case| self.tallies[case].differences() > 0);
        let done: usize = cases.iter().map(|&case| self.tallies[case].repeats()).sum();
        cases.into_iter().cycle().take(PROBES.saturating_sub(done)).collect()
    }

    fn usable(&self, need: Need) -> Vec<usize> {
        let wanted = |tally: &Tally| match need {
            Need::All => true,
            Need::Only(stratum) | Need::Unseen(stratum) => tally.stratum == stratum,
            Need::Besides(stratum) => tally.stratum != stratum && tally.seen(),
        };
        let cases = self.order.iter().copied();
        cases.filter(|&case| self.tallies[case].usable() && wanted(&self.tallies[case])).collect()
    }
}
