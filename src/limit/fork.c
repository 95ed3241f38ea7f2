/* The child abandons its copies of the records without freeing them: another thread may have been changing
 * them. That way a fork waits for none of the locks that are held across calls to the driver. */
#include "limit/fork.h"

#include <pthread.h>

#include "limit/books.h"
#include "limit/caches.h"
#include "limit/contexts.h"
#include "limit/devices.h"
#include "limit/host.h"
#include "limit/ledger.h"
#include "limit/vmm.h"

static void in_parent(void)
{
    tess_ledger_after_fork(false);
}

static void in_child(void)
{
    tess_ledger_after_fork(true);
    tess_host_after_fork();
    tess_limits_after_fork();
    tess_devices_after_fork();
    tess_books_after_fork();
    tess_caches_after_fork();
    tess_contexts_after_fork();
    tess_vmm_after_fork();
}

void tess_prepare_for_forks(void)
{
    static atomic_bool prepared;
    if (atomic_load(&prepared))
        return;
    pthread_atfork(tess_ledger_before_fork, in_parent, in_child); /* twice, in a race, does no harm */
    atomic_store(&prepared, true);
}
