//! The built-in indices, one in each file. Each file has a `build_index` function.

mod central_mass;
mod chi_square;
mod cumulant;
mod entropy;
mod fisher_information;
mod friedman_tukey;
mod friedman_tukey_1974;
mod holes;
mod kolmogorov_smirnov;
mod kurtosis;
mod lda;
mod legendre;
mod log_cosh;
mod natural_hermite;
mod pda;
pub mod valley;

use pp_numeric::{Error, Result};

use crate::{Index, Parameters};

macro_rules! register_indices {
    ($($name:ident,)+) => {
        /// The names of the indices, which equal their module names.
        pub const NAMES: &[&str] = &[$(stringify!($name)),+];

        /// Builds the index of the given name.
        pub fn create_index(name: &str, parameters: &Parameters) -> Result<Box<dyn Index>> {
            match name {
                $(stringify!($name) => Ok(Box::new($name::build_index(parameters)?)),)+
                _ => Err(Error::Invalid(format!("unknown index {name:?}; expected one of {NAMES:?}"))),
            }
        }
    };
}

register_indices! {
    central_mass,
    chi_square,
    cumulant,
    entropy,
    fisher_information,
    friedman_tukey,
    friedman_tukey_1974,
    holes,
    kolmogorov_smirnov,
    kurtosis,
    lda,
    legendre,
    log_cosh,
    natural_hermite,
    pda,
    valley,
}
