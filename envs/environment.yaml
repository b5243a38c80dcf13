# For conda users; see docs/cluster.md. environment.post-deploy.sh then installs drl2o itself.
name: drl2o
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - clarabel=0.11.1
  - cvxpy=1.9.2
  - h5py=3.16.0
  - highspy=1.15.1
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - numpy=2.4
  - optax=0.2.8
  - osqp=1.1.3
  - pandas=3.0
  - pooch=1.9.0
  - pot=0.9.6
  - pydantic=2.14
  - pygments
  - scikit-image=0.26.0
  - scipy=1.17
  - matplotlib-base
  - tabulate
  - tqdm
  - pip
  - pip:
      - diffcp==1.1.9
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
