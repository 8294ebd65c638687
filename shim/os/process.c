#include "shim/os/process.h"

struct process *process;
const struct api_table *api;
struct origin origin;
