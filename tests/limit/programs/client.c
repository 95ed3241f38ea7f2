/* A process that calls whichever functions its test names. client.py is the other end.
 *
 * It has one connection for each thread, and makes a new one after fork and exec. Pointer arguments point
 * into an arena, whose bytes travel with each request and each reply. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* its functions are found by name */

enum {
    ARENA_BYTES = 16384,
    ARGUMENTS = 14,
    DESCRIPTORS = 1024,
};

/* On x86-64 and arm64 this can call any function that takes only integers and pointers. */
typedef uint64_t any_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                              uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
typedef int allocator(uint64_t *pointer, size_t bytes);
typedef int deallocator(uint64_t pointer);

struct request {
    any_function *function;
    uint64_t arena_bytes;
    uint64_t arguments[ARGUMENTS];
};

struct greeting {
    uint64_t pid;
    void *arena;
    void *(*dlsym)(void *, const char *);
};

static struct sockaddr_un test_address = { .sun_family = AF_UNIX };
static _Thread_local int connection;

static int receive(void *into, size_t bytes)
{
    return bytes == 0 || recv(connection, into, bytes, MSG_WAITALL) == (ssize_t)bytes;
}

static void *serve(void *unused)
{
    _Alignas(16) char arena[ARENA_BYTES];
    struct greeting greeting = { (uint64_t)getpid(), arena, dlsym };
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, (struct sockaddr *)&test_address, sizeof test_address) < 0)
        abort();
    send(connection, &greeting, sizeof greeting, MSG_NOSIGNAL);

    struct request request;
    while (receive(&request, sizeof request) && request.arena_bytes <= sizeof arena &&
           receive(arena, request.arena_bytes)) {
        const uint64_t *a = request.arguments;
        uint64_t result = request.function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                                           a[11], a[12], a[13]);
        struct iovec reply[] = { { &result, sizeof result }, { arena, request.arena_bytes } };
        sendmsg(connection, &(struct msghdr){ .msg_iov = reply, .msg_iovlen = 2 }, MSG_NOSIGNAL);
    }
    close(connection);
    return unused;
}

/* The rest is found by name, like any other function. */

int client_fork(void)
{
    pid_t child = fork();
    if (child == 0) {
        close(connection);
        serve(NULL);
        _exit(0);
    }
    return child;
}

int client_start_thread(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, serve, NULL) || pthread_detach(thread);
}

void client_close_descriptors(void)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++)
        close(descriptor);
    serve(NULL);
    _exit(0);
}

/* Returns how many it got before the first failure. */
uint64_t client_take(allocator *allocate, size_t bytes, uint64_t most)
{
    uint64_t count = 0, pointer = 0;
    while (count < most && allocate(&pointer, bytes) == 0)
        count++;
    return count;
}

/* Returns how many of the pairs succeeded. */
uint64_t client_take_and_free(allocator *allocate, deallocator *deallocate, size_t bytes, uint64_t pairs)
{
    uint64_t count = 0, pointer = 0;
    while (pairs-- > 0)
        count += allocate(&pointer, bytes) == 0 && deallocate(pointer) == 0;
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    snprintf(test_address.sun_path, sizeof test_address.sun_path, "%s", argv[1]);
    serve(NULL);
    return 0;
}
