/* Under GPUSHIM_PINPOINT the driver runs `gpushim --keep-gpu-fault PID`, and pipes its core dump to it. */
#pragma once

/* Writes what the dump says into that process's trace, and keeps nothing else. Returns the exit status. */
int keep_gpu_fault(const char *pid_word);
