//! Multi-start optimization on a long table: the starts run on a sample of the points, and only the
//! best optimum is refined on all of them.

use pp_numeric::{Result, random};

/// A maximization problem whose cost is proportional to its number of points.
pub trait MultistartProblem: Sized {
    /// A local maximum.
    type Optimum;

    /// The number of points.
    fn point_count(&self) -> usize;

    /// The number of points that is enough to rank the starts. It must be positive.
    fn sample_size(&self) -> usize;

    /// Draws the indices of at most [`Self::sample_size`] points, uniformly by default.
    fn draw_sample(&self, generator: &mut random::Stream) -> Vec<usize> {
        random::sample_indices(generator, self.point_count(), self.sample_size())
    }

    /// The same problem on the points at the indices in `sample`.
    fn select_points(&self, sample: &[usize]) -> Result<Self>;

    /// Runs every start on all points, and returns the best optimum.
    fn maximize_from_starts(&self) -> Result<Self::Optimum>;

    /// Continues on all points from the optimum of a sample.
    fn refine_optimum(&self, sample_optimum: Self::Optimum) -> Result<Self::Optimum>;
}

/// Maximizes `problem`, first on a sample if that has under half of its points. A sample that is
/// itself long is sampled again. Each sample is drawn from the random stream `stream_id` of `seed`.
pub fn maximize_with_subsampling<P: MultistartProblem>(
    problem: &P,
    seed: u64,
    stream_id: u64,
) -> Result<P::Optimum> {
    if problem.point_count() <= 2 * problem.sample_size() {
        return problem.maximize_from_starts();
    }
    let sample = problem.draw_sample(&mut random::create_stream(seed, stream_id));
    let sample_optimum =
        maximize_with_subsampling(&problem.select_points(&sample)?, seed, stream_id)?;
    problem.refine_optimum(sample_optimum)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A problem whose optimum lists the point count of each stage.
    struct StageRecorder(usize);

    impl MultistartProblem for StageRecorder {
        type Optimum = Vec<usize>;

        fn point_count(&self) -> usize {
            self.0
        }

        fn sample_size(&self) -> usize {
            (self.0 / 10).max(50)
        }

        fn select_points(&self, sample: &[usize]) -> Result<Self> {
            Ok(Self(sample.len()))
        }

        fn maximize_from_starts(&self) -> Result<Vec<usize>> {
            Ok(vec![self.0])
        }

        fn refine_optimum(&self, stages: Vec<usize>) -> Result<Vec<usize>> {
            Ok([stages, vec![self.0]].concat())
        }
    }

    #[test]
    fn sampling_starts_above_twice_the_sample_size_and_recurses() {
        let list_stages = |count| maximize_with_subsampling(&StageRecorder(count), 0, 0).unwrap();
        assert_eq!(list_stages(100), [100]);
        assert_eq!(list_stages(101), [50, 101]);
        assert_eq!(list_stages(2000), [50, 200, 2000]);
    }
}
