#pragma once

// Marks what the shared library exports. Every other symbol is hidden.
#define AGENTBOX_EXPORT __attribute__((visibility("default")))
// For a private class nested in an exported one.
#define AGENTBOX_HIDDEN __attribute__((visibility("hidden")))
