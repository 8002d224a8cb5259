#pragma once

#include "agentbox/slots.h"
#include "bridge.h"

namespace agentbox::python {

// `given` has a callable for each slot that the host fills: see agentbox/_hosted.py.
Adapters AdaptersOf(const py::dict& given);

}  // namespace agentbox::python
