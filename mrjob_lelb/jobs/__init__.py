"""Our own jobs, each an `MRJob` in its module: WordCount, MergeSort, Group, Join and Sampling.

Each runs as any mrjob job does: `python -m mrjob_lelb.jobs.wordcount -r inline INPUT`. Their mappers and
reducers define the job record by record. The planned runners do the same work on batches.
"""
