"""The neural models: the interpolation study, rivals, speed and scale."""
