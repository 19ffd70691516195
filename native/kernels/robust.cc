// The kernels of the robust aggregators. Like kernels.cc, this is compiled once for each
// instruction set.
#include "robust/centre.h"
#include "robust/order.h"
#include "robust/pairs.h"

namespace localsgd::LOCALSGD_ISA {

extern const RobustKernels kRobustKernels = {findCentreOf, trimmedMeanOf, addProductsOf,
                                             mixUpdatesOf};

}  // namespace localsgd::LOCALSGD_ISA
