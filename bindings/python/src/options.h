#pragma once

// The library's option structs, from the dicts that the package builds. Every key is present.

#include "agentbox/box.h"
#include "agentbox/runs.h"
#include "bridge.h"

namespace agentbox::python {

absl::Duration DurationOf(double seconds);

Grants GrantsOf(const py::dict& options);
Revocation RevocationOf(const py::dict& options);
BoxSpec BoxSpecOf(const py::dict& options);
RunOptions RunOptionsOf(const py::dict& options);
RerunOptions RerunOptionsOf(const py::dict& options);
Seat SeatOf(const py::dict& options);
LandOptions LandOptionsOf(const py::dict& options);
LoginOptions LoginOptionsOf(const py::dict& options);
// From (verdict, stream, statement).
Verification VerificationOf(const py::tuple& facts);
ExecOptions ExecOptionsOf(const py::dict& options);
SessionOptions SessionOptionsOf(const py::dict& options);
Command CommandOf(const py::dict& options);
Usage UsageOf(const py::dict& options);

// Output goes straight to the descriptors "out" and "err", without the GIL.
BoxObserver BoxObserverOf(const py::dict& options);
RunObserver RunObserverOf(const py::dict& callbacks);

// (exit status, ending, limit, description, seconds)
py::tuple OutcomeTuple(const Outcome& outcome);

}  // namespace agentbox::python
