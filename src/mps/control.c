#include "mps/control.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "gpu/driver_files.h"

#define FIRST_WITH_PROTOCOL_3 615
#define MAX_OUTPUT (256 << 10)

static const char *const multi_user_options[] = { "-m", "-multiuser-server" };

int tess_mps_protocol_of(const char *driver_version)
{
    return strtol(driver_version, NULL, 10) >= FIRST_WITH_PROTOCOL_3 ? 3 : 2;
}

static char *find_on_path(void)
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += strspn(rest, ":")) {
        size_t length = strcspn(rest, ":");
        char *path = tess_format("%.*s/" TESS_MPS_PROGRAM, (int)length, rest);
        if (*rest == '/' && access(path, X_OK) == 0)
            return path;
        free(path);
        rest += length;
    }
    return NULL;
}

int tess_mps_find_program(const char *wanted, const char *driver_root, char **program, struct tess_error *err)
{
    if (wanted && access(wanted, X_OK) < 0)
        return tess_fail(err, -errno, "%s: %s", wanted, strerror(errno));
    char *path = wanted ? tess_strdup(wanted) : tess_driver_program(driver_root, TESS_MPS_PROGRAM);
    if (!path)
        path = find_on_path();
    if (!path)
        return tess_fail(err, -ENOENT, TESS_MPS_PROGRAM " is neither in the driver's root nor on PATH");
    *program = path;
    return 0;
}

char *tess_mps_config(const struct tess_mps_uses *uses)
{
    struct tess_buffer text = { 0 };
    tess_buffer_add_text(&text, "[features.memacct]\nenabled = true\naudit_log = true\n\n"
                                "[features.context-share]\nenabled = true\ndefault_socket = \"off\"\n\n"
                                "[servers." TESS_MPS_SERVER "]\n");
    for (int percent = 1; percent <= TESS_MPS_MAX_PERCENT; percent++)
        if (uses->sharing[percent])
            tess_buffer_printf(
                &text, "\n[servers." TESS_MPS_SERVER ".namespaces.%s]\nactive_thread_percentage = \"%d\"\n",
                tess_mps_namespace(percent).name, percent);
    return tess_buffer_take(&text);
}

static void put_first(const char *variable, const char *folder, size_t length)
{
    const char *rest = getenv(variable);
    tess_autofree char *value =
        tess_format("%.*s%s%s", (int)length, folder, rest && *rest ? ":" : "", rest ? rest : "");
    setenv(variable, value, 1);
}

/* In a child of a process that has one thread. */
static _Noreturn void become_program(const struct tess_mps_control *control, const char **argv)
{
    signal(SIGPIPE, SIG_DFL);
    unsetenv("CUDA_MPS_PROTOCOL_VERSION"); /* it would override -p */
    setenv("CUDA_MPS_PIPE_DIRECTORY", control->pipe_folder, 1);
    setenv("CUDA_MPS_LOG_DIRECTORY", control->log_folder, 1);
    put_first("PATH", control->program, (size_t)(strrchr(control->program, '/') - control->program));
    if (control->library_folder)
        put_first("LD_LIBRARY_PATH", control->library_folder, strlen(control->library_folder));
    execv(control->program, (char **)argv);
    dprintf(STDERR_FILENO, "%s: %s\n", control->program, strerror(errno));
    _exit(127);
}

int tess_mps_count_ways(const struct tess_mps_control *control)
{
    /* Only root may serve several users. */
    return geteuid() == 0 && control->protocol == 2 ? (int)TESS_COUNT(multi_user_options) + 1 : 1;
}

bool tess_mps_way_is_multi_user(const struct tess_mps_control *control, int way)
{
    return geteuid() == 0 && (control->protocol == 3 || way < (int)TESS_COUNT(multi_user_options));
}

/* In the foreground the daemon reads commands from its input, so that stays open and silent. */
static _Noreturn void become_daemon(const struct tess_mps_control *control, int way, const int gate[2])
{
    setsid();
    close(gate[1]);
    char byte = 0;
    int input[2];
    if (read(gate[0], &byte, 1) != 1 || pipe(input) < 0 || dup2(input[0], STDIN_FILENO) < 0)
        _exit(EXIT_FAILURE);
    const char *option = tess_mps_way_is_multi_user(control, way) ? multi_user_options[way] : NULL;
    const char *classic[] = { control->program, "-f", option, NULL };
    const char *current[] = { control->program, "-p", "3", "-f", "-a", control->config_file, option, NULL };
    become_program(control, control->protocol == 3 ? current : classic);
}

static int cannot_start(struct tess_error *err, int first, int second)
{
    int error = errno;
    if (first >= 0)
        close(first);
    if (second >= 0)
        close(second);
    return tess_fail(err, -error, "cannot start " TESS_MPS_PROGRAM ": %s", strerror(error));
}

int tess_mps_start_daemon(const struct tess_mps_control *control, int way, pid_t *pid, int *gate,
                          struct tess_error *err)
{
    int ends[2] = { -1, -1 };
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return cannot_start(err, ends[0], ends[1]);
    if (child == 0)
        become_daemon(control, way, ends);
    close(ends[0]);
    *pid = child;
    *gate = ends[1];
    return 0;
}

struct tess_mps_command tess_mps_list_servers(void)
{
    return (struct tess_mps_command){ "get_server_list" };
}

struct tess_mps_command tess_mps_list_clients(int protocol, int32_t server)
{
    struct tess_mps_command command = { "client list --all --format=csv,noheader" }; /* the table cuts pids */
    if (protocol == 2)
        snprintf(command.line, sizeof command.line, "get_client_list %d", server);
    return command;
}

struct tess_mps_command tess_mps_end_client(int protocol, int32_t server, int32_t client)
{
    struct tess_mps_command command;
    if (protocol == 2)
        snprintf(command.line, sizeof command.line, "terminate_client %d %d", server, client);
    else
        snprintf(command.line, sizeof command.line, "client terminate %d", client);
    return command;
}

struct tess_mps_command tess_mps_make_namespace(int compute_percent)
{
    struct tess_mps_command command;
    snprintf(command.line, sizeof command.line, "namespace create %s --server=" TESS_MPS_SERVER,
             tess_mps_namespace(compute_percent).name);
    return command;
}

struct tess_mps_command tess_mps_cap_namespace(int compute_percent)
{
    struct tess_mps_command command;
    snprintf(command.line, sizeof command.line,
             "namespace set %s --server=" TESS_MPS_SERVER " --active-thread-percentage=%d",
             tess_mps_namespace(compute_percent).name, compute_percent);
    return command;
}

struct tess_mps_command tess_mps_quit(int protocol)
{
    return protocol == 2 ? (struct tess_mps_command){ "quit" } : (struct tess_mps_command){ "-q" };
}

/* Classic MPS reads the line from its input; protocol 3 takes its words as arguments. */
static _Noreturn void become_command(const struct tess_mps_control *control, char *line, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    const char *argv[12] = { control->program };
    int input[2];
    if (pipe2(input, O_CLOEXEC) < 0 || dup2(input[0], STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    if (control->protocol == 2) {
        dprintf(input[1], "%s\n", line);
    } else {
        argv[1] = "-p";
        argv[2] = "3";
        for (size_t i = 3; line && i < TESS_COUNT(argv) - 1; i++)
            argv[i] = strsep(&line, " ");
    }
    become_program(control, argv);
}

int tess_mps_start_command(const struct tess_mps_control *control, struct tess_mps_command command,
                           pid_t *pid, int *output, struct tess_error *err)
{
    /* A file that cannot grow bounds the output, and unlike a pipe needs no reader meanwhile. */
    int file = memfd_create("mps-output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool bounded =
        file >= 0 && ftruncate(file, MAX_OUTPUT) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_GROW) == 0;
    pid_t child = bounded ? fork() : -1;
    if (child < 0)
        return cannot_start(err, file, -1);
    if (child == 0)
        become_command(control, command.line, file);
    *pid = child;
    *output = file;
    return 0;
}

int tess_mps_finish_command(int output, int status, struct tess_buffer *text, struct tess_error *err)
{
    off_t written = lseek(output, 0, SEEK_CUR);
    size_t length = (size_t)TESS_MIN(TESS_MAX(written, 0), MAX_OUTPUT);
    ssize_t got = pread(output, tess_buffer_reserve(text, length), length, 0);
    close(output);
    tess_buffer_truncate(text, text->length + (size_t)TESS_MAX(got, 0));
    if (WIFSIGNALED(status))
        return tess_fail(err, -EIO, "was ended by signal %d", WTERMSIG(status));
    const char *words = tess_buffer_text(text);
    if (WEXITSTATUS(status) != 0)
        return tess_fail(err, -EIO, "exited with status %d: %.*s", WEXITSTATUS(status),
                         (int)strcspn(words, "\n"), words);
    return 0;
}

int32_t tess_mps_next_pid(const char **text)
{
    while (**text) {
        const char *line = *text + strspn(*text, " \t");
        *text = line + strcspn(line, "\n");
        *text += **text != '\0';
        size_t digits = strspn(line, "0123456789");
        long pid = digits > 0 && digits < 10 && strchr(", \t\r\n", line[digits]) ? strtol(line, NULL, 10) : 0;
        if (pid > 0)
            return (int32_t)pid;
    }
    return 0;
}
