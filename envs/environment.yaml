# For conda users; see docs/cluster.md. environment.post-deploy.sh then installs drl2o and its
# libraries with pip, because conda-forge's JAX is too old.
name: drl2o
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - cxx-compiler
  - pip
