//! Model protocols, retries, the request budget and the usage ledger.
