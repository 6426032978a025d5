//! One review, from request to result.
