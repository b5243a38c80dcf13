from drl2o import runtime

runtime.configure(threads=1)
