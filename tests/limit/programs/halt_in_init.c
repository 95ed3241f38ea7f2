/* Preloaded into the client, this halts the thread that reaches cuInit() in NVIDIA's driver, which it knows
 * by a variable read there, and starts another for the test to talk to. It never gets to the device files. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int client_start_thread(void);

char *getenv(const char *name)
{
    if (strcmp(name, "CUDA_DEVICE_MAX_CONNECTIONS") == 0 && client_start_thread() == 0)
        pause();
    return NULL;
}
