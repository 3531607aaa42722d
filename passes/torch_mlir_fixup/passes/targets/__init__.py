"""Passes that only TOSA and StableHLO need."""
