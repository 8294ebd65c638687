// usage: deny_exec_gain COMMAND...
// Runs the command under PR_SET_MDWE, as systemd's MemoryDenyWriteExecute does. Exits with 77 where Linux lacks that.
#include <sys/prctl.h>
#include <unistd.h>

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

int main(int argc, char **argv) {
    if (argc < 2 || prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        return 77;
    execv(argv[1], argv + 1);
    return 127;
}
