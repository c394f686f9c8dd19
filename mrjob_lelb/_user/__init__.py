"""Running a user's own mrjob job.

In the driver, `loading/` finds the job's class, and `kind` prepares each step.

A task keeps the files and the shuffle (`kernel`), and runs the job's code in child processes (`process/`).
`mapping/` turns the mapper's pairs into blocks, and `reducing/` turns blocks into calls of the reducer. Both
encode and decode through `records/`. `slicing/` lets a slow task hand work back, and `trials/` checks on a
sample that a combiner or a split key does not change the result.
"""
