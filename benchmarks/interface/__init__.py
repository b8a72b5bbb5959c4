"""The parts of the `interfaces` benchmark."""
