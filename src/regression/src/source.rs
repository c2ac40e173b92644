//! Rows that are streamed, or held by other machines.
//!
//! The search runs on a uniform sample of them. Each model is then fitted to all rows by the same
//! solver, which sends out a [`SumTask`] for every step and receives its [`PartialSums`].

use pp_numeric::{Matrix, Result, Runtime, Table, ensure, linalg};
use serde::{Deserialize, Serialize};

use crate::first_order::{GradientRequest, GradientSums};
use crate::huber::HuberWeighting;
use crate::loss::Loss;
use crate::model::Model;
use crate::sample::Sample;
use crate::standardize::Standardizer;
use crate::subsampling::{MAX_TASKS, SubsampledSums, SumSource};
use crate::sums::{LossSums, SumRequest};

/// The number of rows transformed and summed at a time, so that a partition is never copied whole.
const CHUNK_LEN: usize = 2048;

/// All the rows that a sample was drawn from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// The number of rows.
    pub row_count: usize,
    /// Runs a task on every partition, and merges the results in a fixed order.
    pub run_task: &'a (dyn Fn(&SumTask) -> Result<PartialSums> + Sync),
}

/// The transform that was fitted to the sample, for application to any other rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RowTransform {
    pub standardizer: Standardizer,
    /// Maps the standardized columns to the whitened working columns.
    pub to_whitened: Matrix,
    pub huber_weighting: Option<HuberWeighting>,
}

/// Everything that a partition needs to compute its sums.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SumTask {
    transform: RowTransform,
    request: Request,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Request {
    /// `total_weight` is an estimate of the weight of all rows.
    Newton {
        model: Model,
        request: SumRequest,
        total_weight: f64,
    },
    FirstOrder(Box<GradientRequest>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Sums {
    Newton(LossSums),
    FirstOrder(GradientSums),
}

/// The result of a task on some rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartialSums {
    sums: Sums,
}

impl PartialSums {
    /// The sums over the union of two disjoint sets of rows.
    pub fn merge(self, other: Self) -> Self {
        let sums = match (self.sums, other.sums) {
            (Sums::Newton(a), Sums::Newton(b)) => Sums::Newton(a.merge(b)),
            (Sums::FirstOrder(a), Sums::FirstOrder(b)) => Sums::FirstOrder(a.merge(b)),
            _ => unreachable!("all sums of a task are of one kind"),
        };
        Self { sums }
    }
}

impl RowTransform {
    /// Transforms blocks from [`Table::read_block`].
    fn transform_block(
        &self,
        x: Matrix,
        y: Matrix,
        weights: Option<&[f64]>,
        runtime: &Runtime,
    ) -> Result<Sample> {
        let mut sample = self.standardizer.transform_block(x, y, weights);
        sample.x = linalg::matrix_product(self.to_whitened.view(), sample.x.view());
        if let Some(weighting) = &self.huber_weighting {
            let fitted =
                sample.all_rows().predict_means(&weighting.model, Loss::Squared, runtime)?;
            weighting.reweight_sample(&mut sample, &fitted);
        }
        Ok(sample)
    }
}

impl SumTask {
    /// Sums over one partition, which starts at row `first_row` of the source. `weights` must be
    /// positive.
    pub fn sum_partition(
        &self,
        first_row: usize,
        x: &Table<'_>,
        y: &Table<'_>,
        weights: Option<&[f64]>,
        runtime: &Runtime,
    ) -> Result<PartialSums> {
        let Self { transform, request } = self;
        let Standardizer { x_scaling, y_scaling, .. } = &transform.standardizer;
        let row_count = x.row_count();
        ensure!(
            row_count > 0 && y.row_count() == row_count,
            "a partition has {row_count} rows of X and {} of y; expected equal, positive counts",
            y.row_count()
        );
        let column_counts = (x.column_count(), y.column_count());
        let expected_counts = (x_scaling.scale.len(), y_scaling.scale.len());
        ensure!(
            column_counts == expected_counts,
            "a partition has {column_counts:?} columns in (X, y); expected {expected_counts:?}"
        );
        let rows_per_task = row_count.div_ceil(MAX_TASKS).next_multiple_of(8 * CHUNK_LEN);
        let task_sums = runtime.map_ranges(row_count, rows_per_task, 30.0, |rows| {
            let chunks = rows.clone().step_by(CHUNK_LEN).map(|start| -> Result<_> {
                let chunk = start..rows.end.min(start + CHUNK_LEN);
                let weights = weights.map(|weights| &weights[chunk.clone()]);
                let (x, y) = (x.read_block(chunk.clone()), y.read_block(chunk));
                Ok((start, transform.transform_block(x, y, weights, runtime)?))
            });
            let sums = match request {
                Request::Newton { model, request, total_weight } => {
                    let mut sums = SubsampledSums::new(model, *request, *total_weight);
                    for chunk in chunks {
                        let (start, sample) = chunk?;
                        sums.add_blocks(
                            &sample.all_rows().split_blocks(),
                            first_row + start,
                            runtime,
                        )?;
                    }
                    Sums::Newton(sums.into_sums(runtime)?)
                }
                Request::FirstOrder(request) => {
                    let sums = chunks.map(|chunk| request.compute_sums(&chunk?.1, runtime));
                    let total = sums.reduce(|total, sums| Ok(total?.merge(sums?)));
                    Sums::FirstOrder(total.expect("the range is not empty")?)
                }
            };
            Ok(PartialSums { sums })
        })?;
        Ok(task_sums.into_iter().reduce(PartialSums::merge).expect("the partition is not empty"))
    }
}

/// Adapts a [`Source`] to the joint engine.
pub(crate) struct RemoteRows<'a> {
    pub source: Source<'a>,
    pub transform: RowTransform,
    /// The weight of all rows, extrapolated from the sample.
    pub total_weight: f64,
}

impl SumSource for RemoteRows<'_> {
    fn compute_sums(
        &self,
        model: &Model,
        request: SumRequest,
        runtime: &Runtime,
    ) -> Result<LossSums> {
        runtime.check_cancellation()?;
        let request =
            Request::Newton { model: model.clone(), request, total_weight: self.total_weight };
        match self.source.request_sums(&self.transform, request)? {
            Sums::Newton(sums) => Ok(sums),
            Sums::FirstOrder(_) => unreachable!("the sums are of the request's kind"),
        }
    }
}

impl Source<'_> {
    fn request_sums(&self, transform: &RowTransform, request: Request) -> Result<Sums> {
        Ok((self.run_task)(&SumTask { transform: transform.clone(), request })?.sums)
    }

    /// The gradient of a first-order network over all rows.
    pub(crate) fn sum_gradient(
        &self,
        transform: &RowTransform,
        request: GradientRequest,
    ) -> Result<GradientSums> {
        match self.request_sums(transform, Request::FirstOrder(Box::new(request)))? {
            Sums::FirstOrder(sums) => Ok(sums),
            Sums::Newton(_) => unreachable!("the sums are of the request's kind"),
        }
    }
}
