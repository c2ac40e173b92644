//! The stages of a fit: exclude separated rows, fit the members, and score held-out rows.

use pp_numeric::{Matrix, Result, Runtime, Table, ensure, order, random, simd};
use pp_preprocess::profile::ProfiledTable;

use super::mixture_fit::fit_mixture_ensemble;
use super::model::{Detector, Members, compute_asinh};
use super::options::TUNING;
use super::prototypes::PrototypeEnsemble;
use crate::calibration::{
    Calibration, HeldOutFold, TIED_CONTAMINATION, select_connected_points, select_fold_count,
    split_held_out_folds,
};
use crate::scaling::ColumnScaling;
use crate::stuck_columns::shrink_stuck_scales;

/// The fitted detector.
#[derive(Clone, Debug)]
pub struct DetectorFit {
    /// What scores rows.
    pub detector: Detector,
    /// The distribution of the outlyingness of new clean rows.
    pub calibration: Calibration,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
}

/// Fits the detector to a sample of the rows, so its cost does not grow with their number.
pub fn fit_detector(table: &Table<'_>, seed: u64, runtime: &Runtime) -> Result<DetectorFit> {
    let row_count = table.row_count();
    ensure!(row_count > 1, "X has 1 sample; at least 2 are required");
    let held_out_count = (row_count / TUNING.held_out_divisor)
        .clamp(3 * TUNING.min_held_out_count / 2, TUNING.max_held_out_count);
    let generator = &mut random::create_stream(seed, 0);
    let sample =
        random::sample_indices(generator, row_count, TUNING.training_size + held_out_count);
    let profiled: Vec<usize> =
        (random::sample_indices(generator, sample.len(), TUNING.training_size))
            .into_iter()
            .map(|index| sample[index])
            .collect();
    let mut columns = ProfiledTable::new(table, &profiled, true, seed, runtime)?;
    shrink_stuck_scales(&mut columns, &profiled);
    let connected = select_connected_points(&columns.read_for_search(&sample), seed, runtime)?;
    let rows: Vec<usize> = connected.iter().map(|&index| sample[index]).collect();

    // The first fold's members are kept. In a short table, that fold holds out no row.
    let all_rows: Vec<usize> = (0..rows.len()).collect();
    let folds = if rows.len() >= TUNING.training_size + TUNING.min_held_out_count / 2 {
        let training = random::sample_indices(generator, rows.len(), TUNING.training_size);
        let held_out =
            all_rows.into_iter().filter(|i| training.binary_search(i).is_err()).collect();
        vec![HeldOutFold { training, held_out }]
    } else {
        let fold_count = select_fold_count(rows.len());
        let mut folds = vec![HeldOutFold { training: all_rows, held_out: Vec::new() }];
        folds.extend(split_held_out_folds(rows.len(), fold_count, TUNING.min_held_out_count));
        folds
    };
    let floors = columns.compute_variance_floors(&columns.read_scaled(&profiled));
    let is_coarse: Vec<bool> = floors.iter().map(|&floor| floor > 0.0).collect();
    let cost = 200.0 * (rows.len() * table.column_count()) as f64;
    let fits = runtime.map(folds.len(), cost, |index| {
        let [training, held_out] = [&folds[index].training, &folds[index].held_out]
            .map(|indices| indices.iter().map(|&index| rows[index]).collect::<Vec<_>>());
        let generator = &mut random::create_stream(seed, 100 + index as u64);
        let members = fit_members(&columns, &training, &is_coarse, generator, runtime)?;
        let score_rows = |rows: &[usize]| {
            runtime.check_cancellation()?;
            let points = members.scaling.transform_block(table.gather_rows(rows.iter().copied()));
            Ok(members.score_points(&points).transposed())
        };
        let scores = held_out.chunks(256).map(score_rows).collect::<Result<Vec<_>>>()?;
        Ok((members, scores))
    })?;

    let score_rows = fits.iter().flat_map(|fit| &fit.1).flat_map(Matrix::iter_rows);
    let scores = Matrix::from_rows(super::MEMBER_COUNT, score_rows).transposed();
    let (centers, scales) = (scores.iter_rows().zip(TUNING.member_offsets))
        .map(|(scores, offset)| {
            let scores = &mut scores.to_vec();
            let median = order::median(scores);
            let unit =
                (order::quantile(scores, TUNING.unit_quantile) - median).max(TUNING.min_unit);
            (median + offset * unit, unit)
        })
        .unzip();
    let members = fits.into_iter().next().expect("there is a first fold").0;
    let detector = Detector { members, score_scaling: ColumnScaling { centers, scales } };
    let outlyingness = detector.combine_scores(scores).0;
    let has_ties = columns.profiles.iter().any(|profile| profile.is_few_valued());
    let max_contamination = if has_ties { TIED_CONTAMINATION } else { TUNING.max_contamination };
    let calibration = Calibration::from_distances(outlyingness, max_contamination);
    Ok(DetectorFit { detector, calibration, mostly_identical: columns.mostly_identical(&profiled) })
}

fn fit_members(
    columns: &ProfiledTable<'_>,
    rows: &[usize],
    is_coarse: &[bool],
    generator: &mut random::Stream,
    runtime: &Runtime,
) -> Result<Members> {
    let (mut points, bound) = (columns.read_scaled(rows), TUNING.max_training_distance);
    simd::map_in_place(points.as_mut_slice(), |value| value.clamp(-bound, bound));
    let standardization = ColumnScaling::from_moments(&points, TUNING.min_relative_scale);
    // The profiles have centered the points on their medians.
    let (centers, scales) =
        (points.iter_rows().zip(&standardization.centers).zip(&standardization.scales))
            .map(|((values, mean), deviation)| {
                let [total] = simd::sum_terms(values, |value| [value.abs()]);
                let mean_deviation =
                    (total / rows.len() as f64 / deviation).max(TUNING.min_relative_scale);
                (-mean / deviation, TUNING.linear_range * mean_deviation)
            })
            .unzip();
    let compression_input = ColumnScaling { centers, scales };
    let points = standardization.transform_block(points);
    let compressed = compute_asinh(compression_input.transform_block(points.clone()));
    let compression_output = ColumnScaling::from_moments(&compressed, TUNING.min_relative_scale);
    let compressed = compression_output.transform_block(compressed);
    Ok(Members {
        scaling: ColumnScaling::from_profiles(columns).compose(&standardization),
        compression_input,
        compression_output,
        ellipsoid: fit_mixture_ensemble(&points, is_coarse, &TUNING.ellipsoid, generator, runtime)?,
        mixtures: fit_mixture_ensemble(
            &compressed,
            is_coarse,
            &TUNING.mixtures,
            generator,
            runtime,
        )?,
        prototypes: PrototypeEnsemble::fit(&points, generator),
    })
}
