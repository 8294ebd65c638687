#include "decoder/base/install.h"
#include "decoder/commands/command.h"

static int run(int count, char **arguments) {
    if (count)
        fail("lib takes no argument, but was given \"%s\"", arguments[0]);
    const char *path = shim_path();
    if (strpbrk(path, " :"))
        warn_user("LD_PRELOAD cannot hold a path with a blank or a colon; use `gpushim run`, or install elsewhere");
    puts(path);
    return 0;
}

COMMAND(lib_command, .name = "lib", .arguments = "", .position = 130, .run = run, .summary = "Print the shim's path",
        .details = "Use it as: LD_PRELOAD=$(gpushim lib) python train.py");
