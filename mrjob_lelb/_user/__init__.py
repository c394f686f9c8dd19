"""Users' own mrjob jobs.

In the driver, `loading` finds the class and `kind` prepares each step. In a task, `kernel` keeps the files
and the shuffle, and has `host` run the job's code in a `child` that is `starting` the script anew. There,
`mapping` and `dispatch` make a map's blocks and `reducing` takes them, both through a `codec`.
"""
