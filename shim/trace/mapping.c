#include "shim/trace/mapping.h"

struct trace_header *trace;
struct trace_header layout;
