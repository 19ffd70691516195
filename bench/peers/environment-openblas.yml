# The peers that use a BLAS, with OpenBLAS in place of MKL. PYTHON takes both, as PATH does.
name: peers-openblas
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy
  - scipy
  - numba
  - libblas=*=*openblas
  - pytorch=*=cpu_generic*
