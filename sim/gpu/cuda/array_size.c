#include "cuda/array_size.h"

#define LARGEST_SIDE (UINT64_C(1) << 28)

static const struct format {
    int first, last;
    unsigned bits;    /* for each element */
    bool per_channel; /* or for each of its channels */
    unsigned block;   /* compressed formats store squares of this side */
} formats[] = {
    { 0x01, 0x01, 8, true, 1 }, /* unsigned integers */
    { 0x02, 0x02, 16, true, 1 },  { 0x03, 0x03, 32, true, 1 },
    { 0x08, 0x08, 8, true, 1 }, /* signed integers */
    { 0x09, 0x09, 16, true, 1 },  { 0x0a, 0x0a, 32, true, 1 },
    { 0x10, 0x10, 16, true, 1 },                                /* half */
    { 0x20, 0x20, 32, true, 1 },                                /* float */
    { 0x50, 0x50, 32, false, 1 },                               /* 10:10:10:2 */
    { 0x91, 0x92, 4, false, 4 },                                /* BC1 */
    { 0x93, 0x96, 8, false, 4 },                                /* BC2, BC3 */
    { 0x97, 0x98, 4, false, 4 },                                /* BC4 */
    { 0x99, 0x9e, 8, false, 4 },                                /* BC5 to BC7 */
    { 0x9f, 0xa1, 24, false, 1 },                               /* P010, P016 */
    { 0xa2, 0xa2, 16, false, 1 },                               /* NV16 */
    { 0xa3, 0xa4, 32, false, 1 },                               /* P210, P216 */
    { 0xa5, 0xa5, 16, false, 1 },                               /* YUY2 */
    { 0xa6, 0xa9, 32, false, 1 },                               /* Y210, Y216, AYUV, Y410 */
    { 0xb0, 0xb0, 12, false, 1 },                               /* NV12 */
    { 0xb1, 0xb1, 64, false, 1 },                               /* Y416 */
    { 0xb2, 0xb2, 24, false, 1 },                               /* planar 4:4:4 */
    { 0xb3, 0xb3, 48, false, 1 }, { 0xb4, 0xb4, 24, false, 1 }, /* semi-planar 4:4:4 */
    { 0xb5, 0xb5, 48, false, 1 }, { 0xc0, 0xc2, 8, true, 1 },   /* unsigned normalised */
    { 0xc3, 0xc5, 16, true, 1 },  { 0xc6, 0xc8, 8, true, 1 },   /* signed normalised */
    { 0xc9, 0xcb, 16, true, 1 },
};

static const struct format *format_of(const sim_array3d_shape *shape)
{
    for (const struct format *each = formats; each < formats + TESS_COUNT(formats); each++)
        if (shape->format >= each->first && shape->format <= each->last)
            return shape->channels < 1 || shape->channels > 4 || (each->per_channel && shape->channels == 3)
                       ? NULL
                       : each;
    return NULL;
}

static bool is_possible(const sim_array3d_shape *shape)
{
    const bool layered = shape->flags & SIM_ARRAY3D_LAYERED;
    if (shape->width == 0 || TESS_MAX(shape->width, TESS_MAX(shape->height, shape->depth)) > LARGEST_SIDE)
        return false;
    if (shape->flags & SIM_ARRAY3D_CUBEMAP &&
        (shape->width != shape->height || shape->depth % 6 != 0 || (!layered && shape->depth != 6)))
        return false;
    return layered ? shape->depth > 0 : shape->depth == 0 || shape->height > 0;
}

static uint64_t side_at(uint64_t side, unsigned level)
{
    return TESS_MAX(side >> level, 1);
}

sim_result sim_array_size(const sim_array3d_shape *shape, unsigned levels, uint64_t *bytes)
{
    const struct format *format = format_of(shape);
    if (!format || !is_possible(shape))
        return SIM_ERROR_INVALID_VALUE;
    const bool depth_counts_layers = shape->flags & (SIM_ARRAY3D_LAYERED | SIM_ARRAY3D_CUBEMAP);
    const uint64_t longest =
        TESS_MAX(shape->width, TESS_MAX(shape->height, depth_counts_layers ? 0 : shape->depth));
    const uint64_t bits = (uint64_t)format->bits * (format->per_channel ? shape->channels : 1);
    *bytes = 0;
    for (unsigned level = 0; level < TESS_MAX(levels, 1) && longest >> level > 0; level++) {
        const uint64_t plane = sim_round_up(side_at(shape->width, level), format->block) *
                               sim_round_up(side_at(shape->height, level), format->block);
        const uint64_t depth = side_at(shape->depth, depth_counts_layers ? 0 : level);
        if (plane > SIM_LARGEST_SIZE / depth)
            return SIM_ERROR_OUT_OF_MEMORY;
        *bytes += (plane * depth * bits + 7) / 8;
    }
    return SIM_SUCCESS;
}
