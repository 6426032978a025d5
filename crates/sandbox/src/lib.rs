//! Runs one command in isolation, with limits and a controlled way out.
