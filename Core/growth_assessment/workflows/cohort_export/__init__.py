"""The cohort table: a row for each visit, with the values of all jobs, and its codebook."""
