#pragma once

#include <napi.h>

#include "../engine/source_spec.h"

namespace localsgd {

// Copies a list of RowSource, of ts/data/row-sources.ts.
std::vector<SourceSpec> readSources(const Napi::Value& list);

}  // namespace localsgd
