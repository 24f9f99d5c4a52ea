//! How well one figure ranks another, and how widely a ratio varies.

use serde::Serialize;

/// Whether entries come in the same order by a bytecode figure as by a native one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Ranking {
    pub entries: u64,
    pub pairs: u64,
    /// The pairs whose bytecode figures differ. No other pair can show anything.
    pub ordered_pairs: u64,
    /// The ordered pairs whose native figures are in the opposite order.
    pub inversions: u64,
    /// The ordered pairs whose native figures are equal. They count as no inversion.
    pub ties: u64,
    /// Kendall's: 1 − 2 × inversions / ordered pairs.
    pub tau: Option<f64>,
    /// Ordered pairs over all pairs.
    pub resolution: Option<f64>,
    /// How many distinct bytecode figures there are.
    pub magnitudes: u64,
}

impl Ranking {
    /// Each entry gives its bytecode figure and its native one.
    pub fn of(entries: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_unstable();
        let mut ranking = Self { entries: entries.len() as u64, ..Self::default() };
        // The native figures of the entries with a lower bytecode figure, in order.
        let mut lower: Vec<u64> = Vec::new();
        for alike in entries.chunk_by(|a, b| a.0 == b.0) {
            for &(_, native) in alike {
                let less = lower.partition_point(|&it| it < native);
                let no_more = lower.partition_point(|&it| it <= native);
                ranking.ordered_pairs += lower.len() as u64;
                ranking.inversions += (lower.len() - no_more) as u64;
                ranking.ties += (no_more - less) as u64;
            }
            alike.iter().for_each(|it| lower.insert(lower.partition_point(|&n| n < it.1), it.1));
            ranking.magnitudes += 1;
        }
        let pairs = ranking.entries * ranking.entries.saturating_sub(1) / 2;
        let inverted = super::ratio(ranking.inversions as f64, ranking.ordered_pairs);
        let resolution = super::ratio(ranking.ordered_pairs as f64, pairs);
        Self { pairs, tau: inverted.map(|it| 1.0 - 2.0 * it), resolution, ..ranking }
    }
}

/// The five-number summary of a ratio over some entries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub entries: usize,
    pub least: f64,
    pub lower_quartile: f64,
    pub median: f64,
    pub upper_quartile: f64,
    pub most: f64,
}

impl Spread {
    /// A quantile that falls between two values is interpolated.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let [least, lower_quartile, median, upper_quartile, most] =
            [0, 1, 2, 3, 4].map(|quarters| {
                let at = last * quarters;
                let (below, above) = (values[at / 4], values[at.div_ceil(4)]);
                below + (above - below) * (at % 4) as f64 / 4.0
            });
        Some(Self { entries: values.len(), least, lower_quartile, median, upper_quartile, most })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_perfect_tau_can_rest_on_few_pairs() {
        let ranking = Ranking::of([(14, 72); 7].into_iter().chain([(45, 153), (164, 1143)]));
        assert_eq!(
            ranking.to_string(),
            "tau 1.000, with 0 inversions and 0 ties in 15 ordered pairs of 36; resolution 41.7%, 3 magnitudes"
        );
    }

    #[test]
    fn counts_are_those_of_looking_at_every_pair() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..60 {
            let entries: Vec<_> = (0..count).map(|_| (random.u64(..9), random.u64(..9))).collect();
            let pairs = entries.iter().flat_map(|a| entries.iter().map(move |b| (a, b)));
            let orders: Vec<_> =
                pairs.filter(|(a, b)| a.0 < b.0).map(|(a, b)| a.1.cmp(&b.1)).collect();
            let with = |order| orders.iter().filter(|&&it| it == order).count() as u64;
            let found = Ranking::of(entries);
            assert_eq!(found.ordered_pairs, orders.len() as u64);
            assert_eq!(found.inversions, with(std::cmp::Ordering::Greater));
            assert_eq!(found.ties, with(std::cmp::Ordering::Equal));
        }
        assert_eq!(Ranking::of([(1, 3), (2, 2), (3, 1)]).tau, Some(-1.0));
        assert_eq!(Ranking::of([(5, 1), (5, 2)]).tau, None);
    }

    #[test]
    fn quartiles_are_interpolated() {
        let it = Spread::of([8.0, 1.0, 4.0, 2.0]).unwrap();
        assert_eq!(
            [it.least, it.lower_quartile, it.median, it.upper_quartile, it.most],
            [1.0, 1.75, 3.0, 5.0, 8.0]
        );
        assert_eq!(Spread::of([]), None);
    }
}
