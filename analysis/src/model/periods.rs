//! How much of a stretch of time a set of periods covers.

/// Periods that overlap count once.
#[derive(Default)]
pub struct Periods {
    /// In order and apart: start, end, and the length of all before.
    merged: Vec<(i64, i64, i64)>,
}

impl FromIterator<(i64, i64)> for Periods {
    fn from_iter<I: IntoIterator<Item = (i64, i64)>>(periods: I) -> Self {
        let mut periods: Vec<_> = periods.into_iter().filter(|(start, end)| start < end).collect();
        periods.sort_unstable();
        let mut merged: Vec<(i64, i64, i64)> = Vec::new();
        for (start_ns, end_ns) in periods {
            match merged.last_mut() {
                Some((_, last_end_ns, _)) if start_ns <= *last_end_ns => {
                    *last_end_ns = end_ns.max(*last_end_ns)
                }
                Some(&mut (start, end, before_ns)) => {
                    merged.push((
                        start_ns,
                        end_ns,
                        before_ns.saturating_add(end.saturating_sub(start)),
                    ));
                }
                None => merged.push((start_ns, end_ns, 0)),
            }
        }
        Self { merged }
    }
}

impl Periods {
    /// In order and apart.
    pub fn each(&self) -> impl Iterator<Item = (i64, i64)> {
        self.merged.iter().map(|&(start_ns, end_ns, _)| (start_ns, end_ns))
    }

    pub fn within(&self, start_ns: i64, end_ns: i64) -> i64 {
        self.before(end_ns).saturating_sub(self.before(start_ns))
    }

    fn before(&self, ts_ns: i64) -> i64 {
        let begun = &self.merged[..self.merged.partition_point(|&(start_ns, ..)| start_ns < ts_ns)];
        begun.last().map_or(0, |&(start_ns, end_ns, before_ns)| {
            before_ns.saturating_add(end_ns.min(ts_ns).saturating_sub(start_ns))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_counting_moment_by_moment() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut period = || {
            let start = random.i64(0..100);
            (start, start + random.i64(0..20))
        };
        for count in 0..200 {
            let (periods, (start, end)) =
                ((0..count % 12).map(|_| period()).collect::<Vec<_>>(), period());
            let covered = (start..end)
                .filter(|moment| periods.iter().any(|(from, to)| (from..to).contains(&moment)));
            assert_eq!(
                Periods::from_iter(periods.clone()).within(start, end),
                covered.count() as i64
            );
        }
    }
}
