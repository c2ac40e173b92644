//! The parameters that an index is built from.

use std::collections::HashMap;

use pp_numeric::{Error, Result};

/// Named numeric parameters, and the class label of each point if labels are known.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// The numeric parameters that were given, by name.
    pub values: HashMap<String, f64>,
    /// Zero-based class codes.
    pub labels: Option<Vec<usize>>,
}

impl Parameters {
    pub(crate) fn get_optional(&self, name: &str) -> Option<f64> {
        self.values.get(name).copied()
    }

    pub(crate) fn get_required(&self, name: &str) -> Result<f64> {
        self.get_optional(name)
            .ok_or_else(|| Error::Invalid(format!("this index requires the parameter `{name}`")))
    }

    pub(crate) fn get_labels(&self) -> Result<Vec<usize>> {
        (self.labels.clone())
            .ok_or_else(|| Error::Invalid("this index requires a class label for each row".into()))
    }
}
