/* Arrays. The driver will not say what one takes, so it is estimated from its shape. */
#include "limit/account.h"
#include "limit/devices.h"
#include "limit/driver.h"
#include "limit/holdings.h"
#include "limit/host.h"

static uint64_t bits_per_element(int format, unsigned channels)
{
    static const struct {
        int first, last;
        unsigned bits;
        bool per_channel;
    } formats[] = {
        { 0x01, 0x01, 8, true },   { 0x02, 0x02, 16, true },  { 0x03, 0x03, 32, true },  /* unsigned */
        { 0x08, 0x08, 8, true },   { 0x09, 0x09, 16, true },  { 0x0a, 0x0a, 32, true },  /* signed */
        { 0x10, 0x10, 16, true },  { 0x20, 0x20, 32, true },                             /* floating point */
        { 0xc0, 0xc2, 8, true },   { 0xc3, 0xc5, 16, true },  { 0x50, 0x50, 32, false }, /* normalised */
        { 0xc6, 0xc8, 8, true },   { 0xc9, 0xcb, 16, true },  { 0x91, 0x92, 4, false },
        { 0x97, 0x98, 4, false },  { 0x93, 0x9e, 8, false },  /* block-compressed */
        { 0xb0, 0xb0, 12, false }, { 0x9f, 0xbf, 64, false }, /* video, at most */
    };
    for (size_t i = 0; i < TESS_COUNT(formats); i++)
        if (format >= formats[i].first && format <= formats[i].last)
            return (uint64_t)formats[i].bits * (formats[i].per_channel ? channels : 1);
    return 128; /* the widest that there is */
}

static uint64_t bytes_of(const struct cu_array_3d *shape, unsigned levels)
{
    if (shape->flags & (CU_ARRAY_SPARSE | CU_ARRAY_DEFERRED))
        return 0; /* backed later by allocations that are charged themselves */
    bool depth_shrinks = !(shape->flags & (CU_ARRAY_LAYERED | CU_ARRAY_CUBEMAP));
    uint64_t width = shape->width, height = TESS_MAX(shape->height, 1), depth = TESS_MAX(shape->depth, 1);
    uint64_t bits = bits_per_element(shape->format, shape->channels), bytes = 0;
    for (unsigned level = 0; level < TESS_MAX(levels, 1) && bytes <= TESS_MOST_BYTES; level++) {
        uint64_t level_bits = tess_times(tess_times(width, height), tess_times(depth, bits));
        bytes += level_bits / 8 + (level_bits % 8 != 0);
        if (width <= 1 && height == 1 && (depth == 1 || !depth_shrinks))
            break;
        width = TESS_MAX(width / 2, 1);
        height = TESS_MAX(height / 2, 1);
        depth = depth_shrinks ? TESS_MAX(depth / 2, 1) : depth;
    }
    return bytes;
}

static cu_result charge(struct cu_array_3d shape, unsigned levels, struct tess_record *record)
{
    struct tess_place place;
    uint64_t bytes = bytes_of(&shape, levels);
    cu_result result = tess_place_of_thread(&place);
    if (result != CU_OK)
        return result;
    if (bytes > 0 && !tess_take(place.gpu, bytes))
        return CU_OUT_OF_MEMORY;
    *record = (struct tess_record){ 0, bytes, TESS_ARRAY, place.gpu, place.context };
    return CU_OK;
}

/* The body of each creating hook. They differ in how they spell the shape, and in the call. */
#define CREATE_ARRAY(depth_, flags_, levels, call)                                                        \
    if (!array || !shape)                                                                                 \
        return call;                                                                                      \
    struct tess_record record;                                                                            \
    cu_result result = charge((struct cu_array_3d){ shape->width, shape->height, (depth_), shape->format, \
                                                    shape->channels, (flags_) },                          \
                              (levels), &record);                                                         \
    if (result != CU_OK)                                                                                  \
        return result;                                                                                    \
    TESS_PATIENTLY(result, record.gpu, record.bytes, call);                                               \
    record.key = result == CU_OK ? (uintptr_t)*array : 0;                                                 \
    return tess_holding_begin(result, record)

cu_result cuArrayCreate(cu_handle *array, const struct cu_array_2d_v1 *shape)
{
    CREATE_ARRAY(0, 0, 1, REAL(cuArrayCreate)(array, shape));
}

cu_result cuArrayCreate_v2(cu_handle *array, const struct cu_array_2d *shape)
{
    CREATE_ARRAY(0, 0, 1, REAL(cuArrayCreate_v2)(array, shape));
}

cu_result cuArray3DCreate(cu_handle *array, const struct cu_array_3d_v1 *shape)
{
    CREATE_ARRAY(shape->depth, shape->flags, 1, REAL(cuArray3DCreate)(array, shape));
}

cu_result cuArray3DCreate_v2(cu_handle *array, const struct cu_array_3d *shape)
{
    CREATE_ARRAY(shape->depth, shape->flags, 1, REAL(cuArray3DCreate_v2)(array, shape));
}

cu_result cuMipmappedArrayCreate(cu_handle *array, const struct cu_array_3d *shape, unsigned levels)
{
    CREATE_ARRAY(shape->depth, shape->flags, levels, REAL(cuMipmappedArrayCreate)(array, shape, levels));
}

cu_result cuArrayDestroy(cu_handle array)
{
    struct tess_record record = tess_books_remove(TESS_ARRAY, (uintptr_t)array);
    return tess_holding_end(REAL(cuArrayDestroy)(array), record);
}

cu_result cuMipmappedArrayDestroy(cu_handle array)
{
    struct tess_record record = tess_books_remove(TESS_ARRAY, (uintptr_t)array);
    return tess_holding_end(REAL(cuMipmappedArrayDestroy)(array), record);
}
