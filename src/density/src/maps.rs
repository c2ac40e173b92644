//! Structure removal as an invertible map: each term makes the data more normal along one
//! direction, and leaves the orthogonal complement unchanged.

use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::direction_source::{DirectionSource, create_unit_vector};
use crate::growth::{FoldModel, HeldOutScore, RadialScore};
use crate::marginal::{Marginals, fit_composite_map};
use crate::mixture::Mixture;
use crate::points::{add_logarithms, compute_squared_norms};
use crate::radial_map::RadialMap;
use crate::sample::WeightedSample;
use crate::term::Term;

struct MapOptions {
    /// The fraction of the normal in each marginal. Many weak maps overfit less than a few strong.
    damping: f64,
    /// The candidates for the radial contraction, times the typical radius `sqrt(dimension)`.
    radial_contractions: [f64; 7],
}

const MAPS: MapOptions =
    MapOptions { damping: 0.3, radial_contractions: [0.0, 0.35, 0.6, 1.0, 1.7, 3.0, 8.0] };

/// The maps fitted so far, and the images of the rows under them.
pub struct MapModel {
    data: WeightedSample,
    held_out: WeightedSample,
    /// The log Jacobian determinant at each held-out row.
    log_jacobians: Vec<f64>,
    directions: DirectionSource,
    terms: Vec<Term>,
}

impl MapModel {
    pub fn new(
        data: WeightedSample,
        held_out: WeightedSample,
        directions: DirectionSource,
    ) -> Self {
        let log_jacobians = vec![0.0; held_out.len()];
        Self { data, held_out, log_jacobians, directions, terms: Vec::new() }
    }

    /// Begins the model with the map of `mixture`.
    pub fn apply_mixture(&mut self, mixture: &Mixture, runtime: &Runtime) -> Result<()> {
        const STRIP_WIDTH: usize = 256;
        let strip_cost =
            (50 * STRIP_WIDTH * self.data.dimension() * mixture.components.len()) as f64;
        let map_points = |points: &mut Matrix| {
            runtime.map_items(points.strips_mut(STRIP_WIDTH), strip_cost, |_, strip| {
                let mut block = Matrix::from_rows(strip[0].len(), &strip);
                let log_jacobians = mixture.apply_map(&mut block);
                for (target, source) in strip.into_iter().zip(block.iter_rows()) {
                    target.copy_from_slice(source);
                }
                Ok(log_jacobians)
            })
        };
        map_points(&mut self.data.points)?;
        self.log_jacobians = map_points(&mut self.held_out.points)?.concat();
        Ok(())
    }

    fn add_composite_term(&mut self, direction: Vec<f64>, runtime: &Runtime) -> Result<()> {
        let curve = fit_composite_map(&self.data, &direction, runtime)?;
        self.add_term(Term { direction, curve });
        runtime.check_cancellation()
    }

    fn add_term(&mut self, term: Term) {
        term.apply_map(&mut self.data.points);
        add_logarithms(&mut self.log_jacobians, &term.apply_map(&mut self.held_out.points));
        self.terms.push(term);
    }

    fn score_contraction(&self, relative_contraction: f64, squared_norms: &[f64]) -> RadialScore {
        let dimension = self.held_out.dimension();
        let contraction = relative_contraction / (dimension as f64).sqrt();
        let mut squared_norms = squared_norms.to_vec();
        let mut log_jacobians = self.log_jacobians.clone();
        let map = RadialMap { contraction, scale: 1.0 };
        map.map_squared_norms(&mut squared_norms, &mut log_jacobians, dimension);
        RadialScore {
            contraction,
            mean_log_jacobian: self.held_out.compute_mean(&log_jacobians),
            mean_squared_norm: self.held_out.compute_mean(&squared_norms),
        }
    }
}

impl FoldModel for MapModel {
    fn run_step(&mut self, runtime: &Runtime) -> Result<()> {
        match &mut self.directions {
            DirectionSource::Search(search) => {
                let data = &self.data;
                let direction = search.find_term_direction(data, None, runtime)?;
                let curve =
                    Marginals::select_bandwidth(data, None, &direction, direction.len(), runtime)?
                        .fit_normalizing_map(MAPS.damping);
                self.add_term(Term { direction, curve });
            }
            DirectionSource::Fixed(directions) => {
                for direction in directions.clone().iter_rows() {
                    self.add_composite_term(direction.to_vec(), runtime)?;
                }
            }
            &mut DirectionSource::Axes { dimension } => {
                self.add_composite_term(create_unit_vector(self.terms.len(), dimension), runtime)?;
            }
        }
        Ok(())
    }

    fn score_held_out(&self) -> HeldOutScore {
        let squared_norms = compute_squared_norms(&self.held_out.points);
        if matches!(self.directions, DirectionSource::Search(_)) {
            let scores = (MAPS.radial_contractions)
                .map(|contraction| self.score_contraction(contraction, &squared_norms));
            return HeldOutScore::Radial(scores.to_vec());
        }
        let mut values = squared_norms;
        simd::update_elements(&mut values, &self.log_jacobians, |squared_norm, log_jacobian| {
            log_jacobian - 0.5 * squared_norm
        });
        HeldOutScore::LogLikelihood(self.held_out.compute_mean(&values))
    }

    fn copy_terms(&self, step_count: usize) -> Vec<Term> {
        self.directions.select_terms(&self.terms, step_count)
    }
}
