//! Restriction of a search to a sample of the points.

use std::ops::Range;

use pp_index::Invariance;
use pp_numeric::Result;

use crate::whitened_data::compute_binary_scale;
use crate::{Search, WhitenedData};

impl Search<'_> {
    /// The number of points for the early stages. Weak structure needs many points to be detected,
    /// so it grows with the data.
    pub(crate) fn choose_sample_size(&self) -> usize {
        let point_count = self.projector.point_count();
        let sample_size = (point_count / 16).clamp(4096, 1 << 16).max(100 * self.dimension());
        if point_count < 2 * sample_size { point_count } else { sample_size }
    }

    /// The magnitude of the coordinates, estimated from up to 64 evenly spaced points of `sample`.
    pub(crate) fn estimate_coordinate_scale(&self, sample: &[usize]) -> f64 {
        let stride = sample.len().div_ceil(64);
        let indices: Vec<usize> = sample.iter().copied().step_by(stride).collect();
        compute_binary_scale(&self.projector.gather_points(&indices))
    }

    /// Runs `stage` on the points in `sample`, or on all points if the index requires them.
    pub(crate) fn run_on_sample<T>(
        &self,
        sample: &[usize],
        stage: impl FnOnce(Search<'_>) -> Result<T>,
    ) -> Result<T> {
        if sample.len() == self.projector.point_count()
            || self.index.properties().invariance == Invariance::Unknown
        {
            return stage(*self);
        }
        let read_block = |range: Range<usize>| self.projector.gather_points(&sample[range]);
        let data = WhitenedData::new(
            sample.len(),
            self.projector.dimension(),
            self.estimate_coordinate_scale(sample),
            read_block,
            self.runtime,
        )?;
        let index = self.index.select_points(sample);
        stage(Search { projector: &data, index: index.as_deref().unwrap_or(self.index), ..*self })
    }
}
