/* Whatever a container does to its ledger, the figures are in range and the file is no larger than it was
 * made.
 *
 * A ledger is mostly zeros, so the input is what is done to a new one: lines of a verb and two hexadecimal
 * numbers. They are `write OFFSET VALUE`, `lock SLOT COUNT` and `resize BYTES 0`. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "fuzz.h"
#include "gpu/ledger_reader.h"
#include "limit/format.h"

enum {
    GPUS = 2,
    FURTHEST_OFFSET = 0xffff,
};

static void do_line(int fd, const char *line)
{
    char *end = NULL;
    off_t first = (off_t)(strtoull(line + strcspn(line, " "), &end, 16) & FURTHEST_OFFSET);
    uint64_t second = strtoull(end, NULL, 16);
    struct flock lock = { .l_type = F_WRLCK, .l_start = first, .l_len = (off_t)(second & FURTHEST_OFFSET) };
    if (*line == 'l')
        REQUIRE(fcntl(fd, F_SETLK, &lock) ==
                0); /* which, unlike the library's kind, our own reader can see */
    else if (*line == 'r')
        REQUIRE(ftruncate(fd, first) == 0);
    else
        REQUIRE(pwrite(fd, &second, sizeof second, first) == sizeof second);
}

static bool is_in_range(int64_t figure, int status)
{
    return figure >= 0 && (uint64_t)figure <= (status < 0 ? 0 : TESS_MOST_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const uuids[GPUS] = { "GPU-11111111-1111-1111-1111-111111111111",
                                             "MIG-abababab-abab-abab-abab-abababababab" };
    struct tess_ledger head = { .version = TESS_LEDGER_VERSION, .gpu_capacity = GPUS };
    memcpy(head.magic, TESS_LEDGER_MAGIC, sizeof head.magic);
    tess_autoclose int fd = memfd_create("ledger", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && write(fd, &head, sizeof head) > 0 &&
            ftruncate(fd, (off_t)tess_ledger_size(GPUS)) == 0);
    tess_autofree char *text = memcpy(tess_alloc(size + 1, 1), data, size);
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line)
            do_line(fd, line);
    }

    struct tess_ledger_figures figures[GPUS];
    struct tess_error err = { 0 };
    int status = tess_ledger_reader_read(fd, uuids, GPUS, figures, &err);
    REQUIRE(status == 0 || *err.text);
    for (size_t i = 0; i < GPUS; i++) {
        REQUIRE(is_in_range(figures[i].held_bytes, status) && is_in_range(figures[i].wanted_bytes, status));
        REQUIRE(is_in_range(figures[i].refusals, status) && is_in_range(figures[i].holders, status));
        REQUIRE(figures[i].holders <= TESS_LEDGER_SLOTS && !figures[i].holders == !figures[i].held_bytes);
    }
    struct stat file;
    REQUIRE(fstat(fd, &file) == 0 && (size_t)file.st_size <= tess_ledger_size(GPUS));
    return 0;
}
