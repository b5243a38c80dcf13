"""The conic program behind the robust and the worst-case risk, and its solvers."""

import jax

jax.config.update("jax_enable_x64", True)
