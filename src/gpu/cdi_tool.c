/* Running nvidia-ctk. From a container it runs with the host's root as its own: the GPU Operator's copy is a
 * script with absolute paths, and the paths that it prints are then the host's. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/child.h"
#include "base/clock.h"
#include "gpu/cdi.h"
#include "gpu/driver_files.h"

#define PROGRAM "nvidia-ctk"
#define OPERATOR_PROGRAM "/usr/local/nvidia/toolkit/" PROGRAM
#define CHROOT "/usr/sbin/chroot"
#define TIMEOUT (120 * TESS_SECOND)

static bool host_has(const char *host_root, const char *folder, const char *file)
{
    tess_autofree char *path = tess_format("%s%s%s", host_root, folder, file);
    struct stat status;
    return lstat(path, &status) == 0;
}

int tess_cdi_generate(struct event_base *loop, struct tess_cdi_tool tool,
                      void (*done)(void *context, const struct tess_buffer *text,
                                   const struct tess_error *failure),
                      void *context, struct tess_child **child, struct tess_error *err)
{
    const char *host_root = tool.host_root && strcmp(tool.host_root, "/") != 0 ? tool.host_root : "";
    if (!tool.program)
        tool.program = host_has(host_root, "", OPERATOR_PROGRAM) ? OPERATOR_PROGRAM : PROGRAM;
    if (!tool.driver_root && tess_has_operator_driver(host_root))
        tool.driver_root = TESS_OPERATOR_DRIVER_ROOT;
    tess_autofree char *root_option =
        tool.driver_root ? tess_format("--driver-root=%s", tool.driver_root) : NULL;
    bool has_own_devices = !tool.driver_root || host_has(host_root, tool.driver_root, "/dev");
    const char *argv[] = { access(CHROOT, X_OK) == 0 ? CHROOT : "chroot",
                           host_root,
                           tool.program,
                           "cdi",
                           "generate",
                           "--format=json",
                           "--device-name-strategy=uuid",
                           root_option,
                           has_own_devices ? NULL : "--dev-root=/",
                           NULL };
    struct tess_child_options options = { .argv = (char **)argv + (*host_root ? 0 : 2),
                                          .environment = (char *[]){ NULL },
                                          .timeout = TIMEOUT,
                                          .output_limit = TESS_CDI_MAX_BYTES,
                                          .done = done,
                                          .context = context };
    if (tess_child_start(loop, &options, child, err) < 0)
        return tess_wrap(err, "%s", options.argv[0]);
    return 0;
}
