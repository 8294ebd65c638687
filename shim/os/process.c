#include "shim/os/process.h"

struct origin origin;
HOT_DATA struct process *process;
const struct api_table *api;
