#pragma once

#include <mpi.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace localsgd::mpi {

inline void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, text, &length);
  std::string reason(text, length);
  std::replace(reason.begin(), reason.end(), '\n', ' ');
  throw std::runtime_error("MPI failed, perhaps because another rank died: " + reason);
}

// A null request counts as done.
inline bool isDone(MPI_Request& request) {
  int done = 0;
  check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done;
}

}  // namespace localsgd::mpi
