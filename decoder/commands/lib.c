#include "decoder/base/install.h"
#include "decoder/commands/command.h"

static int run(int count, char **arguments) {
    if (count)
        fail("lib takes no argument, but was given \"%s\"", arguments[0]);
    puts(shim_path());
    return 0;
}

COMMAND(lib_command, .name = "lib", .arguments = "", .position = 130, .run = run, .summary = "Print the shim's path",
        .details = "Use it as: LD_PRELOAD=$(gpushim lib) python train.py");
