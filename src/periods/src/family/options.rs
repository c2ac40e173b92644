//! The tuning values that select the fundamental of a family of periods.

pub struct FamilyOptions {
    /// The multiples of a harmonic dominate a fit if they have this fraction of its power.
    pub dominant_fraction: f64,
    /// The lower fraction for harmonics 2 and 3, since the test of multiples can restore those.
    pub reversible_dominant_fraction: f64,
    /// Below this fraction of the power, the fundamental counts as absent.
    pub min_fundamental_fraction: f64,
    /// A difference between cycles below this fraction of the variance does not lengthen the
    /// period, except for an eclipse: it is more likely a separate component.
    pub min_difference_fraction: f64,
    /// The prior log odds of a doubled period for a shape that suggests a binary star.
    pub likely_log_odds: f64,
    /// The same for any other shape, whose two cycles have no reason to form one period.
    pub unlikely_log_odds: f64,
    /// The same for a narrow eclipse, which may be a planet or have an undetected secondary.
    pub eclipse_log_odds: f64,
    /// The same for an eclipse in a series that is unlikely to be a binary star.
    pub non_binary_eclipse_log_odds: f64,
    /// The floor on the posterior log odds for a single eclipse. Twin stars give identical
    /// eclipses, so equal depths cannot exclude the doubled period.
    pub min_eclipse_log_odds: f64,
    /// An eclipse of lower sharpness is broad enough for a contact binary.
    pub max_contact_sharpness: f64,
    /// The prior standard deviation of the relative depth difference of odd and even eclipses.
    pub depth_difference_scale: f64,
}

pub const OPTIONS: FamilyOptions = FamilyOptions {
    dominant_fraction: 0.95,
    reversible_dominant_fraction: 0.8,
    min_fundamental_fraction: 0.03,
    min_difference_fraction: 0.01,
    likely_log_odds: 2.5,
    unlikely_log_odds: -6.5,
    eclipse_log_odds: -2.0,
    non_binary_eclipse_log_odds: -4.0,
    min_eclipse_log_odds: -5.0,
    max_contact_sharpness: 0.45,
    depth_difference_scale: 0.06,
};
