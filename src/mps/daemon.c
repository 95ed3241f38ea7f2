#include "mps/daemon.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "gpu/driver_files.h"
#include "mps/folders.h"

#define MAX_FILE 4096

struct process {
    bool is_named_as_mps;
    pid_t session;
    uint64_t birth;
};

/* False if it has gone, or is a zombie. The fields are those of proc(5). */
static bool read_process(pid_t pid, struct process *process)
{
    tess_autofree char *path = tess_format("/proc/%d/stat", pid);
    tess_autobuffer text = { 0 };
    struct tess_error err;
    char *rest =
        tess_file_read(path, MAX_FILE, &text, &err) == 0 && text.length ? strrchr(text.data, ')') : NULL;
    if (!rest || rest[1] != ' ' || strchr("ZX", rest[2]))
        return false;
    *process = (struct process){ .is_named_as_mps = strstr(text.data, "(" TESS_MPS_PROCESS_NAME ")") };
    for (int field = 2; rest; field++) {
        const char *value = strsep(&rest, " ");
        if (field == 6)
            process->session = (pid_t)strtol(value, NULL, 10);
        if (field == 22)
            process->birth = strtoull(value, NULL, 10);
    }
    return true;
}

int tess_mps_daemon_start(struct tess_mps_daemon *daemon, const struct tess_mps_control *control, int way,
                          const char *record, struct tess_error *err)
{
    tess_autoclose int gate = -1;
    daemon->pid = 0;
    if (tess_mps_start_daemon(control, way, &daemon->pid, &gate, err) < 0)
        return tess_error_code(err);
    struct process process = { 0 };
    read_process(daemon->pid, &process);
    daemon->birth = process.birth;
    daemon->protocol = control->protocol;
    if (tess_mps_daemon_save(daemon, record, err) < 0)
        return tess_error_code(err);
    return write(gate, "", 1) == 1 ? 0 : tess_fail(err, -EIO, "MPS ended before it could start");
}

int tess_mps_daemon_save(const struct tess_mps_daemon *daemon, const char *record, struct tess_error *err)
{
    tess_autobuffer text = { 0 };
    tess_buffer_printf(&text, "{\"pid\":%d,\"birth\":%" PRIu64 ",\"protocol\":%d,\"capped\":[0", daemon->pid,
                       daemon->birth, daemon->protocol);
    for (int percent = 1; percent <= TESS_MPS_MAX_PERCENT; percent++)
        if (daemon->capped.sharing[percent])
            tess_buffer_printf(&text, ",%d", percent);
    tess_buffer_add_text(&text, "]}\n");
    return tess_mps_write_file(record, text.data, err);
}

bool tess_mps_daemon_load(struct tess_mps_daemon *daemon, const char *record)
{
    tess_autojson *doc = tess_mps_read_json(record);
    yyjson_val *root = yyjson_doc_get_root(doc);
    struct tess_mps_daemon found = { .pid = yyjson_get_int(tess_json_at(root, "pid")),
                                     .birth = yyjson_get_uint(tess_json_at(root, "birth")),
                                     .protocol = yyjson_get_int(tess_json_at(root, "protocol")) };
    if (found.pid <= 1 || found.birth == 0 || (found.protocol != 2 && found.protocol != 3))
        return false;
    yyjson_arr_iter percents = yyjson_arr_iter_with(tess_json_at(root, "capped"));
    for (yyjson_val *percent; (percent = yyjson_arr_iter_next(&percents));)
        tess_mps_uses_add(&found.capped, (struct tess_mps_use){ true, yyjson_get_int(percent) });
    *daemon = found;
    return true;
}

int tess_mps_daemon_check(const struct tess_mps_daemon *daemon, struct tess_error *err)
{
    struct process process;
    if (read_process(daemon->pid, &process) && process.birth == daemon->birth)
        return 0;
    int status = 0;
    if (waitpid(daemon->pid, &status, WNOHANG) <= 0) /* a predecessor's child */
        return tess_fail(err, -ESRCH, "the MPS daemon has ended");
    if (WIFSIGNALED(status))
        return tess_fail(err, -ESRCH, "the MPS daemon was ended by signal %d", WTERMSIG(status));
    return tess_fail(err, -ESRCH, "the MPS daemon exited with status %d", WEXITSTATUS(status));
}

static bool belongs(const struct tess_mps_daemon *daemon, pid_t pid)
{
    struct process process;
    if (pid <= 1 || !read_process(pid, &process))
        return false;
    if (pid == daemon->pid)
        return process.birth == daemon->birth;
    return process.session == daemon->pid && process.birth >= daemon->birth && process.is_named_as_mps;
}

bool tess_mps_daemon_kill(const struct tess_mps_daemon *daemon)
{
    if (daemon->pid == 0)
        return true;
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool found = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (belongs(daemon, pid)) {
            kill(pid, SIGKILL);
            found = true;
        }
    }
    closedir(processes);
    return !found && waitpid(daemon->pid, NULL, WNOHANG) != 0;
}
