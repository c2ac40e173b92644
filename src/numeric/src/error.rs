//! The error type shared by all crates.

/// The reason that a computation failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or the options are invalid. The message is shown to the user.
    #[error("{0}")]
    Invalid(String),
    /// The named matrix factorization failed.
    #[error("{0} failed for numerical reasons")]
    Numerical(&'static str),
    /// The observer cancelled the computation.
    #[error("the computation was cancelled")]
    Cancelled,
    /// A caller-supplied callback failed; its error is propagated unchanged.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of an operation that can fail or be cancelled.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::Invalid(format!($($message)+))),
        }
    };
}
