"""Rewrites that only make IREE's code faster. They run for `-o model.vmfb`."""
