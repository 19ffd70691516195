# Builds an addon (through cmake-js) and the engine's own test, with optional sanitizers.
# Sources and flags come from native/sources.json, as in binding.gyp.
cmake_minimum_required(VERSION 3.19)
project(localsgd CXX)

option(LOCALSGD_WERROR "Treat warnings as errors" OFF)
option(LOCALSGD_ENGINE_TEST "Build the engine test, which needs no Node" OFF)
option(LOCALSGD_CUDA "Build the CUDA addon, in place of the CPU's" OFF)
option(LOCALSGD_EMULATED_CUDA "Build the CUDA addon for the tests' emulator instead" OFF)
option(LOCALSGD_MPI "Build the MPI addon, in place of the CPU's" OFF)
set(LOCALSGD_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/sources.json)
file(READ native/sources.json sources)

# Sets `result` to the list found under the remaining arguments.
function(read_list result)
  string(JSON length LENGTH "${sources}" ${ARGN})
  math(EXPR last "${length} - 1")
  set(items "")
  foreach(index RANGE ${last})
    string(JSON item GET "${sources}" ${ARGN} ${index})
    list(APPEND items "${item}")
  endforeach()
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

read_list(common_flags flags common)
list(APPEND common_flags -Wall -Wextra -Wshadow)
if(LOCALSGD_WERROR)
  list(APPEND common_flags -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${common_flags}>")
if(LOCALSGD_SANITIZE)
  add_compile_options(-fsanitize=${LOCALSGD_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${LOCALSGD_SANITIZE})
endif()

find_package(Threads REQUIRED)

# Builds FOLDER/NAME.node from the remaining arguments.
function(add_addon name folder)
  add_library(${name} MODULE ${ARGN} ${CMAKE_JS_SRC})
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_compile_definitions(${name} PRIVATE
    NAPI_VERSION=8
    NODE_ADDON_API_CPP_EXCEPTIONS
    NODE_ADDON_API_CPP_EXCEPTIONS_ALL
    NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED
    NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_JS_LIB})
  set_target_properties(${name} PROPERTIES
    PREFIX "" SUFFIX ".node" LIBRARY_OUTPUT_DIRECTORY "$<1:${folder}>")
endfunction()

# Writes a file that includes all CUDA sources. nvcc reads the standard headers four times for each
# file, which would otherwise be most of the build.
function(join_cuda_sources file)
  read_list(lines cuda)
  list(TRANSFORM lines REPLACE ".+" "#include \"${PROJECT_SOURCE_DIR}/\\0\"")
  list(JOIN lines "\n" content)
  file(CONFIGURE OUTPUT ${file} CONTENT "${content}\n" @ONLY)
endfunction()

read_list(cuda_host_sources cudaHost)
if(LOCALSGD_EMULATED_CUDA)
  add_subdirectory(native/test/cuda)
  return()
elseif(LOCALSGD_CUDA)
  include(native/cuda/addon.cmake)
  return()
elseif(LOCALSGD_MPI)
  include(native/mpi/addon.cmake)
  return()
endif()

read_list(engine_sources engine)
add_library(engine STATIC ${engine_sources})
target_link_libraries(engine PUBLIC Threads::Threads)

set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND instruction_sets avx2 avx512)
endif()
read_list(kernel_sources kernels)
foreach(isa IN LISTS instruction_sets)
  add_library(kernels_${isa} STATIC ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE LOCALSGD_ISA=${isa})
  if(NOT isa STREQUAL "baseline")
    read_list(isa_flags flags ${isa})
    target_compile_options(kernels_${isa} PRIVATE ${isa_flags})
    # Sanitizers find nothing in code that cannot run here, and make its build several times as long.
    if(LOCALSGD_SANITIZE AND EXISTS /proc/cpuinfo)
      file(STRINGS /proc/cpuinfo supported REGEX "^flags.* ${isa}" LIMIT_COUNT 1)
      if(NOT supported)
        target_compile_options(kernels_${isa} PRIVATE -fno-sanitize=all -g0)
      endif()
    endif()
  endif()
  target_link_libraries(engine PUBLIC kernels_${isa})
endforeach()

if(CMAKE_JS_VERSION)
  read_list(binding_sources binding)
  # The layout in which node-gyp-build looks, so LOCALSGD_PREBUILD can name the build folder.
  add_addon(localsgd ${CMAKE_BINARY_DIR}/build/Release ${binding_sources})
  target_link_libraries(localsgd PRIVATE engine)
endif()

if(LOCALSGD_ENGINE_TEST)
  add_executable(engine_test native/test/engine_test.cc native/test/crew_test.cc)
  target_link_libraries(engine_test PRIVATE engine)
endif()
