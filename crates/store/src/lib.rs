//! All SQL, and the managed Postgres.
