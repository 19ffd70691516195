# micromamba create -f bench/peers/environment.yml, then run the benchmarks with it active or in PYTHON.
# MKL is slow at some shapes on AMD processors; there, also make environment-openblas.yml.
name: peers-mkl
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy
  - scipy
  - numba
  - libblas=*=*mkl
  - pytorch-cpu
  - torchvision
  - onnxscript
  - pandas
  - pyarrow
  - jax
  - jaxlib=*=cpu*
