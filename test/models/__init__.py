"""Full-size models, as people download or export them. `make test-models` runs these tests."""
