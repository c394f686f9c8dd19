"""The backend on Spark, and what `mrjob_lelb.spark` is made of."""
