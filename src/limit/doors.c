/* A program reaches the driver by linked symbols, by dlsym() or by cuGetProcAddress(). Exporting the hooks
 * covers the first; this file covers the others. The real look-up always runs, and its answer is replaced
 * only when it is the very function that one of our hooks wraps. */
#include <dlfcn.h>
#include <string.h>

#include "limit/driver.h"
#include "limit/host.h"

static const struct hook {
    const char *symbol;
    void *wrapper;
    const char *name; /* for cuGetProcAddress(); NULL in NVML */
    enum tess_function function;
    int since;
    bool per_thread;
} hooks[] = {
#define CUDA_HOOK(symbol, name, since, per_thread, ...) \
    { #symbol, (void *)(symbol), name, TESS_##symbol, since, per_thread },
#define NVML_HOOK(symbol, ...) { #symbol, (void *)(symbol), NULL, TESS_##symbol, 0, false },
#include "limit/hooks.def"
};

TESS_UNINSTRUMENTED static const struct hook *hook_for_symbol(const char *symbol)
{
    if (!(symbol[0] == 'c' && symbol[1] == 'u') && !(symbol[0] == 'n' && symbol[1] == 'v'))
        return NULL;
    for (size_t i = 0; i < TESS_COUNT(hooks); i++)
        if (strcmp(hooks[i].symbol, symbol) == 0)
            return &hooks[i];
    return NULL;
}

/* The last call into the loader is the one whose result is returned, so dlerror() tells the truth. */
static void *look_up_hooked(void *handle, const char *symbol)
{
    const struct hook *hook = hook_for_symbol(symbol);
    void *real = tess_driver_address(hook->function);
    void *found = tess_real_dlsym()(handle, symbol);
    if (found == hook->wrapper && !real) { /* a global search met our export, with no driver behind it */
        void *volatile next = tess_real_dlsym()(RTLD_NEXT, symbol); /* as a tail call it would not be ours */
        return next;
    }
    return found && found == real ? hook->wrapper : found;
}

tess_dlsym_type *tess_route_dlsym(void *handle, const char *symbol);

TESS_UNINSTRUMENTED __attribute__((used)) tess_dlsym_type *tess_route_dlsym(void *handle, const char *symbol)
{
    return handle != RTLD_NEXT && symbol && hook_for_symbol(symbol) ? look_up_hooked : tess_real_dlsym();
}

/* glibc tells who is asking, for RTLD_NEXT and RTLD_DEFAULT, by the return address. So it must be entered by
 * a jump, which C cannot promise. */
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        ".p2align 4\n"
        "dlsym:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "endbr64\n"
        "sub $24, %rsp\n"
        ".cfi_adjust_cfa_offset 24\n"
        "mov %rdi, (%rsp)\n"
        "mov %rsi, 8(%rsp)\n"
        "call tess_route_dlsym\n"
        "mov (%rsp), %rdi\n"
        "mov 8(%rsp), %rsi\n"
        "add $24, %rsp\n"
        ".cfi_adjust_cfa_offset -24\n"
        "jmp *%rax\n"
#else
        "hint #34\n" /* a landing pad for indirect calls */
        "stp x0, x1, [sp, #-32]!\n"
        ".cfi_adjust_cfa_offset 32\n"
        "str x30, [sp, #16]\n"
        ".cfi_rel_offset x30, 16\n"
        "bl tess_route_dlsym\n"
        "mov x16, x0\n"
        "ldr x30, [sp, #16]\n"
        ".cfi_restore x30\n"
        "ldp x0, x1, [sp], #32\n"
        ".cfi_adjust_cfa_offset -32\n"
        "br x16\n"
#endif
        ".cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");

/* The form that the name, version and flags select, as far as hooks.def knows. */
static const struct hook *hook_for_version(const char *name, int version, uint64_t flags)
{
    const struct hook *best = NULL;
    bool per_thread = flags & CU_LOOKUP_PER_THREAD_STREAM;
    for (const struct hook *hook = hooks; hook < hooks + TESS_COUNT(hooks); hook++) {
        if (!hook->name || hook->since > version || (hook->per_thread && !per_thread) ||
            strcmp(hook->name, name) != 0)
            continue;
        if (!best || hook->since > best->since || (hook->since == best->since && hook->per_thread))
            best = hook;
    }
    return best;
}

static const struct hook *hook_for_address(const void *address)
{
    for (size_t i = 0; i < TESS_COUNT(hooks); i++)
        if (hooks[i].name && tess_driver_address(hooks[i].function) == address)
            return &hooks[i];
    return NULL;
}

static void *driver_answer(const char *name, int version, uint64_t flags)
{
    void *address = NULL;
    int status = 0;
    if (tess_driver_address(TESS_cuGetProcAddress_v2))
        REAL(cuGetProcAddress_v2)(name, &address, version, flags, &status);
    else
        REAL(cuGetProcAddress)(name, &address, version, flags);
    return address;
}

static void *wrap(void *found, const char *name, int version, uint64_t flags)
{
    const struct hook *expected = hook_for_version(name, version, flags);
    if (expected && tess_driver_address(expected->function) == found)
        return expected->wrapper;
    const struct hook *exported = hook_for_address(found);
    if (exported || !expected)
        return exported ? exported->wrapper : found;
    /* Some drivers hand out addresses that they do not export. It is the form that we know if the driver
     * gives the same address for the version that introduced that form. Otherwise its arguments may differ.
     */
    if (driver_answer(name, expected->since, flags) != found) {
        tess_host_complain(
            "this driver has a form of %s, for CUDA version %d, that this release cannot limit", name,
            version);
        return found;
    }
    tess_driver_adopt(expected->function, found);
    return expected->wrapper;
}

cu_result cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    cu_result result = REAL(cuGetProcAddress)(name, function, version, flags);
    if (result == CU_OK && name && function && *function)
        *function = wrap(*function, name, version, flags);
    return result;
}

cu_result cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    cu_result result = REAL(cuGetProcAddress_v2)(name, function, version, flags, status);
    if (result == CU_OK && name && function && *function)
        *function = wrap(*function, name, version, flags);
    return result;
}
