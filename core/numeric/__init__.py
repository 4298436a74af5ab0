"""Kernels, linear algebra, sampling and threads that the families share."""
