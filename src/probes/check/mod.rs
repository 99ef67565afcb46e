//! Known answers, costs and the environment.
