#include "crumb_walk.h"
#include "crumb_arch.h"

CRUMB_SHARED int crumb_walk_next(crumb_walk *walk)
{
    const CRUMB_ROM crumb_axis *header = walk->next;
    int32_t *left = walk->left;

    CRUMB_ROLLED
    for (const CRUMB_ROM crumb_axis *axis = walk->row + 1; axis < header; axis++, left++) {
        if (--*left >= 0) {
            walk->out += axis->out;
            walk->a += axis->a;
            walk->b += axis->b;
            return 1;
        }
        *left = axis->count - 1;
    }

    if (!header->count)
        return 0;
    walk->row = header + 1;
    walk->next = walk->row + header->count;
    walk->out = header->out;
    walk->a = header->a;
    walk->b = header->b;
    CRUMB_ROLLED
    for (int32_t i = 1; i < header->count; i++)
        walk->left[i - 1] = walk->row[i].count - 1;
    return 1;
}
