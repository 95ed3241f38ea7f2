/* Somebody else's library: it interposes through RTLD_NEXT, and has names that look like the driver's. */
#include <dlfcn.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* its functions are found by name */

/* Not a tail call, which would change whose "next" is meant. */
void bystander_find_next(const char *name, void **found)
{
    *found = dlsym(RTLD_NEXT, name);
}

pid_t getppid(void)
{
    pid_t (*next)(void) = (pid_t(*)(void))dlsym(RTLD_NEXT, "getppid");
    return next && next != getppid ? -next() : 0;
}

int cudnnCreate(void)
{
    return 1001;
}

#ifdef NAMESAKE
int cuMemAlloc_v2(void)
{
    return 1002;
}
#endif
