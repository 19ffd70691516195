#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

namespace localsgd {

// The start of a file, mapped for reading. If the file is cut short or its disk fails, the system
// would end the process at the next read. Instead the mapping turns into zeros, and says so.
class FileMapping {
 public:
  // All callers in the process that give the same `version` share one mapping.
  static std::shared_ptr<const FileMapping> open(const std::string& path,
                                                 const std::string& version, size_t size);
  FileMapping(const std::string& path, size_t size);
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping();

  const char* data() const { return data_; }
  bool hasFailed() const;
  // The system reads far around each page that is missed, unless the file cannot stay in memory.
  void advise(bool staysInMemory) const;
  // Has the system start to read these bytes of some mapping, and does not wait.
  static void fetch(const char* first, size_t count);

 private:
  const char* data_ = nullptr;
  const size_t size_;
  [[maybe_unused]] size_t guard_ = 0;
};

}  // namespace localsgd
