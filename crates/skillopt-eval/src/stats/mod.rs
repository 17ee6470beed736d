//! Statistics on scores and reactions. Pure: no I/O, no clock, no hidden randomness.

mod auc;
mod change;
mod estimate;
mod interval;
mod watch;

pub use auc::auc;
pub use change::{Change, Effect};
pub use estimate::mean;
pub(crate) use estimate::{Estimate, variance};
pub use interval::{difference_interval, mean_interval};
pub(crate) use interval::{gain_interval, weighted_interval};
pub use watch::{dropped_beyond, reactions_worsened};

/// Scores that differ by less than this are the same score, rounded differently.
pub(crate) const TIE: f64 = 1e-9;

/// Half the width of a 95% interval, in standard deviations.
const Z_95: f64 = 1.959_964;
