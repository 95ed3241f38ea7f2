#include "base/clock.h"
#include "cli/commands.h"
#include "cli/daemon.h"
#include "mps/supervisor.h"

#define COMMAND "mps"

static void print_help(void)
{
    puts("Runs NVIDIA's Multi-Process Service whenever this node's agent needs it.\n\n"
         "Usage: tessera mps [OPTIONS]\n\n"
         "Options:\n"
         "  --run-dir DIR           shared with the agent (default: /run/tessera)\n"
         "  --pipe-dir DIR          for MPS's sockets, and nothing else (default: /run/nvidia-mps)\n"
         "  --shm-dir DIR           the host's folder that is /dev/shm here; classic MPS's clients get it "
         "too\n"
         "  --driver-root DIR       where the driver's files are, or the host's root (default: the usual "
         "paths)\n"
         "  --control-program FILE  default: nvidia-cuda-mps-control, from the driver's root or PATH\n"
         "  --idle-time TIME        how long MPS stays when nothing needs it (default: 5m)\n"
         "  --check-interval TIME   between health checks (default: 10s)\n"
         "  --listen ADDRESS:PORT   serve /metrics, /healthz and /readyz there (default: nowhere)\n"
         "  --log-level LEVEL       debug, info (the default), warn or error\n\n"
         "On SIGTERM it waits until MPS has no clients. A second signal ends them.");
}

int tess_mps_command(int argc, char **argv)
{
    struct tess_mps_options options = { .run_folder = "/run/tessera",
                                        .pipe_folder = "/run/nvidia-mps",
                                        .idle_time = 300 * TESS_SECOND,
                                        .check_interval = 10 * TESS_SECOND };
    const struct tess_option table[] = {
        { "run-dir", tess_option_path, &options.run_folder },
        { "pipe-dir", tess_option_path, &options.pipe_folder },
        { "shm-dir", tess_option_path, &options.shm_folder },
        { "driver-root", tess_option_path, &options.driver_root },
        { "control-program", tess_option_path, &options.control_program },
        { "idle-time", tess_option_duration, &options.idle_time },
        { "check-interval", tess_option_duration, &options.check_interval },
        { "listen", tess_option_text, &options.listen },
        { "log-level", tess_option_log_level, NULL },
        { 0 },
    };
    int status = TESS_EXIT_DONE;
    if (!tess_options_read(COMMAND, table, print_help, argc, argv, &status))
        return status;
    struct tess_error err = { 0 };
    return tess_mps_supervise(&options, &err) < 0 ? tess_daemon_failure(COMMAND, &err) : TESS_EXIT_DONE;
}
