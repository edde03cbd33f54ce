"""What `gp()` is made of: its kernels, the waves that stand for it, and how many of them it needs."""
