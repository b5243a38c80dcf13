"""Learn step sizes of first-order methods, with a robustness certificate."""
