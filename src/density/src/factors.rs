//! A start density times ridge factors, Huber's (11.2), in its synthetic and analytic variants.

use pp_numeric::{Result, Runtime, random, simd};

use crate::direction_source::DirectionSource;
use crate::growth::{FoldModel, HeldOutScore};
use crate::marginal::Marginals;
use crate::options::FactorVariant;
use crate::particles::{BATCH_SIZE, Particles};
use crate::sample::WeightedSample;
use crate::start::StartDensity;
use crate::term::{Term, compute_log_product};

struct FactorOptions {
    /// The shrinkage of a searched synthetic factor, whose direction overfits the data.
    search_damping: f64,
    /// The shrinkage of other factors, which should match their marginals. It keeps them positive.
    min_damping: f64,
    /// The cosine above which a direction repeats an earlier one.
    duplicate_cosine: f64,
    /// The backfitting sweeps over fixed directions, which have no later step to correct them.
    fixed_sweep_count: usize,
    /// Makes the Monte Carlo error of the model's marginals half the sampling error of the data's.
    particles_per_row: usize,
}

const FACTORS: FactorOptions = FactorOptions {
    search_damping: 0.2,
    min_damping: 0.02,
    duplicate_cosine: 0.9,
    fixed_sweep_count: 8,
    particles_per_row: 4,
};

/// The Monte Carlo samples of a factor model.
struct ModelParticles {
    /// The sample that is compared with the data. It is `None` for the exact standard normal.
    fitting: Option<Particles>,
    /// An independent sample for the integral. The factors adapt to the points of `fitting`, which
    /// would therefore underestimate it.
    integration: Particles,
}

impl ModelParticles {
    fn fitting_sample(&self) -> Option<&WeightedSample> {
        self.fitting.as_ref().map(|particles| &particles.sample)
    }

    /// The samples whose target is the product. The analytic variant's `fitting` stays the start.
    fn iter_product_samples(
        &mut self,
        variant: FactorVariant,
    ) -> impl Iterator<Item = &mut Particles> {
        let fitting = self.fitting.as_mut().filter(|_| variant != FactorVariant::Analytic);
        fitting.into_iter().chain([&mut self.integration])
    }
}

/// The factors fitted so far, and Monte Carlo samples of their product.
pub struct FactorModel {
    variant: FactorVariant,
    start: StartDensity,
    data: WeightedSample,
    held_out: WeightedSample,
    particles: ModelParticles,
    directions: DirectionSource,
    terms: Vec<Term>,
    /// The terms before each backfitting sweep.
    snapshots: Vec<Vec<Term>>,
}

impl FactorModel {
    pub fn new(
        variant: FactorVariant,
        start: StartDensity,
        data: WeightedSample,
        held_out: WeightedSample,
        directions: DirectionSource,
        seed: u64,
    ) -> Self {
        let particle_count = (FACTORS.particles_per_row * data.len())
            .clamp(BATCH_SIZE / 2, (4 * BATCH_SIZE).max(data.len() / 2));
        let create_particles = |stream_index| {
            let generator = random::create_stream(seed, stream_index);
            Particles::new(start, data.dimension(), particle_count, generator)
        };
        let is_model_normal = (variant, start) == (FactorVariant::Analytic, StartDensity::Normal);
        let particles = ModelParticles {
            fitting: (!is_model_normal).then(|| create_particles(1)),
            integration: create_particles(2),
        };
        let (terms, snapshots) = (Vec::new(), Vec::new());
        Self { variant, start, data, held_out, particles, directions, terms, snapshots }
    }

    /// Fits the ratio of the marginals along `direction`, and applies it to the weights.
    fn fit_factor(&mut self, direction: Vec<f64>, runtime: &Runtime) -> Result<Term> {
        let is_searched = matches!(self.directions, DirectionSource::Search(_));
        let is_analytic = self.variant == FactorVariant::Analytic;
        let free_coordinate_count = if is_searched { direction.len() } else { 0 };
        let damping =
            if is_searched && !is_analytic { FACTORS.search_damping } else { FACTORS.min_damping };
        let (data, model) = (&self.data, self.particles.fitting_sample());
        let curve =
            Marginals::select_bandwidth(data, model, &direction, free_coordinate_count, runtime)?
                .fit_log_factor(damping);
        let term = Term { direction, curve };
        if is_analytic {
            self.data.multiply_weights(compute_log_reciprocal(&term, &self.data));
        }
        for particles in self.particles.iter_product_samples(self.variant) {
            particles.multiply_target(term.evaluate_points(&particles.sample.points));
        }
        Ok(term)
    }

    fn add_factor(&mut self, direction: Vec<f64>, runtime: &Runtime) -> Result<()> {
        let term = self.fit_factor(direction, runtime)?;
        self.terms.push(term);
        self.resample_degenerate_particles(runtime)
    }

    /// Divides out each of the first `count` factors in turn, and refits it given the others.
    fn backfit_factors(&mut self, count: usize, runtime: &Runtime) -> Result<()> {
        for index in 0..count {
            let term = &self.terms[index];
            for particles in self.particles.iter_product_samples(self.variant) {
                particles.multiply_target(compute_log_reciprocal(term, &particles.sample));
            }
            self.terms[index] = self.fit_factor(term.direction.clone(), runtime)?;
            self.resample_degenerate_particles(runtime)?;
        }
        Ok(())
    }

    fn resample_degenerate_particles(&mut self, runtime: &Runtime) -> Result<()> {
        self.particles.iter_product_samples(self.variant).try_for_each(|particles| {
            particles.resample_if_degenerate(self.start, &self.terms, runtime)
        })
    }
}

impl FoldModel for FactorModel {
    fn run_step(&mut self, runtime: &Runtime) -> Result<()> {
        let should_backfit = self.variant == FactorVariant::Synthetic { backfit: true };
        match &mut self.directions {
            DirectionSource::Search(search) => {
                let (data, model) = (&self.data, self.particles.fitting_sample());
                let mut direction = search.find_term_direction(data, model, runtime)?;
                // Reweighting cannot fill a gap in the data, so a direction that already has an
                // analytic factor can remain the least normal one.
                let is_duplicate = |term: &Term| {
                    simd::dot(&term.direction, &direction).abs() > FACTORS.duplicate_cosine
                };
                if self.variant == FactorVariant::Analytic && self.terms.iter().any(is_duplicate) {
                    direction = search
                        .find_orthogonal_direction(&self.terms, data, model, runtime)?
                        .unwrap_or(direction);
                }
                self.add_factor(direction, runtime)?;
                // Sweeps are spaced geometrically, so their total cost is linear in the terms.
                let count = self.terms.len();
                if should_backfit && count.is_multiple_of(count.next_power_of_two().div_ceil(4)) {
                    self.snapshots.push(self.terms.clone());
                    self.backfit_factors(count - 1, runtime)?;
                }
            }
            DirectionSource::Fixed(directions) => {
                for direction in directions.clone().iter_rows() {
                    self.add_factor(direction.to_vec(), runtime)?;
                }
                for _ in 0..if should_backfit { FACTORS.fixed_sweep_count } else { 0 } {
                    self.backfit_factors(self.terms.len(), runtime)?;
                }
            }
            DirectionSource::Axes { .. } => unreachable!("Method::Product uses MapModel"),
        }
        Ok(())
    }

    fn score_held_out(&self) -> HeldOutScore {
        let log_products = compute_log_product(self.start, &self.terms, &self.held_out.points);
        HeldOutScore::LogLikelihood(
            self.held_out.compute_mean(&log_products) - self.particles.integration.log_integral,
        )
    }

    fn copy_terms(&self, step_count: usize) -> Vec<Term> {
        let snapshot = self.snapshots.iter().find(|terms| terms.len() > step_count);
        self.directions.select_terms(snapshot.unwrap_or(&self.terms), step_count)
    }
}

/// Returns the logarithm of the reciprocal of `factor` at each point.
fn compute_log_reciprocal(factor: &Term, sample: &WeightedSample) -> Vec<f64> {
    let mut values = factor.evaluate_points(&sample.points);
    simd::map_in_place(&mut values, |value| -value);
    values
}
