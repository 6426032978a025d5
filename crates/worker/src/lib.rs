//! Leases a run, hands it to the agent and records what happens.
