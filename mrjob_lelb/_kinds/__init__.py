"""The kinds of job. Each folder has one kind's options, its preparation in the driver, and its kernels."""
