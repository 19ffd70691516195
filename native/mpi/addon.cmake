# The MPI addon. It uses MPI's C interface alone, through the wrapper that MPI_C_COMPILER names.
enable_language(C)
find_package(MPI 3.0 REQUIRED COMPONENTS C)

add_addon(localsgd-mpi ${CMAKE_BINARY_DIR}
  native/mpi/addon.cc native/mpi/watchdog.cc native/mpi/progress_thread.cc)
target_compile_definitions(localsgd-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# It only passes bytes on, so optimizing harder would just lengthen the build.
target_compile_options(localsgd-mpi PRIVATE -O1)
target_link_libraries(localsgd-mpi PRIVATE MPI::MPI_C)
