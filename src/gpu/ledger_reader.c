#include "gpu/ledger_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "limit/format.h"

enum {
    /* Each costs a system call, so the slots after these are taken to have live owners. */
    MOST_PROBES = 32,
    BLOCK_BYTES = 512,
    SPARE_BYTES = 1 << 20, /* that a file system may give a file beyond its size */
};

enum owner {
    UNPROBED,
    ALIVE,
    DEAD,
};

struct reading {
    int fd;
    size_t slots;
    int probes;
    uint8_t owners[TESS_LEDGER_SLOTS];
};

/* The start of struct tess_ledger_gpu. */
struct entry_head {
    uint64_t key;
    uint8_t uuid[TESS_UUID_BYTES];
    uint64_t refusals;
};

_Static_assert(offsetof(struct entry_head, refusals) == offsetof(struct tess_ledger_gpu, refusals),
               "the two agree");

static bool is_plain_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_nlink == 1;
}

int tess_ledger_reader_open(const char *path, int *fd, struct tess_error *err)
{
    /* Look first, since merely opening a device can do something. */
    struct stat status;
    if (lstat(path, &status) < 0)
        return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
    if (is_plain_file(&status)) {
        int opened = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (opened < 0)
            return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
        if (fstat(opened, &status) == 0 && is_plain_file(&status)) {
            *fd = opened;
            return 0;
        }
        close(opened);
    }
    return tess_fail(err, -EINVAL, "%s: a ledger must be a regular file with no other name", path);
}

static int read_at(int fd, void *bytes, size_t length, size_t offset, struct tess_error *err)
{
    ssize_t got = pread(fd, bytes, length, (off_t)offset);
    if (got < 0)
        return tess_fail(err, -errno, "cannot read the ledger: %s", strerror(errno));
    return (size_t)got == length ? 0 : tess_fail(err, -EBADMSG, "the ledger is cut short");
}

static int cut_back(int fd, size_t size, struct tess_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return tess_fail(err, -errno, "cannot read the ledger: %s", strerror(errno));
    bool has_grown =
        status.st_size > (off_t)size || status.st_blocks > (blkcnt_t)((size + SPARE_BYTES) / BLOCK_BYTES);
    if (has_grown && ftruncate(fd, (off_t)size) < 0)
        return tess_fail(err, -errno, "cannot cut the ledger back to its size: %s", strerror(errno));
    return 0;
}

static int read_head(struct reading *reading, struct tess_error *err)
{
    struct tess_ledger head;
    if (read_at(reading->fd, &head, offsetof(struct tess_ledger, pids), 0, err) < 0)
        return tess_error_code(err);
    if (memcmp(head.magic, TESS_LEDGER_MAGIC, sizeof head.magic) != 0 || head.version != TESS_LEDGER_VERSION)
        return tess_fail(err, -EBADMSG, "the ledger's first bytes have been overwritten");
    uint32_t slots = head.slots_used;
    reading->slots = TESS_MIN(slots, TESS_LEDGER_SLOTS);
    return 0;
}

/* Only asks about the lock, so the container's processes never find it taken. */
static bool is_alive(struct reading *reading, size_t slot)
{
    if (reading->owners[slot] == UNPROBED && reading->probes < MOST_PROBES) {
        reading->probes++;
        struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = (off_t)slot, .l_len = 1 };
        bool is_free = fcntl(reading->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
        reading->owners[slot] = is_free ? DEAD : ALIVE;
    }
    return reading->owners[slot] != DEAD;
}

static int64_t add_capped(int64_t sum, uint64_t more)
{
    return (int64_t)TESS_MIN((uint64_t)sum + TESS_MIN(more, TESS_MOST_BYTES), TESS_MOST_BYTES);
}

static int add_up_slots(struct reading *reading, size_t entry, struct tess_ledger_figures *figures,
                        struct tess_error *err)
{
    uint64_t held[TESS_LEDGER_SLOTS], wanted[TESS_LEDGER_SLOTS];
    size_t length = reading->slots * sizeof held[0];
    if (read_at(reading->fd, held, length, entry + offsetof(struct tess_ledger_gpu, held), err) < 0 ||
        read_at(reading->fd, wanted, length, entry + offsetof(struct tess_ledger_gpu, wanted), err) < 0)
        return tess_error_code(err);
    for (size_t slot = 0; slot < reading->slots; slot++) {
        if ((!held[slot] && !wanted[slot]) || !is_alive(reading, slot))
            continue;
        figures->held_bytes = add_capped(figures->held_bytes, held[slot]);
        figures->wanted_bytes = add_capped(figures->wanted_bytes, wanted[slot]);
        figures->holders += held[slot] > 0;
    }
    return 0;
}

/* The text is GPU- or MIG-, and then the bytes in hexadecimal with dashes among them. */
static bool names_the_same_gpu(const char *text, const uint8_t *uuid)
{
    text = strchr(text, '-');
    for (size_t digit = 0; text && digit < (size_t)2 * TESS_UUID_BYTES; digit++) {
        text += *text == '-';
        unsigned value = digit % 2 ? uuid[digit / 2] & 15U : uuid[digit / 2] >> 4;
        if (*text != "0123456789abcdef"[value] && *text != "0123456789ABCDEF"[value])
            return false;
        text++;
    }
    return text && !*text;
}

/* Entries are in the order in which the container first used its GPUs. */
static int read_entries(struct reading *reading, const char *const *uuids, size_t count,
                        struct tess_ledger_figures *figures, struct tess_error *err)
{
    for (uint32_t i = 0; i < count; i++) {
        size_t entry = tess_ledger_size(i);
        struct entry_head head;
        if (read_at(reading->fd, &head, sizeof head, entry, err) < 0)
            return tess_error_code(err);
        if (!head.key)
            break;
        size_t gpu = 0;
        while (gpu < count && !names_the_same_gpu(uuids[gpu], head.uuid))
            gpu++;
        if (gpu == count)
            continue;
        figures[gpu] = (struct tess_ledger_figures){ .refusals = add_capped(0, head.refusals) };
        if (add_up_slots(reading, entry, &figures[gpu], err) < 0)
            return tess_error_code(err);
    }
    return 0;
}

int tess_ledger_reader_read(int fd, const char *const *uuids, size_t count,
                            struct tess_ledger_figures *figures, struct tess_error *err)
{
    memset(figures, 0, count * sizeof *figures);
    if (count < 1 || count > TESS_LIMIT_MAX_GPUS)
        return tess_fail(err, -EINVAL, "a ledger holds from 1 to %d GPUs", TESS_LIMIT_MAX_GPUS);
    struct reading reading = { .fd = fd };
    if (cut_back(fd, tess_ledger_size((uint32_t)count), err) == 0 && read_head(&reading, err) == 0 &&
        read_entries(&reading, uuids, count, figures, err) == 0)
        return 0;
    memset(figures, 0, count * sizeof *figures);
    return tess_error_code(err);
}
