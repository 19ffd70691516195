# micromamba create -f bench/peers/environment.yml, then run the benchmarks with it active or in PYTHON.
name: localsgd-peers
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy
  - scipy
  - numba
  - libblas=*=*mkl
  - pytorch-cpu
  - jax
  - jaxlib=*=cpu*
