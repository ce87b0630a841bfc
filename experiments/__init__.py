"""The experiments of Wang and Huang (2024), run on this project's code."""
