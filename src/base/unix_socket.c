#include "base/unix_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

static int make_socket(const char *path, struct sockaddr_un *address, struct tess_error *err)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof address->sun_path)
        return tess_fail(err, -ENAMETOOLONG, "%s: the path is too long for a socket", path);
    memcpy(address->sun_path, path, strlen(path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd >= 0 ? fd : tess_fail(err, -errno, "%s: %s", path, strerror(errno));
}

static int give_up(int fd, const char *path, struct tess_error *err)
{
    int error = errno;
    close(fd);
    return tess_fail(err, -error, "%s: %s", path, strerror(error));
}

int tess_unix_connect(const char *path, int *fd, struct tess_error *err)
{
    struct sockaddr_un address;
    int made = make_socket(path, &address, err);
    if (made < 0)
        return made;
    if (connect(made, (struct sockaddr *)&address, sizeof address) < 0)
        return give_up(made, path, err);
    *fd = made;
    return 0;
}

bool tess_unix_answers(const char *path)
{
    tess_autoclose int fd = -1;
    struct tess_error err;
    int status = tess_unix_connect(path, &fd, &err);
    return status == 0 || status == -EAGAIN; /* its backlog is full */
}

int tess_unix_listen(const char *path, int *fd, struct tess_error *err)
{
    if (tess_unix_answers(path))
        return tess_fail(err, -EADDRINUSE, "%s: another process is serving it", path);
    struct sockaddr_un address;
    int made = make_socket(path, &address, err);
    if (made < 0)
        return made;
    unlink(path);
    if (bind(made, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, 0600) < 0 ||
        listen(made, SOMAXCONN) < 0)
        return give_up(made, path, err);
    *fd = made;
    return 0;
}
