// This is the addon's only static state, since a signal's handler belongs to the whole process.
#include "file_mapping.h"

#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <system_error>

#if defined(_WIN32)
#include <windows.h>
#else
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#endif

namespace localsgd {
namespace {

constexpr size_t kMostMappings = 1024;

[[noreturn]] void refuse(const std::string& path, const std::string& reason) {
  throw std::runtime_error("cannot map " + path + " (" + reason + "). --no-map loads it instead");
}

// It is never destroyed, since an engine may outlive the static destructors.
struct Registry {
  std::recursive_mutex mutex;
  struct {
    std::string key;
    std::weak_ptr<const FileMapping> mapping;
  } shared[kMostMappings];
};

Registry& registry() {
  static Registry* const only = new Registry;
  return *only;
}

}  // namespace

std::shared_ptr<const FileMapping> FileMapping::open(const std::string& path,
                                                     const std::string& version, size_t size) {
  const std::string key = version + ' ' + std::to_string(size) + ' ' + path;
  const std::lock_guard lock(registry().mutex);
  for (const auto& entry : registry().shared) {
    const auto known = entry.key == key ? entry.mapping.lock() : nullptr;
    if (known && !known->hasFailed()) return known;
  }
  for (auto& entry : registry().shared) {
    if (!entry.mapping.expired()) continue;
    const auto made = std::make_shared<const FileMapping>(path, size);
    entry = {key, made};
    return made;
  }
  refuse(path, "too many files are mapped");
}

#if defined(_WIN32)

// Windows lets nobody cut a mapped file short.
FileMapping::FileMapping(const std::string& path, size_t size) : size_(size) {
  std::wstring wide(path.size() + 1, L'\0');
  MultiByteToWideChar(CP_UTF8, 0, path.c_str(), -1, wide.data(), static_cast<int>(wide.size()));
  const HANDLE file = CreateFileW(wide.c_str(), GENERIC_READ,
                                  FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                                  OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  const HANDLE section = file == INVALID_HANDLE_VALUE
                             ? nullptr
                             : CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (section) data_ = static_cast<const char*>(MapViewOfFile(section, FILE_MAP_READ, 0, 0, size));
  const int problem = static_cast<int>(GetLastError());
  if (section) CloseHandle(section);
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
  if (!data_) refuse(path, std::system_category().message(problem));
}

FileMapping::~FileMapping() { UnmapViewOfFile(data_); }
bool FileMapping::hasFailed() const { return false; }
void FileMapping::advise(bool) const {}
void FileMapping::fetch(const char*, size_t) {}

#else

namespace {

// The handler can take no lock, so it reads these. A guard is free while its start is 0.
struct Guard {
  std::atomic<uintptr_t> start, end;
  std::atomic<bool> hasFailed;
} guards[kMostMappings];
size_t guardCount = 0;
bool isInstalled = false;
struct sigaction formerAction;

void onBusError(int signal, siginfo_t* info, void* context) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(info->si_addr);
  for (Guard& guard : guards) {
    const uintptr_t start = guard.start, end = guard.end;
    if (start == 0 || address < start || address >= end || start != guard.start) continue;
    guard.hasFailed = true;
    const int saved = errno;
    const void* zeros = mmap(reinterpret_cast<void*>(start), end - start, PROT_READ,
                             MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0);
    errno = saved;
    if (zeros != MAP_FAILED) return;
  }
  // It is somebody else's fault, which must end as it would have without this handler.
  if (formerAction.sa_flags & SA_SIGINFO) return formerAction.sa_sigaction(signal, info, context);
  if (formerAction.sa_handler != SIG_DFL && formerAction.sa_handler != SIG_IGN)
    return formerAction.sa_handler(signal);
  sigaction(signal, &formerAction, nullptr);
  raise(signal);
}

void install() {
  if (isInstalled) return;
  struct sigaction action {};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  isInstalled = sigaction(SIGBUS, &action, &formerAction) == 0;
}

// A worker's end may unload this code. A later handler may pass signals on to it, and then it
// stays.
void uninstall() {
  struct sigaction current {};
  sigaction(SIGBUS, nullptr, &current);
  if (current.sa_sigaction == onBusError)
    isInstalled = sigaction(SIGBUS, &formerAction, nullptr) != 0;
}

}  // namespace

FileMapping::FileMapping(const std::string& path, size_t size) : size_(size) {
  const std::lock_guard lock(registry().mutex);
  while (guard_ < kMostMappings && guards[guard_].start != 0) ++guard_;
  if (guard_ == kMostMappings) refuse(path, "too many files are mapped");
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  void* start = file < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  const int problem = errno;
  if (file >= 0) close(file);
  if (start == MAP_FAILED) refuse(path, std::generic_category().message(problem));
  data_ = static_cast<const char*>(start);
  guards[guard_].hasFailed = false;
  guards[guard_].end = reinterpret_cast<uintptr_t>(start) + size;
  guards[guard_].start = reinterpret_cast<uintptr_t>(start);
  ++guardCount;
  install();
}

FileMapping::~FileMapping() {
  const std::lock_guard lock(registry().mutex);
  guards[guard_].start = 0;
  munmap(const_cast<char*>(data_), size_);
  if (--guardCount == 0) uninstall();
}

bool FileMapping::hasFailed() const { return guards[guard_].hasFailed; }

void FileMapping::advise(bool staysInMemory) const {
  if (!staysInMemory) madvise(const_cast<char*>(data_), size_, MADV_RANDOM);
#if defined(__linux__)
  // Without huge pages, shuffled rows would miss the TLB on every read. A failure does no harm.
  if (staysInMemory) madvise(const_cast<char*>(data_), size_, MADV_HUGEPAGE);
#endif
}

void FileMapping::fetch(const char* first, size_t count) {
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  const uintptr_t start = reinterpret_cast<uintptr_t>(first), before = start % page;
  madvise(reinterpret_cast<void*>(start - before), before + count, MADV_WILLNEED);
}

#endif

}  // namespace localsgd
